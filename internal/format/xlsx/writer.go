package xlsx

import (
	"archive/zip"
	"cmp"
	"fmt"
	"html"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
)

// maxRows is the number of rows in a sheet, with its header.
const maxRows = 1 << 20

const (
	declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas     = "http://schemas.openxmlformats.org/"
	mainSchema  = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	related     = schemas + "officeDocument/2006/relationships"
	mediaType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// Writer makes a workbook of one sheet from the rows that an encoder gave, and numbers them.
type Writer struct {
	archive *zip.Writer
	sheet   io.Writer
	rows    int64  // that have ended
	number  []byte // of the current one
	buffer  []byte
}

// NewWriter starts a workbook.
func NewWriter(out io.Writer, sheet string) (*Writer, error) {
	w := &Writer{archive: zip.NewWriter(out), number: []byte("1")}
	w.archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return flate.NewWriter(out, 2) })
	for _, part := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			`<Default Extension="xml" ContentType="application/xml"/>` +
			`<Override PartName="/xl/workbook.xml" ContentType="` + mediaType + `sheet.main+xml"/>` +
			`<Override PartName="/xl/styles.xml" ContentType="` + mediaType + `styles+xml"/>` +
			`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaType + `worksheet+xml"/></Types>`},
		{"_rels/.rels", relationshipsXML("officeDocument", "xl/workbook.xml")},
		{"xl/workbook.xml", `<workbook ` + mainSchema + ` xmlns:r="` + related + `"><sheets>` +
			`<sheet name="` + html.EscapeString(cmp.Or(sheet, "Sheet1")) + `" sheetId="1" r:id="rId1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", relationshipsXML("worksheet", "worksheets/sheet1.xml", "styles", "styles.xml")},
		{"xl/styles.xml", stylesXML()},
		// In a narrower column, a timestamp would show as ####.
		{"xl/worksheets/sheet1.xml", `<worksheet ` + mainSchema + `><sheetFormatPr defaultColWidth="23" defaultRowHeight="15"/><sheetData>`},
	} {
		var err error
		// A fixed time lets the same rows give the same bytes.
		header := &zip.FileHeader{Name: part[0], Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		if w.sheet, err = w.archive.CreateHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w.sheet, declaration+part[1]); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// relationshipsXML takes types and targets in turn.
func relationshipsXML(pairs ...string) string {
	text := `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	for i := 0; i < len(pairs); i += 2 {
		text += fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/%s" Target="%s"/>`, i/2+1, related, pairs[i], pairs[i+1])
	}
	return text + "</Relationships>"
}

func cellFormats() []string {
	codes := []string{"General", "@", `yyyy\-mm\-dd`, `yyyy\-mm\-dd\ hh:mm:ss`, `yyyy\-mm\-dd\ hh:mm:ss.000`, "0"}
	for scale := 1; scale <= maxScale; scale++ {
		codes = append(codes, "0."+strings.Repeat("0", scale))
	}
	return codes
}

func stylesXML() string {
	const firstOwnFormat = 164
	builtIn := map[string]int{"General": 0, "0": 1, "0.00": 2, "@": 49}
	var formats, cells []string
	for _, code := range cellFormats() {
		id, ok := builtIn[code]
		if !ok {
			id = firstOwnFormat + len(formats)
			formats = append(formats, fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, id, code))
		}
		cells = append(cells, fmt.Sprintf(`<xf numFmtId="%d" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>`, id))
	}
	list := func(name string, items ...string) string {
		return fmt.Sprintf(`<%s count="%d">%s</%[1]s>`, name, len(items), strings.Join(items, ""))
	}
	return `<styleSheet ` + mainSchema + `>` + list("numFmts", formats...) +
		list("fonts", `<font><sz val="11"/><name val="Calibri"/></font>`) +
		list("fills", `<fill><patternFill patternType="none"/></fill>`, `<fill><patternFill patternType="gray125"/></fill>`) +
		list("borders", `<border><left/><right/><top/><bottom/><diagonal/></border>`) +
		list("cellStyleXfs", `<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>`) + list("cellXfs", cells...) +
		list("cellStyles", `<cellStyle name="Normal" xfId="0" builtinId="0"/>`) + `</styleSheet>`
}

// Write takes rows, cut anywhere.
func (w *Writer) Write(rows []byte) (int, error) {
	buffer, start := w.buffer[:0], 0
	for i, c := range rows {
		switch c {
		case rowNumber:
			buffer, start = append(append(buffer, rows[start:i]...), w.number...), i+1
		case rowEnd:
			if w.rows++; w.rows > maxRows {
				return 0, fmt.Errorf("a sheet holds %d rows with its header: set `records_per_file: 1000000`, or write another format", maxRows)
			}
			w.number = strconv.AppendInt(w.number[:0], w.rows+1, 10)
		}
	}
	w.buffer = append(buffer, rows[start:]...)
	_, err := w.sheet.Write(w.buffer)
	return len(rows), err
}

// Close ends the workbook, and leaves what it writes to open.
func (w *Writer) Close() error {
	if _, err := io.WriteString(w.sheet, "</sheetData></worksheet>"); err != nil {
		return err
	}
	return w.archive.Close()
}
