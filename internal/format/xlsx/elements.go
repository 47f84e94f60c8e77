package xlsx

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"tranche/internal/format"
	"tranche/internal/format/xml"
	"tranche/internal/record"
)

// elements streams the elements of one name in a part, such as a sheet's rows.
type elements struct {
	part, name string
	parent     string // its end must come before the part's
	ended      bool
	text       io.Closer
	window     *format.Window
	parser     *xml.Elements
	arena      record.Arena // of the current element
	used       int64        // of the part's bytes
}

func (b *Book) elements(part, parent, name string) (*elements, error) {
	text, err := b.open(part)
	if err != nil {
		return nil, err
	}
	e := &elements{part: part, parent: parent, name: name, text: text, window: format.NewWindow(text, b.options.Limits.RecordBytes)}
	e.parser = xml.NewElements(&e.arena, b.options.Limits)
	return e, nil
}

func (e *elements) close() {
	e.window.Release()
	e.text.Close()
}

// next returns the next element, which lasts until the next call, or io.EOF. The line is for messages.
func (e *elements) next(line int64) (record.Value, error) {
	for e.arena.Reset(); ; {
		start, end := e.find(e.window.Bytes)
		element := e.window.Bytes[start:end]
		e.window.Bytes, e.used = e.window.Bytes[end:], e.used+int64(end)
		switch {
		case len(element) > 0:
			value, err := e.parser.Parse(element)
			if err != nil {
				err = damaged(e.part, err)
			}
			return value, err
		case e.window.Last && (!e.ended || len(e.window.Bytes) > 0):
			return record.Value{}, damaged(e.part, "cut short")
		case e.window.Last:
			return record.Value{}, io.EOF
		}
		if err := e.window.Fill(line); err != nil {
			return record.Value{}, explain(e.part, err)
		}
	}
}

// find returns the extent of the first element. If none is whole, it is empty and lies where one may start.
func (e *elements) find(text []byte) (start, end int) {
	for ; ; start = end {
		open := bytes.IndexByte(text[start:], '<')
		if open < 0 {
			return len(text), len(text)
		}
		start += open
		if end = start + bytes.IndexByte(text[start:], '>') + 1; end == start {
			return start, start
		}
		name, closes := bytes.CutPrefix(text[start+1:end], []byte("/"))
		name = name[:bytes.IndexAny(name, " \t\r\n/>")]
		local, empty := name[bytes.IndexByte(name, ':')+1:], text[end-2] == '/'
		if string(local) == e.parent && (closes || empty) {
			e.ended = true
		}
		if string(local) != e.name || closes {
			continue
		}
		if empty {
			return start, end
		}
		var buffer [32]byte
		closing := append(append(append(buffer[:0], "</"...), name...), '>')
		if length := bytes.Index(text[end:], closing); length >= 0 {
			return start, end + length + len(closing)
		}
		return start, start
	}
}

// children returns the elements that share a name, in buffer if there is only one.
func children(v record.Value, buffer *[1]record.Value) []record.Value {
	switch {
	case v.Kind() == record.List:
		return v.Items()
	case v.IsAbsent():
		return nil
	}
	buffer[0] = v
	return buffer[:]
}

// ownText returns the text of an element or an attribute.
func ownText(v record.Value) string {
	if v.Kind() == record.Object {
		v = v.Field(record.OwnText)
	}
	if v.Kind() != record.Text {
		return ""
	}
	return v.Text()
}

// escape is how a workbook spells a character that XML cannot hold.
var escape = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// richText returns the text of a string and its formatted runs, without their phonetic guides.
func richText(v record.Value) string {
	text := ownText(v.Field("t"))
	var one [1]record.Value
	if runs := children(v.Field("r"), &one); len(runs) > 0 {
		joined := []byte(text)
		for _, run := range runs {
			joined = append(joined, ownText(run.Field("t"))...)
		}
		text = string(joined)
	}
	return unescape(text)
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(escaped string) string {
		code, _ := strconv.ParseUint(escaped[2:6], 16, 16)
		return string(rune(code))
	})
}

// sharedInMemory is how much of a workbook's text is kept in memory. The rest waits in a temporary file.
var sharedInMemory = 48 << 20

// sharedStrings is the text that cells refer to by number.
type sharedStrings struct {
	ends    []int64
	memory  []byte
	file    *os.File
	pending []byte // for the file
}

func (b *Book) readSharedStrings(part string) error {
	if b.parts[strings.ToLower(part)] == nil { // Some writers name it without needing it.
		return nil
	}
	items, err := b.elements(part, "sst", "si")
	if err != nil {
		return err
	}
	defer items.close()
	s, size := &b.shared, int64(0)
	for {
		item, err := items.next(1)
		if errors.Is(err, io.EOF) {
			return s.flush()
		} else if err != nil {
			return err
		}
		text := richText(item)
		size += int64(len(text))
		if s.ends = append(s.ends, size); size <= int64(sharedInMemory) {
			s.memory = append(s.memory, text...)
		} else if s.pending = append(s.pending, text...); len(s.pending) > 1<<20 {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
}

func (s *sharedStrings) flush() (err error) {
	if len(s.pending) == 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = format.TempFile(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}

func (s *sharedStrings) get(number string, arena *record.Arena) (record.Value, error) {
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(s.ends) {
		return record.Value{}, damaged("a cell", "its text is missing")
	}
	start, end := int64(0), s.ends[i]
	if i > 0 {
		start = s.ends[i-1]
	}
	if end <= int64(len(s.memory)) {
		return record.TextBytes(s.memory[start:end]), nil
	}
	text := arena.Bytes(int(end - start))
	_, err = s.file.ReadAt(text, start-int64(len(s.memory)))
	return record.TextBytes(text), err
}

func (s *sharedStrings) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
