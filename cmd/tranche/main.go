// Command tranche loads a large source into its targets, chunk by chunk, and accounts for every record.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/job"
	"tranche/internal/view"
)

// version is set for a release by the linker.
var version = ""

type commands struct {
	Run     runCmd     `cmd:"" group:"load" help:"Run a job."`
	Resume  resumeCmd  `cmd:"" group:"load" help:"Do what a failed or cancelled run left undone."`
	Retry   retryCmd   `cmd:"" group:"load" help:"Send corrected rejects to the targets that lack them."`
	Cancel  cancelCmd  `cmd:"" group:"load" help:"Stop a run, so that it can be resumed."`
	Check   checkCmd   `cmd:"" group:"prepare" help:"Test a job's source, mapping and targets, and write nothing."`
	Ledger  ledgerCmd  `cmd:"" group:"prepare" help:"Print the SQL that creates the ledger, for a user who may not create tables."`
	Status  statusCmd  `cmd:"" group:"look" help:"Show a run's state and counts."`
	Logs    logsCmd    `cmd:"" group:"look" help:"Show one entry for each chunk."`
	Rejects rejectsCmd `cmd:"" group:"look" help:"Print rejects and records in doubt as JSON Lines, ready to correct."`
	Runs    runsCmd    `cmd:"" group:"look" help:"List a job's runs, newest first."`
	Prune   pruneCmd   `cmd:"" group:"look" help:"Remove the local state of old runs."`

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
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	interrupt, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	c := &console{ctx: context.Background(), interrupt: interrupt, out: os.Stdout, err: view.NewScreen(os.Stderr)}
	defer context.AfterFunc(interrupt, restore)() // A second Ctrl-C kills the process, which is safe too.

	parser := kong.Must(&commands{}, kong.Name("tranche"), kong.Vars{"version": versionText()},
		kong.Description("Tranche loads a large source into its targets, chunk by chunk, and accounts for every record."),
		kong.Groups{"prepare": "Prepare a job:", "load": "Load:", "look": "Look at runs:"},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	chosen, err := parser.Parse(args)
	if err != nil {
		c.err.Printf("tranche: %v\nSee tranche --help.\n", err)
		return exitUsage
	}
	defer dialect.CloseAll()
	return c.exitCode(chosen.Run(c))
}

func (c *console) exitCode(err error) int {
	if err == nil {
		return 0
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
