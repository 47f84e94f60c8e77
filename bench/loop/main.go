// Command loop is the peer for the formats that DuckDB lacks: the streaming loop that one would write
// with the standard library, and with excelize for workbooks. It copies orders from one file to another.
package main

import (
	"bufio"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/xuri/excelize/v2"

	"tranche/bench/workload"
)

type orders = iter.Seq[[]string]

var (
	readers = map[string]func(io.Reader) orders{".csv": readCSV, ".xml": readXML, ".xlsx": readWorkbook}
	writers = map[string]func(io.Writer, orders){".csv": writeCSV, ".xml": writeXML, ".xlsx": writeWorkbook}
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: loop IN OUT")
	}
	in, inErr := os.Open(os.Args[1])
	out, outErr := os.Create(os.Args[2])
	check(errors.Join(inErr, outErr))
	buffered := bufio.NewWriterSize(out, 1<<16)
	writers[filepath.Ext(out.Name())](buffered, readers[filepath.Ext(in.Name())](bufio.NewReaderSize(in, 1<<16)))
	check(errors.Join(buffered.Flush(), out.Close()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ended(err error) bool {
	if !errors.Is(err, io.EOF) {
		check(err)
	}
	return err != nil
}

func readCSV(in io.Reader) orders {
	return func(yield func([]string) bool) {
		r := csv.NewReader(in)
		r.ReuseRecord = true
		for header := true; ; header = false {
			if row, err := r.Read(); ended(err) || !header && !yield(row) {
				return
			}
		}
	}
}

func writeCSV(out io.Writer, rows orders) {
	w := csv.NewWriter(out)
	check(w.Write(workload.OrderColumns))
	for row := range rows {
		check(w.Write(row))
	}
	w.Flush()
}

func readXML(in io.Reader) orders {
	return func(yield func([]string) bool) {
		row, column := make([]string, len(workload.OrderColumns)), -1
		for decoder := xml.NewDecoder(in); ; {
			token, err := decoder.Token()
			if ended(err) {
				return
			}
			switch token := token.(type) {
			case xml.StartElement:
				column = slices.Index(workload.OrderColumns, token.Name.Local)
			case xml.CharData:
				if column >= 0 {
					row[column] += string(token)
				}
			case xml.EndElement:
				if column = -1; token.Name.Local == "order" {
					if !yield(row) {
						return
					}
					clear(row)
				}
			}
		}
	}
}

func writeXML(out io.Writer, rows orders) {
	e := xml.NewEncoder(out)
	start := func(name string) { check(e.EncodeToken(xml.StartElement{Name: xml.Name{Local: name}})) }
	end := func(name string) { check(e.EncodeToken(xml.EndElement{Name: xml.Name{Local: name}})) }
	start("orders")
	for row := range rows {
		start("order")
		for i, name := range workload.OrderColumns {
			if row[i] != "" {
				start(name)
				check(e.EncodeToken(xml.CharData(row[i])))
				end(name)
			}
		}
		end("order")
	}
	end("orders")
	check(e.Close())
}

func readWorkbook(in io.Reader) orders {
	return func(yield func([]string) bool) {
		book, err := excelize.OpenReader(in, excelize.Options{RawCellValue: true})
		check(err)
		defer book.Close()
		rows, err := book.Rows("Sheet1")
		check(err)
		for header := true; rows.Next(); header = false {
			row, err := rows.Columns(excelize.Options{RawCellValue: true})
			if check(err); !header && !yield(append(row, make([]string, len(workload.OrderColumns)-len(row))...)) {
				return
			}
		}
	}
}

func writeWorkbook(out io.Writer, rows orders) {
	book := excelize.NewFile()
	defer book.Close()
	sheet, err := book.NewStreamWriter("Sheet1")
	check(err)
	cells, line := make([]any, len(workload.OrderColumns)), 0
	write := func(row []string) {
		for i, text := range row {
			cells[i] = text
		}
		line++
		check(sheet.SetRow(fmt.Sprint("A", line), cells))
	}
	write(workload.OrderColumns)
	for row := range rows {
		write(row)
	}
	check(errors.Join(sheet.Flush(), book.Write(out)))
}
