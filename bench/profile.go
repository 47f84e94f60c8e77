package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/google/pprof/profile"
)

// mergeProfiles joins the CPU profiles in a folder into one file. It leaves out this machine's paths,
// as the compiler needs only the functions' names and lines.
func mergeProfiles(folder, into string) error {
	paths, err := filepath.Glob(filepath.Join(folder, "*.prof"))
	if err != nil {
		return err
	}
	profiles := make([]*profile.Profile, len(paths))
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if profiles[i], err = profile.ParseData(data); err != nil {
			return err
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	for _, mapping := range merged.Mapping {
		mapping.File = ""
	}
	for _, function := range merged.Function {
		function.Filename = filepath.Base(function.Filename)
	}
	var packed bytes.Buffer
	if err := merged.Compact().Write(&packed); err != nil {
		return err
	}
	return os.WriteFile(into, packed.Bytes(), 0o644)
}
