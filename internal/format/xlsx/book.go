// Package xlsx reads and writes Excel workbooks, a row at a time.
package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"tranche/internal/format"
)

// maxSettingsBytes bounds the parts that describe a workbook, which are read whole.
const maxSettingsBytes = 32 << 20

// Options says how workbooks are read.
type Options struct {
	format.Options
	// Zone is that of dates with a time.
	Zone *time.Location
	// Guard may refuse a workbook whose parts unpack to so many bytes.
	Guard func(unpacked int64) error
}

// Book is an open workbook, for one goroutine.
type Book struct {
	options  Options
	parts    map[string]*zip.File // by name in lower case
	sheets   []sheet
	styles   []style
	shared   sharedStrings
	from1904 bool
}

type sheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func damaged(part string, cause any) error {
	return fmt.Errorf("the workbook is damaged (%s: %v): fetch it again, or open and save it in a spreadsheet", part, cause)
}

// Open reads all of a workbook but its sheets.
func Open(data io.ReaderAt, size int64, options Options) (*Book, error) {
	var start [4]byte
	if _, err := data.ReadAt(start[:], 0); err == nil && string(start[:]) == "\xd0\xcf\x11\xe0" {
		return nil, errors.New("it has a password, or is an older .xls workbook: save it as .xlsx without a password")
	}
	archive, err := zip.NewReader(data, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, errors.New("it has no zip directory, so it is cut short or is not an xlsx workbook: fetch the whole file again, or set format")
	} else if err != nil {
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	b := &Book{options: options, parts: map[string]*zip.File{}}
	unpacked := int64(0) // The zip reader gives no more of a part than its stated size.
	for _, part := range archive.File {
		b.parts[strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(part.Name, `\`, "/"), "/"))] = part
		unpacked += int64(min(part.UncompressedSize64, 1<<44))
	}
	if err := options.Guard(unpacked); err != nil {
		return nil, err
	}
	if err := b.readWorkbook(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close frees the workbook's text.
func (b *Book) Close() error { return b.shared.close() }

func (b *Book) open(name string) (io.ReadCloser, error) {
	part := b.parts[strings.ToLower(name)]
	if part == nil {
		return nil, damaged(name, "missing")
	}
	text, err := part.Open()
	if err != nil {
		return nil, explain(name, err)
	}
	return text, nil
}

// explain tells the archive's errors from those of the store that holds it.
func explain(part string, err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	_, malformed := errors.AsType[*xml.SyntaxError](err)
	if corrupt || malformed || slices.Contains([]error{zip.ErrFormat, zip.ErrChecksum, zip.ErrAlgorithm, io.ErrUnexpectedEOF, io.EOF}, err) {
		return damaged(part, err)
	}
	return err
}

func (b *Book) decode(name string, into any) error {
	text, err := b.open(name)
	if err != nil {
		return err
	}
	defer text.Close()
	return explain(name, xml.NewDecoder(io.LimitReader(text, maxSettingsBytes)).Decode(into))
}

// relationships returns what a part, or with "" the archive, points to. Types are cut to their last word.
func (b *Book) relationships(part string) ([]relationship, error) {
	folder, name := path.Split(part)
	var list struct {
		All []relationship `xml:"Relationship"`
	}
	err := b.decode(folder+"_rels/"+name+".rels", &list)
	for i, r := range list.All {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join(folder, r.Target)
		}
		list.All[i] = relationship{r.ID, path.Base(r.Type), strings.TrimPrefix(r.Target, "/")}
	}
	return list.All, err
}

func (b *Book) readWorkbook() error {
	top, err := b.relationships("")
	if err != nil {
		return err
	}
	main := slices.IndexFunc(top, func(r relationship) bool { return r.Type == "officeDocument" })
	if main < 0 {
		return damaged("_rels/.rels", "no workbook")
	}
	var workbook struct {
		Properties struct {
			From1904 string `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheet `xml:"sheets>sheet"`
	}
	if err := b.decode(top[main].Target, &workbook); err != nil {
		return err
	}
	b.from1904 = isTrue(workbook.Properties.From1904)
	related, err := b.relationships(top[main].Target)
	worksheets := map[string]string{}
	for i := 0; i < len(related) && err == nil; i++ {
		switch r := related[i]; r.Type {
		case "worksheet":
			worksheets[r.ID] = r.Target
		case "styles":
			err = b.readStyles(r.Target)
		case "sharedStrings":
			err = b.readSharedStrings(r.Target)
		}
	}
	for _, s := range workbook.Sheets {
		if s.part = worksheets[s.ID]; s.part != "" { // not a chart
			b.sheets = append(b.sheets, s)
		}
	}
	if err == nil && len(b.sheets) == 0 {
		return damaged(top[main].Target, "no sheet")
	}
	return err
}

func isTrue(text string) bool { return text == "1" || text == "true" }

// find returns the sheet of a name.
func (b *Book) find(name string) (sheet, error) {
	for _, s := range b.sheets {
		if strings.EqualFold(strings.TrimSpace(s.Name), strings.TrimSpace(name)) {
			return s, nil
		}
	}
	return sheet{}, fmt.Errorf("it has no sheet %q: set sheet to one of %q", name, namesOf(b.sheets))
}

// choose returns the sheet that the job names, or else the one visible sheet that can be meant:
// the only one with the expected columns, or with a table, or with anything at all.
func (b *Book) choose() (sheet, error) {
	if b.options.Sheet != "" {
		return b.find(b.options.Sheet)
	}
	var expected, tables, filled []sheet
	for _, s := range b.sheets {
		if s.State != "" && s.State != "visible" {
			continue
		}
		rows, _, err := b.top(s, 0, format.SampleRows)
		if err != nil {
			return s, err
		}
		if slices.ContainsFunc(rows, func(row []string) bool { return format.HoldsAll(row, b.options.Expected) }) {
			expected = append(expected, s)
		}
		if len(rows) > 0 && !isNote(rows) {
			tables = append(tables, s)
		}
		if len(rows) > 0 {
			filled = append(filled, s)
		}
	}
	for _, meant := range [][]sheet{expected, tables, filled} {
		if len(meant) == 1 {
			return meant[0], nil
		} else if len(meant) > 1 {
			return sheet{}, fmt.Errorf("several sheets have rows: set sheet to one of %q", namesOf(meant))
		}
	}
	return b.sheets[0], nil
}

// isNote reports whether rows are a few lines of prose, as on a cover sheet.
func isNote(rows [][]string) bool {
	const lines, words = 20, 3
	cropped, _ := crop(rows)
	return len(cropped) <= lines && len(cropped[0]) == 1 && len(strings.Fields(cropped[0][0])) >= words
}

func namesOf(sheets []sheet) (names []string) {
	for _, s := range sheets {
		names = append(names, s.Name)
	}
	return names
}
