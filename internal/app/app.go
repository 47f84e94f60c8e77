// Package app joins jobs to adapters and steps. It holds the defaults, the checks that come before a run,
// and the local runner.
package app

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"tranche/internal/cloud"
	"tranche/internal/combine"
	"tranche/internal/connector"
	"tranche/internal/connector/database"
	"tranche/internal/job"
	"tranche/internal/mapping"
	"tranche/internal/run"
	"tranche/internal/secret"
	"tranche/internal/split"
	"tranche/internal/work"
)

// App is one job's runs in one runtime.
type App struct {
	*run.Env
	Vault *secret.Vault

	job func(context.Context, run.Record) (*job.Job, error)

	mu    sync.Mutex
	plans map[planKey]*run.Plan
}

type planKey struct {
	run   run.ID
	epoch int
}

// New completes a runtime, given a way to find each run's job.
func New(env run.Env, jobOf func(context.Context, run.Record) (*job.Job, error)) *App {
	a := &App{Env: &env, Vault: &secret.Vault{Fetch: cloud.Secret}, job: jobOf, plans: map[planKey]*run.Plan{}}
	a.Loader, a.Redact = a, a.Vault.Redact
	return a
}

// Handler returns one of the three steps.
func (a *App) Handler(step run.Step) run.Handler {
	switch step {
	case run.Split:
		return split.Handler(a.Env)
	case run.Work:
		return work.Handler(a.Env)
	default:
		return combine.Handler(a.Env)
	}
}

// Source implements run.Loader.
func (a *App) Source(ctx context.Context, r run.Record) (run.Source, error) {
	j, env, err := a.connectorEnv(ctx, r)
	if err != nil {
		return nil, err
	}
	return newSource(env, j, r)
}

// Plan implements run.Loader. A plan is made once for each epoch of a run, until Close.
func (a *App) Plan(ctx context.Context, r run.Record) (*run.Plan, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := planKey{r.ID, r.Epoch}
	if plan, ok := a.plans[key]; ok {
		return plan, nil
	}
	pin, err := run.LoadPin(ctx, a.Store, r.ID)
	if err != nil {
		return nil, err
	}
	plan, err := a.newPlan(ctx, r, pin)
	if err == nil {
		a.plans[key] = plan
	}
	return plan, err
}

// Inspect returns the plan that a new run would have, and stores nothing. The plan lasts until Close.
func (a *App) Inspect(ctx context.Context, r run.Record) (*run.Plan, error) {
	source, err := a.Source(ctx, r)
	if err != nil {
		return nil, err
	}
	defer closeIfCloser(source)
	last, err := run.LastSuccess(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	pin, err := source.Pin(ctx, last.Mark)
	if err != nil {
		return nil, err
	}
	plan, err := a.newPlan(ctx, r, pin)
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.plans[planKey{run: r.ID}] = plan
	}
	return plan, err
}

func (a *App) newPlan(ctx context.Context, r run.Record, pin *run.Pin) (*run.Plan, error) {
	j, env, err := a.connectorEnv(ctx, r)
	if err != nil {
		return nil, err
	}
	plan := &run.Plan{Pin: pin, Errors: j.Errors}
	if r.RetryOf != "" {
		plan.Errors.MaxRejects = job.RejectLimit{All: true} // They have been counted against the limit once.
	}
	if plan.Program, err = mapping.Compile(j, pin.Schema, mapping.Run{ID: string(r.ID), Time: env.Time, Set: r.Set}); err != nil {
		return nil, err
	}
	if plan.Source, err = newSource(env, j, r); err != nil {
		return nil, err
	}
	var inputs []string
	if j.Source.File != nil {
		for _, input := range pin.Inputs {
			inputs = append(inputs, input.Name)
		}
	}
	var databases database.Targets
	for i, t := range j.Targets {
		feed := connector.Feed{Name: t.Name, Line: t.Line, Schema: plan.Program.Schema(i), Explodes: plan.Program.Explodes(i), Inputs: inputs}
		target, err := newTarget(ctx, env, feed, j, t.Value, &databases)
		if err != nil {
			closePlan(plan)
			return nil, err
		}
		plan.Targets = append(plan.Targets, target)
	}
	return plan, nil
}

func (a *App) connectorEnv(ctx context.Context, r run.Record) (*job.Job, connector.Env, error) {
	j, err := a.job(ctx, r)
	if err != nil {
		return nil, connector.Env{}, fmt.Errorf("read the run's job: %w", err)
	}
	env := connector.Env{
		Job: j.Name, Run: string(r.ID), Types: j.Source.Types, Limits: j.Limits.OrDefaults(),
		ChunkSize: r.ChunkSize, Threads: r.Threads, MaxRejects: j.Errors.MaxRejects, Spread: !a.Resident, Retry: r.RetryOf != "",
		Vault: a.Vault, Locate: locate, State: a.Store, Outputs: new(sync.Map),
	}
	if env.Dir, err = filepath.Abs(filepath.Dir(j.Path)); err != nil {
		return nil, env, err
	}
	if env.Zone, err = j.Zone(); err != nil {
		return nil, env, err
	}
	env.Time = r.Started.In(env.Zone)
	env.Variables, err = j.StartingVariables(r.Set)
	return j, env, err
}

// Close drops the plans, and with them any unfinished files and connections of their own.
func (a *App) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, plan := range a.plans {
		closePlan(plan)
		delete(a.plans, key)
	}
}

func closePlan(plan *run.Plan) {
	closeIfCloser(plan.Source)
	for _, target := range plan.Targets {
		closeIfCloser(target)
	}
}

func closeIfCloser(adapter any) {
	if closer, ok := adapter.(io.Closer); ok {
		closer.Close()
	}
}
