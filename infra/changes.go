package infra

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// compare lists the parameters and resources that differ.
func compare(have, want Resolved) (changes []string) {
	for _, name := range differing(have.Parameters, want.Parameters) {
		if have.Parameters != nil {
			changes = append(changes, fmt.Sprintf("  %s: %q -> %q", name, have.Parameters[name], want.Parameters[name]))
		} else if want.Parameters[name] != "" {
			changes = append(changes, fmt.Sprintf("  %s: %s", name, want.Parameters[name]))
		}
	}
	for _, name := range differing(have.Resources, want.Resources) {
		switch from, to := have.Resources[name], want.Resources[name]; {
		case from.Type == "":
			changes = append(changes, fmt.Sprintf("+ %s (%s)", name, to.Type))
		case to.Type == "":
			changes = append(changes, fmt.Sprintf("- %s (%s)", name, from.Type))
		default:
			changes = append(changes, fmt.Sprintf("~ %s (%s): %s", name, to.Type, strings.Join(differing(from.Properties, to.Properties), ", ")))
		}
	}
	return changes
}

func differing[M ~map[string]V, V any](a, b M) []string {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
	return slices.DeleteFunc(keys, func(key string) bool { return reflect.DeepEqual(a[key], b[key]) })
}

// await waits for a change to end, and gives CloudFormation's reasons if it does not end as it should.
func (s Stack) await(ctx context.Context, id string, want types.StackStatus) error {
	for {
		found, err := s.describe(ctx, id)
		if err != nil {
			return err
		}
		status := types.StackStatusDeleteComplete
		if found != nil {
			status = found.StackStatus
		}
		if status == want {
			return nil
		}
		if !strings.HasSuffix(string(status), "_IN_PROGRESS") {
			return fmt.Errorf("the stack %s ended as %s%s", s.Name, status, s.reasons(ctx, id))
		}
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
			return fmt.Errorf("stopped waiting, but CloudFormation goes on with %s: %w", s.Name, ctx.Err())
		}
	}
}

// reasons returns the failures of the latest change, each on a new line.
func (s Stack) reasons(ctx context.Context, id string) (lines string) {
	pages := cloudformation.NewDescribeStackEventsPaginator(s.formation(), &cloudformation.DescribeStackEventsInput{StackName: &id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			break
		}
		for _, event := range page.StackEvents { // newest first
			reason := aws.ToString(event.ResourceStatusReason)
			if reason == "User Initiated" {
				return lines
			}
			if strings.HasSuffix(string(event.ResourceStatus), "_FAILED") && !strings.HasSuffix(reason, "cancelled") {
				lines = fmt.Sprintf("\n  %s: %s", aws.ToString(event.LogicalResourceId), reason) + lines
			}
		}
	}
	return lines
}
