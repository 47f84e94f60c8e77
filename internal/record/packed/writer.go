package packed

import (
	"encoding/binary"
	"io"
	"math"

	"tranche/internal/record"
)

// Writer packs rows into blocks.
type Writer struct {
	out        io.Writer
	block      []byte
	rows       uint32
	lastRecord int64
	offset     int64
}

// NewWriter returns a writer that hands out whole blocks.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: out, block: make([]byte, headerSize)}
}

// Write packs the rows of b from one index up to another, with all that b knows of them but their origin.
func (w *Writer) Write(b *record.Batch, from, to int) error {
	faults := b.Faults
	for len(faults) > 0 && faults[0].Row < from {
		faults = faults[1:]
	}
	for i := from; i < to; i++ {
		numbered := i < len(b.Records)
		if len(w.block) >= blockSize && (!numbered || b.Records[i] != w.lastRecord) {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		flags := len(w.block)
		dst := append(w.block, 0)
		if numbered {
			dst[flags] |= hasRecord
			dst, w.lastRecord = binary.AppendVarint(dst, b.Records[i]-w.lastRecord), b.Records[i]
		}
		if i < len(b.Lines) {
			dst[flags] |= hasLine
			dst = binary.AppendVarint(dst, b.Lines[i])
		}
		if i < len(b.Only) {
			dst[flags] |= hasOnly
			dst = appendString(dst, b.Only[i])
		}
		if len(faults) > 0 && faults[0].Row == i {
			dst[flags] |= hasFault
			dst, faults = appendString(appendString(dst, faults[0].Reason), string(faults[0].Raw)), faults[1:]
		}
		w.block = AppendValues(dst, b.Row(i))
		w.rows++
	}
	return nil
}

// Flush ends the current block.
func (w *Writer) Flush() error {
	if w.rows == 0 {
		return nil
	}
	body := w.block[headerSize:]
	w.block[0] = version
	binary.LittleEndian.PutUint32(w.block[1:], w.rows)
	binary.LittleEndian.PutUint32(w.block[5:], uint32(len(body)))
	binary.LittleEndian.PutUint32(w.block[9:], checksum(body))
	n, err := w.out.Write(w.block)
	w.offset += int64(n)
	w.block, w.rows, w.lastRecord = w.block[:headerSize], 0, 0
	return err
}

// Offset is the length of the blocks that have ended.
func (w *Writer) Offset() int64 { return w.offset }

// AppendValues appends values as a row holds them.
func AppendValues(dst []byte, values []record.Value) []byte {
	for _, v := range values {
		switch v.Kind() {
		case record.Text:
			if text := v.Text(); len(text) <= math.MaxUint8-tagShortText {
				dst = append(append(dst, byte(tagShortText+len(text))), text...)
			} else {
				dst = appendString(append(dst, tagText), text)
			}
		case record.Int:
			dst = binary.AppendVarint(append(dst, tagInt), v.Int())
		case record.Date:
			dst = binary.AppendVarint(append(dst, tagDate), v.Days())
		case record.Decimal:
			if coefficient, scale, fits := v.Scaled(); fits {
				dst = binary.AppendVarint(binary.AppendVarint(append(dst, tagDecimal), coefficient), int64(scale))
			} else {
				dst = appendString(append(dst, tagBigDecimal), v.String())
			}
		case record.Null:
			if v.IsAbsent() {
				dst = append(dst, tagAbsent)
			} else {
				dst = append(dst, tagNull)
			}
		default:
			dst = appendRare(dst, v)
		}
	}
	return dst
}

func appendRare(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.Bool:
		if v.Bool() {
			return append(dst, tagTrue)
		}
		return append(dst, tagFalse)
	case record.Float:
		return binary.LittleEndian.AppendUint64(append(dst, tagFloat), math.Float64bits(v.Float()))
	case record.Timestamp:
		seconds, nanos, zone := v.Instant()
		if zone == nil {
			return binary.AppendVarint(binary.AppendVarint(append(dst, tagInstant), seconds), int64(nanos))
		}
		_, offset := v.Time().Zone()
		dst = binary.AppendVarint(binary.AppendVarint(append(dst, tagZonedInstant), seconds), int64(nanos))
		return binary.AppendVarint(appendString(dst, zone.String()), int64(offset))
	case record.Object:
		dst = binary.AppendVarint(append(dst, tagObject), int64(len(v.Fields())))
		for _, f := range v.Fields() {
			dst = AppendValues(appendString(dst, f.Name), []record.Value{f.Value})
		}
		return dst
	case record.List:
		return AppendValues(binary.AppendVarint(append(dst, tagList), int64(len(v.Items()))), v.Items())
	default:
		return appendString(append(dst, tagBytes), v.Text())
	}
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}
