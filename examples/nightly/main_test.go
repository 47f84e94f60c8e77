package main

import (
	"strings"
	"testing"
)

func TestEveryEndpointAndQueueGetsEveryOrder(t *testing.T) {
	var out strings.Builder
	if err := nightly(&out, 1200); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"billing", "shipping", "crm", "events", "audit.fifo"} {
		if !strings.Contains(out.String(), name+" got 1200 records") {
			t.Errorf("%s lacks orders:\n%s", name, out.String())
		}
	}
}
