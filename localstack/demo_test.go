package main

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"tranche/localstack/standin"
)

func TestDemoDeploysDropsAFileAndShowsTheReport(t *testing.T) {
	s := newSite(t, standin.Options{})
	address, _ := url.Parse(s.account.URL)
	port, _ := strconv.Atoi(address.Port())
	cmd := demoCmd{place{port}, s.zips()}
	for _, deployed := range []string{"+ FileTrigger ", "is up to date"} {
		var out strings.Builder
		if err := cmd.show(t.Context(), &out); err != nil {
			t.Fatalf("%v\n%s", err, &out)
		}
		s.contains(out.String(), deployed, "succeeded", "2,000", "s3://tranche-demo/out/orders ", "revenue")
	}
}
