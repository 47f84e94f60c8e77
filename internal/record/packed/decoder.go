package packed

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/cockroachdb/apd/v3"

	"tranche/internal/record"
)

// Decoder reads what AppendValues wrote. It trusts its input, so stored bytes go through a Reader.
type Decoder struct {
	data  []byte
	at    int
	arena record.Arena
	named map[string]*time.Location // nil for a name that is no zone
	fixed map[int]*time.Location
}

// Decode fills values from the start of data. They borrow from data, and last until the next call.
func (d *Decoder) Decode(values []record.Value, data []byte) {
	d.data, d.at = data, 0
	d.arena.Reset()
	d.values(values)
}

func (d *Decoder) values(values []record.Value) {
	for i := range values {
		tag := d.data[d.at]
		d.at++
		if tag >= tagShortText {
			values[i] = record.TextBytes(d.take(int(tag - tagShortText)))
			continue
		}
		switch tag {
		case tagNull:
			values[i] = record.Value{}
		case tagInt:
			values[i] = record.IntValue(d.number())
		case tagDecimal:
			values[i] = record.DecimalValue(d.number(), int32(d.number()))
		case tagDate:
			values[i] = record.DateValue(d.number())
		default:
			values[i] = d.rare(tag)
		}
	}
}

func (d *Decoder) rare(tag byte) record.Value {
	switch tag {
	case tagFalse, tagTrue:
		return record.BoolValue(tag == tagTrue)
	case tagBigDecimal:
		big, _, _ := apd.NewFromString(d.text())
		return record.BigDecimalValue(big)
	case tagFloat:
		return record.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))))
	case tagInstant:
		return record.InstantValue(d.number(), int32(d.number()), nil)
	case tagZonedInstant:
		seconds, nanos := d.number(), int32(d.number())
		return record.InstantValue(seconds, nanos, d.zone(d.text(), int(d.number()), seconds))
	case tagText:
		return record.TextValue(d.text())
	case tagBytes:
		return record.BytesValue(d.take(int(d.number())))
	case tagObject:
		fields := d.arena.Fields(int(d.number()))
		for i := range fields {
			var value [1]record.Value
			fields[i].Name = d.text()
			d.values(value[:])
			fields[i].Value = value[0]
		}
		return record.ObjectValue(fields)
	case tagList:
		items := d.arena.Values(int(d.number()))
		d.values(items)
		return record.ListValue(items)
	default:
		return record.Absent()
	}
}

// zone prefers the named zone, whose rules matter to date arithmetic, if it shows the instant as it was shown.
func (d *Decoder) zone(name string, offset int, seconds int64) *time.Location {
	if d.named == nil {
		d.named, d.fixed = map[string]*time.Location{"": nil, "Local": nil}, map[int]*time.Location{}
	}
	zone, known := d.named[name]
	if !known {
		name = string([]byte(name)) // It outlives the block.
		zone, _ = time.LoadLocation(name)
		d.named[name] = zone
	}
	if zone != nil {
		if _, there := time.Unix(seconds, 0).In(zone).Zone(); there == offset {
			return zone
		}
	}
	if d.fixed[offset] == nil {
		d.fixed[offset] = time.FixedZone("", offset)
	}
	return d.fixed[offset]
}

func (d *Decoder) number() int64 {
	var u uint64
	for shift := 0; ; shift += 7 {
		c := d.data[d.at]
		d.at++
		u |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1)
		}
	}
}

func (d *Decoder) take(n int) []byte {
	d.at += n
	return d.data[d.at-n : d.at]
}

func (d *Decoder) text() string { return record.TextBytes(d.take(int(d.number()))).Text() }
