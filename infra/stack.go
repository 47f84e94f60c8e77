package infra

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"tranche/internal/app"
	"tranche/internal/cloud"
	"tranche/internal/job"
	"tranche/internal/run"
)

// Stack is the place of a job's stack, whether or not it exists.
type Stack struct {
	Name, Partition, Account, Region string
	Config                           aws.Config
}

// StackName returns the name of a job's stack. It is short and plain enough to start a bucket's name.
func StackName(job string) string {
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(job), "-"), "-")
	if name != job || len(name) > 27 { // so that two jobs never share a stack
		name = fmt.Sprintf("%s-%.3x", cmp.Or(name[:min(len(name), 20)], "job"), sha256.Sum256([]byte(job)))
	}
	return "tranche-" + name
}

// Locate asks AWS whose credentials are in use, and refuses any account but the job's.
func Locate(ctx context.Context, j *job.Job) (Stack, error) {
	cfg, err := cloud.Config(ctx)
	if err != nil {
		return Stack{}, err
	}
	cfg.Region = cmp.Or(j.AWS.Region, cfg.Region)
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return Stack{}, fmt.Errorf("cannot log in to AWS: set AWS_PROFILE or other credentials: %w", err)
	}
	s := Stack{Name: StackName(j.Name), Partition: "aws", Account: aws.ToString(caller.Account), Region: cfg.Region, Config: cfg}
	if name, err := arn.Parse(aws.ToString(caller.Arn)); err == nil {
		s.Partition = name.Partition
	}
	if want := strings.ReplaceAll(j.AWS.Account, "-", ""); want != "" && want != s.Account {
		return s, job.Errorf(j.Line("aws", "account"), "the job belongs in account %s, but these credentials are for %s: set AWS_PROFILE", want, s.Account)
	}
	return s, nil
}

func (s Stack) String() string {
	return fmt.Sprintf("%s in account %s, %s", s.Name, s.Account, s.Region)
}

// Bucket names the state bucket, which outlives the stack.
func (s Stack) Bucket() string { return s.Name + "-" + s.Account + "-" + s.Region }

// codeBucket holds the functions of all jobs in an account and region. It must exist before their stacks.
func (s Stack) codeBucket() string { return "tranche-" + s.Account + "-" + s.Region + "-code" }

// QueueURL returns the URL of a queue in the stack's account and region.
func (s Stack) QueueURL(name string) string {
	return fmt.Sprintf("https://sqs.%s.amazonaws.com/%s/%s", s.Region, s.Account, name)
}

// ARN names a resource in the stack's account and region.
func (s Stack) ARN(service, resource string) string {
	return arn.ARN{Partition: s.Partition, Service: service, Region: s.Region, AccountID: s.Account, Resource: resource}.String()
}

func (s Stack) formation() *cloudformation.Client { return cloudformation.NewFromConfig(s.Config) }

// describe returns the stack with a name or id, or nil if there is none.
func (s Stack) describe(ctx context.Context, name string) (*types.Stack, error) {
	out, err := s.formation().DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if cloud.Code(err) == "ValidationError" || err == nil && len(out.Stacks) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &out.Stacks[0], nil
}

// Deployment returns what the stack's outputs name. Without a stack, it is only the bucket, which may hold history.
func (s Stack) Deployment(ctx context.Context) (app.Deployment, error) {
	found, err := s.describe(ctx, s.Name)
	if err != nil {
		return app.Deployment{}, err
	}
	outputs := map[string]string{}
	if found != nil {
		for _, output := range found.Outputs {
			outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
		}
	} else if kept, err := s.hasBucket(ctx, s.Bucket()); !kept {
		return app.Deployment{}, cmp.Or(err, job.Errorf(0, "there is no stack %s: run `tranche deploy` first", s))
	}
	return s.DeploymentOf(outputs), nil
}

// DeploymentOf reads a stack's outputs.
func (s Stack) DeploymentOf(outputs map[string]string) app.Deployment {
	threads, _ := strconv.Atoi(outputs["Threads"])
	return app.Deployment{
		Config: s.Config, Bucket: cmp.Or(outputs["Bucket"], s.Bucket()), Job: outputs["Job"], Threads: threads,
		Queues: map[run.Step]string{run.Split: outputs["SplitQueue"], run.Work: outputs["WorkQueue"], run.Combine: outputs["CombineQueue"]},
	}
}
