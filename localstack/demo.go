package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"tranche/bench/workload"
	"tranche/infra"
	"tranche/internal/cloud"
	"tranche/internal/cloud/cloudtest"
	"tranche/internal/run"
	"tranche/internal/testkit"
)

// The demo's job, within the checkout, and the bucket that it watches.
const (
	demoJob    = "localstack/demo/job.yaml"
	demoBucket = "tranche-demo"
)

type demoCmd struct {
	place     `embed:""`
	Functions string `type:"existingdir" placeholder:"FOLDER" help:"Take the three functions' zips from this folder."`
}

func (cmd *demoCmd) Run(ctx context.Context) error { return cmd.show(ctx, os.Stdout) }

// demo uses the real command as a user would, with dummy credentials.
type demo struct {
	cloudtest.Server
	program, checkout string
}

func (cmd *demoCmd) show(ctx context.Context, out io.Writer) (err error) {
	d := demo{URL: fmt.Sprint("http://127.0.0.1:", cmd.Port)}
	if _, err := sts.NewFromConfig(d.Config()).GetCallerIdentity(ctx, nil); err != nil {
		return fmt.Errorf("start LocalStack with `docker compose -f localstack/compose.yaml up --wait`, or the stand-in with `go run ./localstack`: %w", err)
	}
	d.checkout, _ = infra.Checkout(ctx)
	if d.program, err = testkit.Tool("tranche/cmd/tranche"); err != nil {
		return err
	}
	client := cloud.S3(d.Config())
	if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(demoBucket)}); err != nil && !strings.HasPrefix(cloud.Code(err), "BucketAlready") {
		return err
	}
	deploy := []string{"deploy", demoJob, "--functions=" + cmd.Functions}
	if runtime.GOARCH == "amd64" { // LocalStack runs the functions on this machine.
		deploy = append(deploy, "--x86")
	}
	if err := d.tranche(ctx, out, out, deploy...); err != nil {
		return err
	}
	var orders bytes.Buffer
	_ = workload.WriteOrders(&orders, 2000, 1)
	key := time.Now().Format("in/orders 2006-01-02 150405.000.csv")
	fmt.Fprintf(out, "\nDropping s3://%s/%s\n\n", demoBucket, key)
	if _, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(demoBucket), Key: &key, Body: bytes.NewReader(orders.Bytes())}); err != nil {
		return err
	}
	report, err := d.await(ctx, "s3://"+demoBucket+"/"+key)
	if err == nil {
		err = d.tranche(ctx, out, out, "status", "--aws", demoJob, string(report.Run))
	}
	if err == nil && report.State != run.Succeeded {
		err = errors.New("the run did not succeed")
	}
	return err
}

func (d demo) tranche(ctx context.Context, out, messages io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, d.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.checkout, append(os.Environ(), d.Env()...), out, messages
	return cmd.Run()
}

// await returns the report of a source's run, once it has ended.
func (d demo) await(ctx context.Context, source string) (run.Report, error) {
	const patience = 5 * time.Minute // LocalStack first pulls Lambda's image.
	for began := time.Now(); time.Since(began) < patience && ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		var out bytes.Buffer
		var report run.Report
		_ = d.tranche(ctx, &out, io.Discard, "status", "--aws", "--json", demoJob) // At first there is no run.
		if json.Unmarshal(out.Bytes(), &report) == nil && report.State.Ended() &&
			slices.ContainsFunc(report.Sources, func(s run.SourceReport) bool { return s.Name == source }) {
			return report, nil
		}
	}
	return run.Report{}, errors.New("no run of the file has ended: see the log of LocalStack or the stand-in")
}
