package web

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"tranche/internal/format/tree"
	"tranche/internal/job"
	"tranche/internal/record"
	"tranche/internal/record/packed"
)

// Place is the cursor of a REST or SOAP source.
type Place struct {
	Page int64  `json:"page,omitempty"` // pages read
	Read int64  `json:"read,omitempty"` // records read
	Next string `json:"next,omitempty"` // the service's link or cursor
	Node string `json:"node,omitempty"` // where the first page had its records
	Sum  uint64 `json:"sum,omitempty"`  // of the last page's records
}

// Paging walks the pages of a REST or SOAP source.
type Paging struct {
	job.Paging
	Node string
}

// Check refuses settings that do not fit together.
func (p Paging) Check() error {
	if p.By == "cursor" && p.Next == "" {
		return job.Errorf(0, "paging by cursor needs next, the path of the cursor in a reply")
	}
	return nil
}

// Position returns the cursor, offset or page number to ask for. A first cursor is "".
func (p Paging) Position(at Place) string {
	first := func(usual int64) int64 { return *cmp.Or(p.First, &usual) }
	switch p.By {
	case "offset":
		return strconv.FormatInt(first(0)+at.Read, 10)
	case "page":
		return strconv.FormatInt(first(1)+at.Page, 10)
	}
	return at.Next
}

// Turn returns the records of a reply's content, and the next place, or nil. Link is that of a Link header.
func (p Paging) Turn(at Place, content record.Value, link string) ([]record.Value, *Place, error) {
	node := cmp.Or(p.Node, at.Node)
	if node == "" {
		var err error
		if node, err = highestList(content); err != nil {
			return nil, nil, err
		}
	}
	if At(content, node).IsAbsent() {
		if err := p.explainAbsence(content, node); err != nil {
			return nil, nil, err
		}
	}
	records := Items(At(content, node))
	next := Place{Page: at.Page + 1, Read: at.Read + int64(len(records)), Next: link, Node: node, Sum: checksum(records)}
	if p.Next != "" {
		next.Next = Text(content, p.Next)
	}
	counted := p.By == "offset" || p.By == "page"
	switch {
	case p.By == "none", len(records) == 0 && (counted || next.Next == at.Next):
		return records, nil, nil
	case len(records) > 0 && next.Sum == at.Sum:
		return nil, nil, fmt.Errorf("page %d repeats the one before it: check paging.by and paging.param", next.Page)
	case counted:
		next.Next = ""
	case next.Next == "" && at.Page == 0 && (p.Next == "" || At(content, p.Next).IsAbsent()):
		return records, nil, unfollowed(content, "", node, len(records))
	case next.Next == "":
		return records, nil, nil
	}
	return records, &next, nil
}

// checksum tells a page's records from those of another. It is 0 for none.
func checksum(records []record.Value) uint64 {
	var stored []byte
	var high, low uint32 // Two sums that the processor works out itself are quicker than one of 64 bits.
	for i := range records {
		stored = packed.AppendValues(stored[:0], records[i:i+1])
		high, low = crc32.Update(high, crc32.IEEETable, stored), crc32.Update(low, crc32.MakeTable(crc32.Castagnoli), stored)
	}
	return uint64(high)<<32 | uint64(low)
}

// highestList returns the path of the list that is nearest the root.
func highestList(content record.Value) (string, error) {
	for level := []tree.Path{{}}; len(level) > 0; {
		var lists, empty []string
		var below []tree.Path
		for _, path := range level {
			switch value := At(content, path.String()); {
			case value.Kind() == record.List && len(value.Items()) == 0:
				empty = append(empty, path.String())
			case value.Kind() == record.List:
				lists = append(lists, path.String())
			case value.Kind() == record.Object:
				for _, f := range value.Fields() {
					below = append(below, append(slices.Clip(path), f.Name))
				}
			}
		}
		if lists = append(lists, empty...); len(lists) == 1 {
			return lists[0], nil
		} else if len(lists) > 1 {
			return "", job.Errorf(0, "the records could be at %s: set node to one of them", strings.Join(lists, " or "))
		}
		level = below
	}
	return "", job.Errorf(0, "the reply has no repeating node: set node to the path of the records")
}

// explainAbsence returns nil if a page without the node is just empty, as is usual in XML.
func (p Paging) explainAbsence(content record.Value, node string) error {
	path := tree.ParsePath(node)
	for len(path) > 1 && !child(content, path[0]).IsAbsent() {
		content, path = child(content, path[0]), path[1:]
	}
	if content.Kind() == record.List {
		return fmt.Errorf("the reply has a list where node %s expects %s", node, path[0])
	} else if content.Kind() != record.Object {
		return nil
	}
	var names []string
	suspect := false
	for _, f := range content.Fields() {
		names = append(names, f.Name)
		nested := f.Value.Scalar().Kind() >= record.Object && !slices.Contains(tree.ParsePath(p.Next), f.Name)
		suspect = suspect || nested || strings.HasPrefix(strings.ToLower(f.Name), "error") && f.Value.String() != ""
	}
	if !suspect {
		return nil
	}
	return fmt.Errorf("the reply has no %s for node %s: %s", path[0], node, job.Suggest(path[0], names))
}

// unfollowed returns an error if what seems the only page says, outside its records, that more follow.
func unfollowed(value record.Value, path, node string, records int) error {
	if path == tree.ParsePath(node).String() {
		return nil
	}
	for _, item := range Items(value) {
		if item.Kind() != record.Object {
			continue
		}
		for _, f := range item.Fields() {
			at := path + tree.Path{f.Name}.String()
			if saysMore(f.Name, f.Value.Scalar().String(), records) {
				return MorePages(at)
			}
			if err := unfollowed(f.Value, at, node, records); err != nil {
				return err
			}
		}
	}
	return nil
}

// MorePages is the error for a sign of more pages that the job does not follow.
func MorePages(sign string) error {
	return job.Errorf(0, "the reply has %s, so more pages follow: set paging to read them, or `paging: {by: none}` to read one", sign)
}

// saysMore knows the usual ways in which a field tells that a first page of so many records is not the last.
func saysMore(name, value string, records int) bool {
	n, _ := strconv.Atoi(value)
	switch name = strings.TrimPrefix(record.FoldName(name), "@odata."); name {
	case "total", "count", "totalcount", "totalresults", "totalrecords", "totalitems", "totalelements", "totalentries", "totalsize":
		return n > records
	case "pages", "totalpages", "pagecount", "lastpage", "numpages":
		return n > 1
	case "done", "last", "islast", "islastpage":
		return value == "false"
	case "rel":
		return value == "next"
	}
	hint := name == "more" || slices.ContainsFunc([]string{"next", "hasnext", "hasmore", "continuation"}, func(start string) bool { return strings.HasPrefix(name, start) })
	return hint && !slices.Contains([]string{"", "false", "0", "{}"}, value)
}
