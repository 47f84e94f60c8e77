// Command xmlloop is the peer of the XML benchmark: the streaming loop that one would write with
// the standard library. It copies the orders of an XML file to a CSV file.
package main

import (
	"bufio"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"io"
	"log"
	"os"
	"slices"

	"tranche/bench/workload"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: xmlloop IN.xml OUT.csv")
	}
	if err := convert(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func convert(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	w := csv.NewWriter(bufio.NewWriterSize(out, 1<<16))
	_ = w.Write(workload.OrderColumns) // The writer keeps its error.
	row, column := make([]string, len(workload.OrderColumns)), -1
	for decoder := xml.NewDecoder(bufio.NewReaderSize(in, 1<<16)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			w.Flush()
			return errors.Join(w.Error(), out.Close())
		} else if err != nil {
			return err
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
				_ = w.Write(row)
				clear(row)
			}
		}
	}
}
