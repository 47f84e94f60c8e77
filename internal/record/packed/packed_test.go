package packed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tranche/internal/record"
)

func drawValue(t *rapid.T, depth int) record.Value {
	number := rapid.Int64().Draw(t, "number")
	switch kind := record.Kind(rapid.IntRange(0, int(record.List)).Draw(t, "kind")); {
	case kind == record.Text:
		return record.TextValue(strings.Repeat(rapid.String().Draw(t, "text"), int(number&15)))
	case kind == record.Int:
		return record.IntValue(number)
	case kind == record.Decimal:
		v, _ := record.ParseDecimal(rapid.StringMatching(`-?[0-9]{1,30}\.[0-9]{0,9}`).Draw(t, "digits"))
		return v
	case kind == record.Float:
		return record.FloatValue(rapid.Float64().Draw(t, "float"))
	case kind == record.Bool:
		return record.BoolValue(number&1 == 1)
	case kind == record.Date:
		return record.DateValue(number % 500_000)
	case kind == record.Timestamp:
		berlin, _ := time.LoadLocation("Europe/Berlin")
		zones := []*time.Location{nil, berlin, time.FixedZone("", -12600), time.FixedZone("CET", 60)}
		return record.InstantValue(number%4e9, int32(number&0xfffffff), rapid.SampledFrom(zones).Draw(t, "zone"))
	case kind == record.Bytes:
		return record.BytesValue(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	case kind == record.Object && depth > 0:
		return record.ObjectValue([]record.Field{{Name: "a", Value: drawValue(t, depth-1)}, {Name: "é", Value: drawValue(t, depth-1)}})
	case kind == record.List && depth > 0:
		return record.ListValue([]record.Value{drawValue(t, depth-1), drawValue(t, depth-1)}[:number&1*2])
	case number&1 == 1:
		return record.Absent()
	}
	return record.Value{}
}

func describe(b *record.Batch) (rows []string) {
	for i := range b.Len() {
		row := fmt.Sprint(b.Records[i], b.Lines[i], b.Only[i])
		for _, v := range b.Row(i) {
			row += fmt.Sprint(" ", v.Kind(), v.IsAbsent(), v)
			if v.Kind() == record.Timestamp && strings.Contains(v.Time().Location().String(), "/") {
				row += v.Time().Location().String()
			}
		}
		for _, f := range b.Faults {
			if f.Row == i {
				row += f.Reason + string(f.Raw)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func pack(b *record.Batch) []byte {
	var stream bytes.Buffer
	w := NewWriter(&stream)
	_ = errors.Join(w.Write(b, 0, b.Len()/2), w.Write(b, b.Len()/2, b.Len()), w.Flush())
	return stream.Bytes()
}

func TestRowsComeBackAsTheyWereWithRecordsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := &record.Batch{Width: rapid.IntRange(0, 4).Draw(t, "width")}
		number := int64(1)
		for i := range rapid.IntRange(0, 30).Draw(t, "rows") {
			for c, row := 0, b.AddRow(); c < len(row); c++ {
				row[c] = drawValue(t, 2)
			}
			number += rapid.Int64Range(0, 2).Draw(t, "step")
			b.Records, b.Lines = append(b.Records, number), append(b.Lines, int64(i))
			b.Only = append(b.Only, strings.Repeat("x", i%3*blockSize/8))
			if i%7 == 3 {
				b.Faults = append(b.Faults, record.Fault{Row: i, Reason: "short", Raw: []byte("1,\xff")})
			}
		}
		r := NewReader(io.NopCloser(bytes.NewReader(pack(b))), b.Width, nil)
		var got []string
		for last := int64(0); ; {
			batch, err := r.Read(3)
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil || batch.Records[0] == last {
				t.Fatalf("error %v, or record %d was split", err, last)
			}
			got, last = append(got, describe(batch)...), batch.Records[batch.Len()-1]
		}
		if want := describe(b); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %.900s, want %.900s", got, want)
		}
	})
}

func TestDamageIsAnErrorAndNeverAnEnd(t *testing.T) {
	b := &record.Batch{Width: 1}
	b.AddRow()[0] = record.TextValue("some text")
	whole := pack(b)
	flipped, newer := bytes.Clone(whole), bytes.Clone(whole)
	flipped[len(whole)-1]++
	newer[0]++
	for _, stream := range [][]byte{whole[:5], whole[:headerSize], whole[:len(whole)-1], flipped, newer} {
		_, err := NewReader(io.NopCloser(bytes.NewReader(stream)), 1, nil).Read(1)
		if err == nil || !strings.Contains(err.Error(), "start a new run") {
			t.Errorf("%q gave %v", stream, err)
		}
	}
}
