package app

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tranche/internal/job"
)

// fingerprinted names the parts of a job that a resume may not change, as a fingerprint orders them.
var fingerprinted = [...]string{"source", "mapping", "chunk size", "list of targets"}

func fingerprint(j *job.Job) string {
	var source []job.Setting
	for _, s := range j.Connections() {
		howToConnect := slices.Contains([]string{"auth", "headers", "security", "rate", "timeout", "retries", "backoff"}, s.Keys[1])
		if s.Keys[0] == "source" && !s.Secret && !howToConnect {
			source = append(source, s)
		}
	}
	var shapes []job.Shape
	var targets []string
	for _, t := range j.Targets {
		shapes = append(shapes, t.Value.Shape)
		targets = append(targets, fmt.Sprint(t.Name, " ", t.Value.Kind(), " ", isLive(t.Value)))
	}
	mapping := []any{j.Timezone, j.Variables, j.ChunkVariables, j.Constants, j.Transform, j.Totals, shapes}
	var sums []string
	for _, part := range [len(fingerprinted)]any{source, mapping, []any{j.Chunking.Off, j.Chunking.Size}, targets} {
		sums = append(sums, fmt.Sprintf("%.8x", sha256.Sum256(canonical(part))))
	}
	return strings.Join(sums, "-")
}

// canonical is a value's JSON without its empty members, so that a setting added in a later
// release does not change the fingerprint of a job that does not use it.
func canonical(value any) []byte {
	var tree any
	text, _ := json.Marshal(value)
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	text, _ = json.Marshal(prune(tree))
	return text
}

func prune(tree any) any {
	switch node := tree.(type) {
	case []any:
		for i := range node {
			node[i] = prune(node[i])
		}
	case map[string]any:
		for key, value := range node {
			if node[key] = prune(value); node[key] == nil || node[key] == "" || node[key] == false {
				delete(node, key)
			}
		}
		if len(node) == 0 {
			return nil
		}
	}
	return tree
}
