package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"tranche/internal/job"
	"tranche/internal/starter"
)

const description = `Tranche loads a large source into its targets, chunk by chunk, and accounts for every record.

From a file to a load:

	tranche init orders.csv > job.yaml
	tranche preview job.yaml
	tranche run job.yaml

After a failure, this shows its cause and the next command:

	tranche status job.yaml`

// parse returns the command that args ask for. It prints help and the version itself, and exits.
func parse(args []string) (*kong.Context, error) {
	parser := kong.Must(&commands{}, kong.Name("tranche"), kong.Vars{"version": versionText()}, kong.Description(description),
		kong.Groups{"prepare": "Prepare a job:", "load": "Load:", "look": "Look at runs:", "aws": "On AWS:", "setup": "Set up your tools:"},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}))
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "version":
		args = []string{"--version"}
	}
	chosen, err := parser.Parse(args)
	if err == nil {
		return chosen, nil
	}
	if slices.Contains(args, "--dry-run") {
		return nil, job.Errorf(0, "there is no --dry-run: tranche preview, tranche check and tranche deploy --plan write nothing")
	}
	if mistake, ok := errors.AsType[*kong.ParseError](err); ok && mistake.Context.Selected() != nil {
		command := mistake.Context.Selected()
		return nil, job.Errorf(0, "%v\nUsage: tranche %s\nSee tranche %s --help.", err, command.Summary(), command.Name)
	}
	if strings.HasSuffix(args[0], ".yaml") || strings.HasSuffix(args[0], ".yml") {
		return nil, job.Errorf(0, "a command comes first, as in: tranche run %s", shellWord(args[0]))
	}
	return nil, job.Errorf(0, "%v\nSee tranche --help.", strings.Replace(err.Error(), "unexpected argument", "unknown command", 1))
}

func examples(lines ...string) string { return "Examples:\n\n\t" + strings.Join(lines, "\n\t") }

func (initCmd) Help() string {
	return "A type is declared only if every value in the source fits it. The source is only read.\n\n" + examples(
		"tranche init orders.csv > job.yaml",
		"tranche init 'in/*.xml' --target out/orders.parquet > job.yaml",
		"tranche init orders.xlsx --target sqlite:shop.db --table orders > job.yaml",
		"tranche init '${SHOP_URL}' --table sales.orders --target orders.csv > job.yaml")
}

func (previewCmd) Help() string {
	return examples("tranche preview job.yaml", "tranche preview job.yaml -n 10 --source sample.csv")
}

func (checkCmd) Help() string {
	return examples("tranche check job.yaml", "tranche check job.yaml --chunk-size 200 --json")
}

func (runCmd) Help() string {
	return "The exit code is 0 if the run succeeds, 1 if it fails, and 2 for a mistake in the job or the command.\n\n" + examples(
		"tranche run job.yaml",
		"tranche run job.yaml --source in/monday.csv --set region=us",
		"tranche run job.yaml --json > result.json")
}

func (resumeCmd) Help() string {
	return "It takes the job's current errors and target settings. A changed source, mapping or chunk size needs a new run.\n\n" +
		examples("tranche resume job.yaml", "tranche resume job.yaml --in-doubt resend")
}

func (retryCmd) Help() string {
	return examples("tranche rejects job.yaml > rejects.jsonl", `# Correct each line's "record", and then:`, "tranche retry job.yaml --from rejects.jsonl")
}

func (rejectsCmd) Help() string {
	return examples("tranche rejects job.yaml > rejects.jsonl", "tranche rejects job.yaml | jq -r .reason | sort | uniq -c")
}

func (statusCmd) Help() string {
	return examples("tranche status job.yaml", "tranche status job.yaml 20270104-0400 --json")
}

func (logsCmd) Help() string { return examples("tranche logs job.yaml | grep FAILED") }

func (reportCmd) Help() string { return examples("tranche report job.yaml -o report.html") }

func (pruneCmd) Help() string { return examples("tranche prune job.yaml --keep 30") }

func (schemaCmd) Help() string {
	return "A job from init names this file in its first line, where editors with the YAML language server look.\n\n" +
		examples("tranche schema > "+starter.SchemaFile)
}

func (completionCmd) Help() string {
	return examples(
		"source <(tranche completion bash)  # in ~/.bashrc",
		"source <(tranche completion zsh)   # in ~/.zshrc, after compinit",
		"tranche completion fish > ~/.config/fish/completions/tranche.fish")
}
