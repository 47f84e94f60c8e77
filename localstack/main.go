// Command localstack tries Tranche's AWS side without an account.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"tranche/localstack/standin"
)

// place is where LocalStack or the stand-in listens.
type place struct {
	Port int `default:"4566" help:"The port on 127.0.0.1."`
}

func main() {
	var commands struct {
		Serve serveCmd `cmd:"" default:"withargs" help:"Start the stand-in, which needs no Docker, and print the settings that point tranche at it."`
		Demo  demoCmd  `cmd:"" help:"Deploy a job to LocalStack or the stand-in, drop a file, and show the report."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&commands, kong.Name("go run ./localstack"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

type serveCmd struct {
	place `embed:""`
	Jobs  []string `arg:"" optional:"" type:"existingfile" help:"Job files to deploy at once."`
}

func (cmd *serveCmd) Run(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "Building the functions.")
	account, err := standin.Start(standin.Options{Port: cmd.Port, ID: "000000000000", Log: os.Stderr})
	if err != nil {
		return err
	}
	defer account.Stop()
	for _, file := range cmd.Jobs {
		if _, err := account.Deploy(ctx, file); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	fmt.Fprintln(os.Stderr, "The stand-in is ready. It keeps everything in memory until Ctrl-C. In another shell:")
	fmt.Println("export", strings.Join(account.Env(), " "))
	<-ctx.Done()
	return nil
}
