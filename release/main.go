// Command release builds the archives that users unpack, and their checksums. Run it in the checkout's root:
//
//	go run ./release 0.1.0
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/alecthomas/kong"

	"tranche/infra"
)

type release struct {
	Version   string   `arg:"" help:"Such as 0.1.0."`
	Platforms []string `arg:"" optional:"" default:"linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64" help:"Default: ${default}."`
	Out       string   `default:"dist" help:"The folder to write to."`

	checkout string
	// lambdaArch is the architecture of the functions.
	lambdaArch string
	// goFlags keep the machine's paths out of a build, so that the same source gives the same bytes anywhere.
	goFlags string
}

func main() {
	r := release{checkout: ".", lambdaArch: "arm64", goFlags: "-trimpath -buildvcs=false"}
	command := kong.Parse(&r, kong.Description("Build the release archives."))
	command.FatalIfErrorf(r.write(context.Background()))
}

// write writes an archive for each platform, and the checksums of them all.
func (r release) write(ctx context.Context) error {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+[\w.+-]*$`).MatchString(r.Version) {
		return fmt.Errorf("%q is no version such as 0.1.0", r.Version)
	}
	if err := os.MkdirAll(r.Out, 0o777); err != nil {
		return err
	}
	functions, err := infra.Build(ctx, r.checkout, r.lambdaArch, "GOFLAGS="+r.goFlags)
	if err != nil {
		return err
	}
	var sums []byte
	for _, platform := range r.Platforms {
		name, archive, err := r.archiveFor(ctx, platform, functions)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		path := filepath.Join(r.Out, name)
		if err := os.WriteFile(path, archive, 0o666); err != nil {
			return err
		}
		fmt.Println(path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(r.Out, "checksums.txt"), sums, 0o666)
}
