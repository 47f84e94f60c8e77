// Package page shows a run as one HTML page, which has no script and loads nothing.
// Its size does not grow with the run's.
package page

import (
	"context"
	_ "embed"
	"html/template"
	"io"
	"time"

	"tranche/internal/run"
	"tranche/internal/view"
)

//go:embed page.html
var source string

// content is what the template shows.
type content struct {
	run.Report
	Steps []view.Step
	// Took and Rate are 0 for a run that has not ended.
	Took    time.Duration
	Rate    int64
	History *history
	Reasons *reasons
}

// Write writes the page of a run.
func Write(ctx context.Context, to io.Writer, env *run.Env, r run.Record, report run.Report, steps []view.Step) (err error) {
	c := content{Report: report, Steps: steps}
	c.History, err = newHistory(func(visit func(run.LogEntry)) error {
		return run.ReadLog(ctx, env.Store, r, func(entry run.LogEntry) error {
			visit(entry)
			return ctx.Err()
		})
	})
	if err != nil {
		return err
	}
	c.Reasons = new(reasons)
	if err := env.WriteRejects(ctx, r, c.Reasons); err != nil {
		return err
	}
	if !report.Ended.IsZero() {
		c.Took = report.Ended.Sub(report.Started)
	}
	// The time between a failure and its resume says nothing about speed.
	if busy := c.Took - c.History.Idle; busy > 0 {
		c.Rate = int64(float64(report.Read-report.Pending()) / busy.Seconds())
	}
	page, err := template.New("page").Funcs(template.FuncMap{
		"count": view.Count, "plural": view.Plural, "duration": view.Duration, "notes": view.Notes, "sources": view.Sources, "variables": view.Variables,
		"clock": func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
		"share": func(part, whole int64) float64 { return round(100 * float64(part) / float64(max(whole, 1))) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return page.Execute(to, c)
}
