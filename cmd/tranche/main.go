// Command tranche loads a large source into its targets, chunk by chunk, and accounts for every record.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/job"
	"tranche/internal/run"
	"tranche/internal/view"
)

// version is set for a release by the linker.
var version = ""

type commands struct {
	Init    initCmd    `cmd:"" group:"prepare" help:"Print a job for a source, ready to run."`
	Preview previewCmd `cmd:"" group:"prepare" help:"Show the first records before and after mapping, and write nothing."`
	Check   checkCmd   `cmd:"" group:"prepare" help:"Test a job's source, mapping and targets, and write nothing."`
	Run     runCmd     `cmd:"" group:"load" help:"Run a job."`
	Resume  resumeCmd  `cmd:"" group:"load" help:"Do what a failed or cancelled run left undone."`
	Retry   retryCmd   `cmd:"" group:"load" help:"Send corrected rejects to the targets that lack them."`
	Cancel  cancelCmd  `cmd:"" group:"load" help:"Stop a run, so that it can be resumed."`
	Ledger  ledgerCmd  `cmd:"" group:"prepare" help:"Print the SQL that creates the ledger, for a user who may not create tables."`
	Status  statusCmd  `cmd:"" group:"look" help:"Show a run's state and counts."`
	Logs    logsCmd    `cmd:"" group:"look" help:"Show one entry for each chunk."`
	Rejects rejectsCmd `cmd:"" group:"look" help:"Print rejects and records in doubt as JSON Lines, ready to correct."`
	Report  reportCmd  `cmd:"" group:"look" help:"Write a run's report as one HTML page."`
	Runs    runsCmd    `cmd:"" group:"look" help:"List a job's runs, newest first."`
	Prune   pruneCmd   `cmd:"" group:"look" help:"Remove the local state of old runs."`
	Deploy  deployCmd  `cmd:"" group:"aws" help:"Create or update the job's stack."`
	Destroy destroyCmd `cmd:"" group:"aws" help:"Delete the job's stack, and keep its history and outputs."`

	Schema     schemaCmd     `cmd:"" group:"setup" help:"Print the JSON Schema of the job file, for editors."`
	Completion completionCmd `cmd:"" group:"setup" help:"Print the script that completes commands in bash, zsh or fish."`
	Complete   completeCmd   `cmd:"" hidden:"" passthrough:""`

	Version kong.VersionFlag `help:"Print the version."`
}

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported is a failure that the command has already explained.
var errReported = errors.New("failed")

// console is what a command talks through.
type console struct {
	ctx context.Context
	// interrupt is done after the first Ctrl-C, which asks for a stop in good order.
	interrupt context.Context
	out       io.Writer
	err       view.Screen
	// owesJSON says that --json was given, and nothing has been printed for it.
	owesJSON bool
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	delayFirstCollection()
	interrupt, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	c := &console{ctx: context.Background(), interrupt: interrupt, out: os.Stdout, err: view.NewScreen(os.Stderr)}
	defer context.AfterFunc(interrupt, restore)() // A second Ctrl-C kills the process, which is safe too.

	c.owesJSON = slices.Contains(args, "--json")
	chosen, err := parse(args)
	if err != nil {
		return c.exitCode(err)
	}
	stopProfile, err := startProfile()
	if err != nil {
		return c.exitCode(job.Errorf(0, "TRANCHE_PROFILES must name a folder: %v", err))
	}
	defer stopProfile()
	defer dialect.CloseAll()
	return c.exitCode(chosen.Run(c))
}

func (c *console) exitCode(err error) int {
	if err == nil {
		return 0
	}
	if c.interrupt.Err() != nil && strings.Contains(err.Error(), context.Canceled.Error()) {
		err = errors.New("interrupted")
	}
	if c.owesJSON {
		_ = c.printJSON(verdict{string(run.Failed), err.Error()})
	}
	if !errors.Is(err, errReported) {
		c.err.Printf("tranche: %s\n", view.Plain(err.Error()))
	}
	if _, mistake := errors.AsType[*job.Error](err); mistake {
		return exitUsage
	}
	return exitFailed
}

func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return "tranche " + info.Main.Version
	}
	return "tranche " + version
}
