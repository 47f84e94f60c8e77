package rest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "tranche/internal/connector/servicetest"
)

// orders serves the ids 1 to 7, three to a page, in every style of paging.
func orders(w http.ResponseWriter, c Call) {
	number := func(name string) int { n, _ := strconv.Atoi(c.URL.Query().Get(name)); return n }
	from := number("skip") + number("after") + 3*max(number("page")-1, 0)
	_, _ = fmt.Sscanf(c.Text, `{"from": %d}`, &from)
	page := map[string]any{"orders": []any{}}
	for id := from + 1; id <= min(from+3, 7); id++ {
		page["orders"] = append(page["orders"].([]any), map[string]int{"id": id})
	}
	if link := fmt.Sprint(c.URL.Path, "?skip=", from+3); from+3 < 7 && c.URL.Path == "/header" {
		w.Header().Set("Link", `</first,page>; rel="first", <`+link+`>; rel="next"`)
	} else if from+3 < 7 {
		page["meta"] = map[string]any{"next_link": link, "end": from + 3}
	}
	Answer(w, 200, page)
}

func ids(n int) (lines string) {
	for id := range n {
		lines += fmt.Sprintf("{\"id\":%d}\n", id+1)
	}
	return lines
}

func TestEveryStyleOfPagingReadsEachRecordOnce(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{
		`/header"`,
		`/o", paging: {next: /meta/next_link}`,
		`/o", paging: {by: cursor, next: /meta/end, param: after}`,
		`/o", paging: {by: offset, param: skip}, node: /orders`,
		`/o", paging: {by: page}`,
		`/o", paging: {by: offset}, body: '{"from": {offset}}'`,
	} {
		s := Serve(t, func(w http.ResponseWriter, c Call) {
			if c.Number%3 == 0 {
				w.WriteHeader(http.StatusBadGateway)
			} else {
				orders(w, c)
			}
		})
		j := Extract(t, `backoff: 1ms, rest: "`+s.URL+settings, "chunking: {size: 2}")
		j.Run().Succeeds(7, 0)
		j.Has("out.jsonl", ids(7))
	}
}

func TestASourceNeverEndsEarlyOrLoopsInSilence(t *testing.T) {
	t.Parallel()
	s := Serve(t, orders)
	Extract(t, "rest: "+s.URL).Run().Fails(2, "/meta/next_link", "set paging")
	Extract(t, "rest: "+s.URL+", paging: {by: cursor, next: /meta/last}").Run().Fails(2, "more pages follow")
	Extract(t, "rest: "+s.URL+", paging: {by: offset}").Run().Fails(1, "page 2 repeats")
	Extract(t, "rest: "+s.URL+", node: /order").Run().Fails(1, `did you mean "orders"`)
	Extract(t, "rest: "+s.URL+", paging: {by: none}").Run().Succeeds(3, 0)

	failing := Serve(t, func(w http.ResponseWriter, c Call) {
		if c.URL.Query().Get("page") == "2" {
			Answer(w, 200, `{"error": "quota used up"}`)
		} else {
			orders(w, c)
		}
	})
	Extract(t, "rest: "+failing.URL+", paging: {by: page}").Run().Fails(1, "no orders")
}

func TestAFirstPageIsNotTakenForTheWhole(t *testing.T) {
	t.Parallel()
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		w.Header().Set("X-Total-Count", c.URL.Query().Get("count"))
		Answer(w, 200, `{"orders": [{"id": 1, "total": 9}], `+c.URL.Query().Get("with")+`}`)
	})
	read := func(count, with string) Result {
		return Extract(t, fmt.Sprintf(`node: /orders, rest: "%s?count=%s&with=%s"`, s.URL, count, url.QueryEscape(with))).Run()
	}
	for _, sign := range []string{`"total": 2`, `"meta": {"total_pages": 2}`, `"last": false`, `"links": [{"rel": "self"}, {"rel": "next"}]`, `"@odata.nextLink": "x"`} {
		read("", sign).Fails(2, "more pages follow")
	}
	read("2", `"ok": true`).Fails(2, "X-Total-Count")
	read("1", `"total": 1, "total_pages": 1, "last": true, "links": [{"rel": "self"}], "next": null`).Succeeds(1, 0)
}

func TestRecordsKeepTheirDigitsLateFieldsAndShape(t *testing.T) {
	t.Parallel()
	for want, pages := range map[string][]string{
		`{"id":9007199254740993,"p":1.10} {"id":2,"late":{"a":null}}`: {`[{"id":9007199254740993,"p":1.10}]`, `[{"id":2,"late":{"a":null}}]`, `[]`},
		`{"l":["a","b"]} {"l":["c"]} {"l":["d"]}`:                     {`<all><r><l>a</l><l>b</l></r><r><l>c</l></r></all>`, `<all><r><l>d</l></r></all>`, `<all/>`},
		``: {`{"data": []}`},
	} {
		s := Serve(t, func(w http.ResponseWriter, c Call) {
			page, _ := strconv.Atoi(c.URL.Query().Get("page"))
			Answer(w, 200, pages[page-1])
		})
		j := Extract(t, "rest: "+s.URL+", paging: {by: page}")
		j.Run().Succeeds(int64(len(strings.Fields(want))), 0)
		same(t, strings.Join(strings.Fields(j.File("out.jsonl")), " "), want)
	}
}

func TestAFailedReadResumes(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	s := Serve(t, func(w http.ResponseWriter, c Call) {
		if c.URL.Query().Get("skip") == "6" && !mended.Load() {
			w.WriteHeader(http.StatusForbidden)
		} else {
			orders(w, c)
		}
	})
	j := Extract(t, "rest: "+s.URL+"/header", "chunking: {size: 2}")
	j.Run().Fails(1, "403")
	mended.Store(true)
	j.Resume().Succeeds(7, 0)
	j.Has("out.jsonl", ids(7))
}
