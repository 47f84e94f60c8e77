package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"tranche/internal/connector/database/dbtest"
	"tranche/internal/testkit"
)

// TestScripts runs each story in testdata against the real command, with a service of its own at $SERVICE.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata")
}

// runScripts gives each script in a folder a copy of the examples.
func runScripts(t *testing.T, dir string) {
	path := "PATH=" + filepath.Dir(testkit.Tranche(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			s := newService()
			env.Defer(s.close)
			env.Values[serviceKey{}] = s
			env.Vars = append(env.Vars, path, "SERVICE="+s.URL, "AWS_EC2_METADATA_DISABLED=true")
			return copyExamples(filepath.Join(env.WorkDir, "examples"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exit": exitScript, "until": untilScript, "json": jsonScript, "sed": sedScript, "sql": sqlScript, "numbers": numbersScript, "service": serviceScript,
		},
	})
}

// copyExamples leaves out what running them in the checkout has made.
func copyExamples(to string) error {
	paths, _ := filepath.Glob("../../examples/*/*.*")
	for _, path := range paths {
		if filepath.Base(path) == ".tranche" {
			continue
		}
		folder := filepath.Join(to, filepath.Base(filepath.Dir(path)))
		text, err := os.ReadFile(path)
		if err := errors.Join(err, os.MkdirAll(folder, 0o777), os.WriteFile(filepath.Join(folder, filepath.Base(path)), text, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// exit CODE COMMAND... runs a command that must end with that exit code.
func exitScript(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

// until TEXT COMMAND... repeats a command until it prints the text.
func untilScript(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); ts.Exec(args[1], args[2:]...) != nil || !strings.Contains(ts.ReadFile("stdout"), args[0]); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			ts.Fatalf("it never printed %s", args[0])
		}
	}
}

// json a.0.b=VALUE... checks that standard output is one JSON value, and some of its parts.
func jsonScript(ts *testscript.TestScript, _ bool, args []string) {
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &document))
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		value := document
		for key := range strings.SplitSeq(path, ".") {
			if i, err := strconv.Atoi(key); err == nil {
				value = value.([]any)[i]
			} else {
				value = value.(map[string]any)[key]
			}
		}
		if got := fmt.Sprint(value); got != want {
			ts.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
}

// sed PATTERN NEW FILE edits a file, which must match.
func sedScript(ts *testscript.TestScript, _ bool, args []string) {
	pattern, text := regexp.MustCompile("(?m)"+args[0]), ts.ReadFile(args[2])
	if !pattern.MatchString(text) {
		ts.Fatalf("%s has no %s", args[2], args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(pattern.ReplaceAllString(text, strings.ReplaceAll(args[1], `\n`, "\n"))), 0o666))
}

// sql FILE STATEMENT... prints the rows that statements give in a SQLite database.
func sqlScript(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_CREATE, 0o666)
	ts.Check(errors.Join(err, file.Close()))
	rows, err := dbtest.Query("sqlite:"+ts.MkAbs(args[0]), args[1:]...)
	ts.Check(err)
	for _, row := range rows {
		fmt.Fprintln(ts.Stdout(), strings.Join(row, "|"))
	}
}

// numbers N FILE writes a CSV file of N records, whose id and amount both count from 1.
func numbersScript(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(numbers(count)), 0o666))
}

func numbers(count int) string {
	text := []byte("id,amount\n")
	for n := 1; n <= count; n++ {
		text = fmt.Appendf(text, "%d,%[1]d\n", n)
	}
	return string(text)
}
