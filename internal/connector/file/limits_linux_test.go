package file_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tranche/internal/testkit"
)

const megabyte = 1 << 20

// refuses runs the real command, and checks that it fails with a message, writes nothing and stays small.
// The CPU limit is far from any speed: it tells a refusal from working through gigabytes.
func (f folder) refuses(job, message string) {
	f.t.Helper()
	f.put("job.yaml", job)
	tranche := testkit.Tranche(f.t)
	ctx, cancel := context.WithTimeout(f.t.Context(), 90*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, tranche, "run", "job.yaml", "--threads", "2")
	command.Dir = f.dir
	// Linux counts this process's peak into that of its child.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	said, _ := command.CombinedOutput()
	state := command.ProcessState
	if state.ExitCode() != 1 || !strings.Contains(string(said), message) {
		f.t.Fatalf("want exit 1 and %q, got %v: %.2000s", message, state, said) // Any output may be too large to read.
	}
	peak, cpu := state.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6, state.UserTime()+state.SystemTime()
	if f.t.Logf("%d MB, %v of CPU", peak, cpu); peak > 256 && !raceDetecting() || cpu > 20*time.Second {
		f.t.Errorf("it took %d MB and %v of CPU", peak, cpu)
	}
	f.wrote(files{})
}

// raceDetecting reports whether the race detector's own memory is in the figures.
func raceDetecting() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func plainJob(name string) string {
	return "{source: {file: '" + name + "'}, targets: {o: {file: out/o.csv}}}"
}

// megabytes repeats a unit to about so many.
func megabytes(n int, unit string) string { return strings.Repeat(unit, n*megabyte/len(unit)) }

// gzipped and zstded unpack to a start, and then a unit repeated to about so many megabytes.
func gzipped(start string, n int, unit string) string {
	return gzipOf(start) + strings.Repeat(gzipOf(megabytes(1, unit)), n)
}

func zstded(start string, n int, unit string) string {
	return zstdOf(start) + strings.Repeat(zstdOf(megabytes(1, unit)), n)
}

// zstdFrame is one frame that asks for a window of 2^log bytes, and repeats a byte to so many megabytes.
func zstdFrame(log byte, n int, c string) string {
	const block, lastBlock = "\x02\x00\x10", "\x03\x00\x10" // 128 KiB of the byte that follows
	return "\x28\xb5\x2f\xfd\x00" + string([]byte{(log - 10) << 3}) + strings.Repeat(block+c, 8*n-1) + lastBlock + c
}

