package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// secretLife is short, so that a rotated secret is soon seen.
const secretLife = time.Minute

type fetchedSecret struct {
	value string
	at    time.Time
}

var secrets = struct {
	sync.Mutex
	byID map[string]fetchedSecret
}{byID: map[string]fetchedSecret{}}

// Secret reads a secret from Secrets Manager by name or ARN. ID#key is one key of a secret that is a JSON object.
func Secret(ctx context.Context, id string) (string, error) {
	id, key, keyed := strings.Cut(id, "#")
	value, err := fetchSecret(ctx, id)
	if err != nil || !keyed {
		return value, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(value), &fields) != nil { // the error could quote the secret
		return "", fmt.Errorf("it is not a JSON object: leave out #%s", key)
	}
	field, ok := fields[key]
	if !ok {
		return "", fmt.Errorf("it has no key %q", key)
	}
	var text string
	if json.Unmarshal(field, &text) != nil {
		return string(field), nil // a number, such as a port
	}
	return text, nil
}

func fetchSecret(ctx context.Context, id string) (string, error) {
	secrets.Lock()
	defer secrets.Unlock()
	if known, ok := secrets.byID[id]; ok && time.Since(known.at) < secretLife {
		return known.value, nil
	}
	cfg, err := Config(ctx)
	if err != nil {
		return "", err
	}
	if name, err := arn.Parse(id); err == nil {
		cfg.Region = name.Region
	}
	out, err := secretsmanager.NewFromConfig(cfg).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
	if Code(err) == "ResourceNotFoundException" {
		return "", errors.New("Secrets Manager has no such secret in " + cfg.Region)
	}
	if err != nil {
		return "", Classify(err)
	}
	value := string(out.SecretBinary)
	if out.SecretString != nil {
		value = *out.SecretString
	}
	secrets.byID[id] = fetchedSecret{value, time.Now()}
	return value, nil
}
