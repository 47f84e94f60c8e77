// Command bench times Tranche beside its peers, as whole processes on the same cores, and prints a table.
//
//	go run ./bench                    every case at its usual size
//	go run ./bench -sizes all csv     the cases whose names match, at 1,000 records, the usual size and ten times that
//	go run ./bench -via both csv      as one command, and as the three functions on the stand-in for AWS
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// cases lists every benchmark.
func cases() []Case {
	return slices.Concat(
		csvCases(),
		documentCases(),
		fileCases(),
		mappingCases(),
		databaseCases(),
		serviceCases(),
		fanOutCases(),
	)
}

func main() {
	log.SetFlags(0)
	if err := bench(); err != nil {
		log.Fatal(err)
	}
}

func bench() error {
	dir := flag.String("dir", defaultDir(), "folder to work in; a tmpfs keeps the disk out of the figures")
	sizes := flag.String("sizes", "usual", "any of small, usual and large, with commas; or all")
	runs := flag.Int("runs", 5, "timed runs of each command, of which the median is shown")
	tranche := flag.String("tranche", "", "the command to time (default: build this checkout)")
	via := flag.String("via", "cli", "cli, functions or both")
	profile := flag.String("profile", "", "file for the CPU profile of all the command's runs")
	list := flag.Bool("list", false, "list the cases")
	flag.Parse()
	vias := []string{*via}
	if *via == "both" {
		vias = []string{"cli", "functions"}
	} else if ways[*via] == nil {
		return fmt.Errorf("-via is cli, functions or both, not %s", *via)
	}
	pattern, err := regexp.Compile(strings.Join(flag.Args(), "|"))
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(cases(), func(c Case) bool { return !pattern.MatchString(c.Name) })
	if *list {
		for _, c := range chosen {
			fmt.Println(c.Name)
		}
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root, err := os.MkdirTemp(*dir, "tranche-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if *tranche == "" {
		*tranche = filepath.Join(root, "tranche")
		build := exec.Command("go", "build", "-o", *tranche, "tranche/cmd/tranche")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	base := Trial{Dir: root, tranche: *tranche, runs: *runs}
	if *profile != "" {
		base.Env = []string{"TRANCHE_PROFILES=" + root}
	}
	if err := measureAll(ctx, eachVia(chosen, vias), *sizes, base); err != nil || *profile == "" {
		return err
	}
	return mergeProfiles(root, *profile)
}

func eachVia(chosen []Case, vias []string) (all []Case) {
	for _, c := range chosen {
		for _, c.via = range vias {
			if c.via == "functions" {
				c.Name += " (functions)"
			}
			all = append(all, c)
		}
	}
	return all
}

func measureAll(ctx context.Context, chosen []Case, sizes string, base Trial) error {
	fmt.Println(tableHead)
	failed := 0
	for _, c := range chosen {
		for _, rows := range c.sizes(sizes) {
			result, err := c.measure(ctx, base, rows)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				failed++
				log.Printf("%s, %d records: %v", c.Name, rows, err)
				continue
			}
			fmt.Println(result)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d could not be measured", failed)
	}
	return nil
}

func defaultDir() string {
	if _, err := os.Stat("/dev/shm"); err == nil {
		return "/dev/shm"
	}
	return os.TempDir()
}