// workbook returns a workbook with some of its parts replaced.
func workbook(t *testing.T, parts files) string {
	related := func(kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="/%[1]s" Target="%s"/>`, kind, target)
	}
	all := files{
		"_rels/.rels":         "<r>" + related("officeDocument", "book.xml") + "</r>",
		"book.xml":            `<workbook><sheets><sheet name="a" id="worksheet"/></sheets></workbook>`,
		"_rels/book.xml.rels": "<r>" + related("worksheet", "sheet.xml") + related("sharedStrings", "text.xml") + related("styles", "styles.xml") + "</r>",
		"styles.xml":          "<styleSheet/>",
	}
	maps.Copy(all, parts)
	var book bytes.Buffer
	archive := zip.NewWriter(&book)
	archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return flate.NewWriter(out, 1) })
	for name, content := range all {
		part, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(part, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	archive.Close()
	return book.String()
}

// parquetPage returns a file with one column of text, in one zstd page that unpacks to size bytes.
func parquetPage(rows int32, size int, packed string) string {
	page, _ := thrift.Marshal(new(thrift.CompactProtocol), &meta.PageHeader{
		UncompressedPageSize: int32(size), CompressedPageSize: int32(len(packed)), DataPageHeader: thrift.New(meta.DataPageHeader{NumValues: rows}),
	})
	chunk := meta.ColumnMetaData{Type: meta.ByteArray, Codec: meta.Zstd, NumValues: int64(rows), DataPageOffset: 4, TotalCompressedSize: int64(len(page) + len(packed))}
	footer, _ := thrift.Marshal(new(thrift.CompactProtocol), &meta.FileMetaData{
		Schema: []meta.SchemaElement{
			{NumChildren: thrift.New[int32](1)}, {Name: "v", Type: thrift.New(meta.ByteArray), ConvertedType: thrift.New(deprecated.UTF8)},
		},
		RowGroups: []meta.RowGroup{{NumRows: int64(rows), Columns: []meta.ColumnChunk{{MetaData: chunk}}}},
	})
	return parquetFile(string(page)+packed, string(footer))
}

func parquetFile(pages, footer string) string {
	return "PAR1" + pages + footer + length(len(footer)) + "PAR1"
}

func length(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	const tooLarge, tooDeep, bomb = "limits.record_bytes", "limits.nesting", "max_expansion"
	line := strings.Repeat("a", 1023) + "\n"
	sheet := func(rows string) string { return "<sheetData>" + rows + "</sheetData>" }
	for _, c := range []struct {
		name, message string
		content       func() string
	}{
		{"large.csv", tooLarge, func() string { return "id,v\n1,a\n2," + megabytes(17, "a") + "\n" }},
		{"unclosed.csv", tooLarge, func() string { return "id,v\n1,\"a\n" + megabytes(40, "2,b\n") }},
		{"columns.csv.gz", "columns", func() string { return gzipped("", 15, "a,") }},
		{"large.jsonl", tooLarge, func() string { return "{\"v\":1}\n{\"v\":\"" + megabytes(17, "a") + "\"}\n" }},
		{"large.json", tooLarge, func() string { return `[{"v":1},{"v":[` + megabytes(17, "0,") + "0]}]" }},
		{"large.xml", tooLarge, func() string { return "<a><r/><r/><r>" + megabytes(17, "<v/>") + "</r></a>" }},
		{"dense.json", tooLarge, func() string { return `[{"v":1},{"v":[` + megabytes(15, "0,") + "0]}]" }},
		{"dense.jsonl", tooLarge, func() string { return `{"v":[` + megabytes(15, "{},") + "0]}\n" }},
		{"dense.xml", tooLarge, func() string { return "<a><r/><r/><r>" + megabytes(15, "<v/>") + "</r></a>" }},
		{"attributes.xml", tooLarge, func() string { return "<a" + megabytes(15, ` v=""`) + "/>" }},
		{"large.xlsx", tooLarge, func() string {
			return workbook(t, files{"sheet.xml": sheet("<row>" + megabytes(17, "<c/>") + "</row>")})
		}},
		{"dense.xlsx", tooLarge, func() string {
			return workbook(t, files{"sheet.xml": sheet("<row>" + megabytes(15, "<c/>") + "</row>")})
		}},
		{"large.parquet", tooLarge, func() string { return parquetPage(1, 4+17*megabyte, zstded(length(17*megabyte), 17, "a")) }},

		{"deep.json", tooDeep, func() string { return megabytes(10, "[") + megabytes(10, "]") }},
		{"objects.json", tooDeep, func() string { return megabytes(10, `{"a":`) }},
		{"deep.jsonl", tooDeep, func() string { return `{"v":` + strings.Repeat("[", 256) + strings.Repeat("]", 256) + "}\n" }},
		{"deep.xml", tooDeep, func() string { return megabytes(10, "<a>") }},

		{"zeros.csv.gz", tooLarge, func() string { return gzipped("", 10_000, "\x00") }},
		{"rows.csv.gz", bomb, func() string { return gzipped("", 10_000, line) }},
		{"rows.csv.zst", bomb, func() string { return zstded("", 10_000, line) }},
		{"blank.csv.gz", bomb, func() string { return gzipped("id\n1\n", 10_000, strings.ReplaceAll(line, "a", " ")) }},
		{"rows.json.gz", bomb, func() string { return gzipped("[", 10_000, `{"v":"`+line[:1000]+`"},`) }},
		{"rows.xml.gz", bomb, func() string { return gzipped("<a>", 10_000, "<r>"+line+"</r>") }},
		{"window.csv.zst", "--long", func() string { return zstdFrame(31, 10_000, "a") }},
		{"widest.jsonl.zst", bomb, func() string { return zstdOf("{}\n") + zstdFrame(27, 10_000, "\n") }},
		{"entities.xml", "no other is expanded", func() string {
			return `<!DOCTYPE a [<!ENTITY x "` + line + `"><!ENTITY y "` + strings.Repeat("&x;", 1000) + `">]><a><r>` + strings.Repeat("&y;", 10_000) + "</r></a>"
		}},
		{"sheet.xlsx", bomb, func() string { return workbook(t, files{"sheet.xml": sheet(megabytes(80, "<row/>"))}) }},
		{"text.xlsx", bomb, func() string {
			return workbook(t, files{"text.xml": "<sst><si><t>" + megabytes(1, "a") + "</t></si></sst>", "sheet.xml": sheet(megabytes(1, `<row><c t="s"><v>0</v></c></row>`))})
		}},
		{"page.parquet", bomb, func() string { return parquetPage(500*megabyte, 2000*megabyte, zstdFrame(17, 2000, "\x00")) }},
		{"lying.parquet", "damaged", func() string { return parquetPage(1, 4, zstdFrame(17, 2000, "\x00")) }},
		{"footer.parquet", "damaged", func() string { return parquetFile("", "\x29\xfc\xff\xff\xff\xff\x07") }}, // 2^31 columns
	} {
		t.Run(c.name, func(t *testing.T) { newFolder(t, files{c.name: c.content()}).refuses(plainJob(c.name), c.message) })
	}
}

func TestTooManyFilesAreRefusedInLittleMemory(t *testing.T) {
	f := newFolder(t, files{"in.csv": "id\n" + strings.Repeat("1\n", 2_000_000)})
	f.refuses(`{source: {file: in.csv}, targets: {o: {file: out/o.csv, records_per_file: 1}}}`, "limits.files")
	f.refuses(`{source: {file: in.csv}, chunking: {size: 1}, targets: {o: {file: "out/{chunk}.parquet"}}}`, "limits.files")
}

func TestHalfAFileOfEachFormatIsRefusedInLittleMemory(t *testing.T) {
	// CSV shows a cut only where it falls inside quotes, or leaves a row short.
	text := "id,v\n" + strings.Repeat(`1,"`+strings.Repeat("a, ", 300)+"\"\n", 5001)
	f := newFolder(t, files{"in.csv": text})
	for name, message := range (files{
		"x.csv": "never closes", "x.jsonl": "the line ends before its record is complete", "x.json": "cut short", "x.xml": "cut short",
		"x.csv.gz": "cut short", "x.jsonl.zst": "cut short", "x.parquet": "cut short", "x.xlsx": "cut short",
	}) {
		whole := f.convert(name)
		t.Run(name, func(t *testing.T) { newFolder(t, files{name: whole[:len(whole)/2]}).refuses(plainJob(name), message) })
	}
}
