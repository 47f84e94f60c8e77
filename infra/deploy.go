package infra

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"tranche/internal/app"
	"tranche/internal/job"
	"tranche/internal/run"
)

// Options says how to deploy a job.
type Options struct {
	Functions string // a folder of zips, in place of those that come with this program
	X86       bool   // for x86_64 and not arm64
	Log       io.Writer
}

// Plan is what a deployment would change.
type Plan struct {
	Stack Stack
	// Changes has a line for each thing that is added, changed or removed.
	Changes []string

	text    []byte
	code    map[string][]byte
	want    Resolved
	exists  bool   // the stack
	differs bool   // the stack
	watch   string // a bucket whose events must be turned on
	log     io.Writer
}

// Prepare checks a job and compares it with what is deployed. It changes nothing.
func Prepare(ctx context.Context, j *job.Job, text []byte, options Options) (*Plan, error) {
	if err := Refuse(j); err != nil {
		return nil, err
	}
	if _, err := app.New(run.Env{}, nil).NewRun(j, app.Request{}); err != nil {
		return nil, err
	}
	threads := app.Threads(j, false)
	s, err := Locate(ctx, j)
	if err != nil {
		return nil, err
	}
	p := &Plan{Stack: s, text: text, log: options.Log}
	have, err := p.deployed(ctx)
	if err != nil {
		return nil, err
	}
	if p.watch, err = s.unwatched(ctx, j); err != nil {
		return nil, err
	}
	if p.code, err = options.code(ctx); err != nil {
		return nil, err
	}
	parameters := s.ParametersFor(j, text, threads)
	parameters["CodeBucket"], parameters["CodePrefix"] = s.codeBucket(), s.Name+"/"+digest(p.code)+"/"
	if options.X86 {
		parameters["Architecture"] = "x86_64"
	}
	parameters["Reserve"] = strconv.FormatBool(p.canReserve(ctx, threads, have))
	if parameters["CreateStateBucket"] = have.Parameters["CreateStateBucket"]; !p.exists {
		kept, err := s.hasBucket(ctx, s.Bucket())
		if err != nil {
			return nil, err
		}
		parameters["CreateStateBucket"] = strconv.FormatBool(!kept)
	}
	if p.want, err = s.Resolve(Template, parameters); err != nil {
		return nil, err
	}
	p.Changes = compare(have, p.want)
	if p.differs = len(p.Changes) > 0; p.watch != "" {
		p.Changes = append(p.Changes, "~ bucket "+p.watch+" sends its events to EventBridge too")
	}
	return p, nil
}

func digest(code map[string][]byte) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(code)) {
		sum.Write(code[name])
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// deployed returns what the stack holds now.
func (p *Plan) deployed(ctx context.Context) (Resolved, error) {
	s := p.Stack
	found, err := s.describe(ctx, s.Name)
	if p.exists = found != nil; !p.exists {
		return Resolved{}, err
	}
	if !slices.Contains([]types.StackStatus{"CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"}, found.StackStatus) {
		return Resolved{}, fmt.Errorf("the stack %s is %s: wait if it is in progress, or else run `tranche destroy`, which keeps the history", s, found.StackStatus)
	}
	template, err := s.formation().GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &s.Name})
	if err != nil {
		return Resolved{}, err
	}
	parameters := Parameters{}
	for _, parameter := range found.Parameters {
		parameters[aws.ToString(parameter.ParameterKey)] = aws.ToString(parameter.ParameterValue)
	}
	return s.Resolve(aws.ToString(template.TemplateBody), parameters)
}

// canReserve reports whether a reservation leaves the 100 functions that Lambda keeps unreserved, and says so if not.
func (p *Plan) canReserve(ctx context.Context, threads int, have Resolved) bool {
	const instead = "The lanes and the queue's mapping still keep to the thread count."
	out, err := lambda.NewFromConfig(p.Stack.Config).GetAccountSettings(ctx, nil)
	if err != nil || out.AccountLimit == nil {
		fmt.Fprintf(p.log, "The account's Lambda quota cannot be read (lambda:GetAccountSettings), so no concurrency is reserved. %s\n", instead)
		return false
	}
	held, _ := strconv.Atoi(have.Resources["Chunkworker"].Text("ReservedConcurrentExecutions"))
	free := int(aws.ToInt32(out.AccountLimit.UnreservedConcurrentExecutions)) + held
	if free-threads < 100 {
		fmt.Fprintf(p.log, "The account's Lambda quota has room to reserve %d functions, not %d, so none are reserved. %s\n", max(free-100, 0), threads, instead)
	}
	if free < threads+2 {
		fmt.Fprintf(p.log, "It lets only %d run at once, so runs will be throttled and slow: ask AWS for more, or lower chunking.threads.\n", free)
	}
	return free-threads >= 100
}

// Apply carries the plan out. After a failure, deploying again goes on from where it stopped.
func (p *Plan) Apply(ctx context.Context) error {
	s, parameters := p.Stack, p.want.Parameters
	storeJob := func() error { return s.put(ctx, s.Bucket(), parameters["JobKey"], p.text) }
	if p.exists { // before any function names it
		if err := storeJob(); err != nil {
			return err
		}
	}
	if p.differs {
		if err := s.makeBucket(ctx, s.codeBucket()); err != nil {
			return err
		}
		for name, zip := range p.code {
			if err := s.put(ctx, s.codeBucket(), parameters["CodePrefix"]+name, zip); err != nil {
				return err
			}
		}
		if err := p.submit(ctx); err != nil {
			return err
		}
	}
	if !p.exists { // Lambda retries a trigger that comes before it.
		if err := storeJob(); err != nil {
			return err
		}
	}
	if parameters["CreateStateBucket"] == "false" {
		if err := s.keepHistory(ctx, parameters["HistoryDays"]); err != nil {
			return err
		}
	}
	if p.watch != "" {
		return s.turnOnEvents(ctx, p.watch)
	}
	return nil
}

func (p *Plan) submit(ctx context.Context) error {
	s, capabilities := p.Stack, []types.Capability{types.CapabilityCapabilityIam}
	var parameters []types.Parameter
	for name, value := range p.want.Parameters {
		parameters = append(parameters, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	fmt.Fprintf(p.log, "Waiting for CloudFormation.\n")
	if p.exists {
		out, err := s.formation().UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: &s.Name, TemplateBody: &Template, Parameters: parameters, Capabilities: capabilities})
		if err != nil {
			return err
		}
		return s.await(ctx, *out.StackId, types.StackStatusUpdateComplete)
	}
	out, err := s.formation().CreateStack(ctx, &cloudformation.CreateStackInput{
		StackName: &s.Name, TemplateBody: &Template, Parameters: parameters, Capabilities: capabilities, OnFailure: types.OnFailureDelete,
	})
	if err != nil {
		return err
	}
	return s.await(ctx, *out.StackId, types.StackStatusCreateComplete)
}
