package web

import (
	"regexp"
	"strings"
)

var (
	quoted      = regexp.MustCompile(`'(?:[^'\\]|\\.)*'`)
	bracketed   = regexp.MustCompile(`\([^()]*\)`)
	selectList  = regexp.MustCompile(`(?is)^\s*select\s+(?:distinct\s+)?(.*?)\s+from\s`)
	namedColumn = regexp.MustCompile(`(?:^|\s)"?([A-Za-z_][\w.]*)"?$`)
)

// Selected lists the names in a query's SELECT list, since a service may leave null columns out of its
// records. All says that every item has a name, unlike * or a function without an alias.
func Selected(query string) (names []string, all bool) {
	for query = quoted.ReplaceAllString(query, "?"); bracketed.MatchString(query); {
		query = bracketed.ReplaceAllString(query, "?")
	}
	names = []string{}
	list := selectList.FindStringSubmatch(query)
	if list == nil {
		return names, false
	}
	all = true
	for item := range strings.SplitSeq(list[1], ",") {
		item = strings.TrimSpace(item)
		name := namedColumn.FindStringSubmatch(item)
		if name == nil || strings.EqualFold(name[1], "end") || strings.ContainsAny(lastOf(strings.TrimSuffix(item, name[0])), "+-*/|") {
			all = false
			continue
		}
		names = append(names, name[1])
	}
	return names, all
}

// lastOf returns the last character of text that is no space.
func lastOf(text string) string {
	text = strings.TrimSpace(text)
	return text[max(len(text)-1, 0):]
}
