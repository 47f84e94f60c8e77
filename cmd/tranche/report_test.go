package main

import (
	"context"
	"encoding/csv"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tranche/internal/testkit"
)

// tranche runs the command in a folder, and returns its standard output whatever its exit code.
func tranche(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testkit.Tranche(t), args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, _ := cmd.Output()
	return string(out)
}

// render returns a page's DOM as Chromium builds it.
func render(t *testing.T, page string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.URL.Path != "/favicon.ico" {
			t.Errorf("the page asked for %s", r.URL)
		}
		_, _ = w.Write([]byte(page))
	}))
	defer server.Close()
	profile, err := os.MkdirTemp("", "tranche-browser-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile) // Its processes may still be writing there, which t.TempDir takes for a failure.
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile, "--dump-dom", server.URL}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, testkit.Program(t, "chromium"), args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(dom)
}

func TestReportShowsMarkupInTheDataAsText(t *testing.T) {
	t.Parallel()
	const markup = `</td></table><img src=/loaded><script>document.title='ran'</script>`
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `down <img src=/reply>`, http.StatusServiceUnavailable)
	}))
	defer refusing.Close()
	var source strings.Builder
	_ = csv.NewWriter(&source).WriteAll([][]string{{"<b>n", "note"}, {"1", markup}, {"<u>", markup}, {"<s>", ""}, {markup}})
	dir := testkit.WriteFiles(t, map[string]string{"in.csv": source.String(), "job.yaml": `
source: {file: in.csv, types: {"<b>n": int}, header_line: 1}
variables: {"<em>": "<marquee>"}
totals: {last: max(note)}
errors: {max_rejects: all, keep_going: true}
targets: {api: {rest: "` + refusing.URL + `", batch: 5, retries: 0}}`})
	tranche(t, dir, "run", "job.yaml")
	// Without its policy, so that the escaping alone is tested.
	page := regexp.MustCompile(`<meta http-equiv.*`).ReplaceAllString(tranche(t, dir, "report", "job.yaml"), "")
	dom := render(t, page)
	if found := regexp.MustCompile(`<(img|script|u|s|em|marquee)\b|<b>n|<title>ran`).FindString(dom); found != "" {
		t.Errorf("the data made an element, %s, in\n%s", found, dom)
	}
	text := html.UnescapeString(regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(dom, " "))
	for _, want := range []string{markup, "api 4 0 0 3 0 1", "2 all column <b>n: … is not an int", "Failed: api:", "<marquee>", "tranche resume job.yaml"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %s:\n%s", want, text)
		}
	}
}

func TestReportOfManyChunksStaysSmall(t *testing.T) {
	t.Parallel()
	dir := testkit.WriteFiles(t, map[string]string{"in.csv": numbers(100_000), "job.yaml": `
source: {file: in.csv, types: {id: int}}
transform: {filter: 'id % 20 > 0 || reject("order " + id + " is on hold")'}
chunking: {size: 1}
errors: {max_rejects: all}
targets: {out: {file: out.csv}}`})
	tranche(t, dir, "run", "job.yaml", "--threads", "8")
	tranche(t, dir, "report", "job.yaml", "-o", "report.html")
	dom := render(t, testkit.ReadFile(t, filepath.Join(dir, "report.html")))
	if elements := strings.Count(dom, "</"); elements > 10_000 {
		t.Errorf("the page has %d elements", elements)
	}
	for _, want := range []string{"<b>100,000</b>", "order … is on hold", ">5,000<", `class="rejects" style="left:`} {
		if !strings.Contains(dom, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}
