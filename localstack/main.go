// Command localstack tries Tranche's AWS side without an account.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"tranche/localstack/standin"
)

func main() {
	log.SetFlags(0)
	port := flag.Int("port", 4566, "the port on 127.0.0.1")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a, err := standin.Start(standin.Options{Port: *port, ID: "000000000000", Log: os.Stderr})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Stop()
	fmt.Println("export", strings.Join(a.Env(), " "))
	<-ctx.Done()
}
