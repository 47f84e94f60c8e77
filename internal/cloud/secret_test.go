package cloud_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
)

func TestSecretReadsAWholeValueOrOneKeyAndNeverQuotesIt(t *testing.T) {
	client := secretsmanager.NewFromConfig(cloudtest.Kumo().Use(t).Config())
	object, plain := cloudtest.Name(), cloudtest.Name()
	for name, value := range map[string]string{object: `{"password":"hunter\"2","port":5432}`, plain: "hunter2"} {
		if _, err := client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: &value}); err != nil {
			t.Fatal(err)
		}
	}
	for id, want := range map[string]string{plain: "hunter2", object + "#password": `hunter"2`, object + "#port": "5432"} {
		if got, err := cloud.Secret(t.Context(), id); got != want || err != nil {
			t.Errorf("%s is %q, %v; want %q", id, got, err, want)
		}
	}
	for id, want := range map[string]string{"absent": "no such secret", object + "#user": `no key "user"`, plain + "#user": "not a JSON object"} {
		if _, err := cloud.Secret(t.Context(), id); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gives %v; want %q", id, err, want)
		}
	}
}
