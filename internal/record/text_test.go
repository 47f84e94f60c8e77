package record

import (
	"math/big"
	"testing"
	"time"
)

func TestDecimalsAreSpelledRightAroundEveryPowerOfTenAndOfTwo(t *testing.T) {
	for _, base := range []int64{2, 10} {
		for power := int64(1); power < 1e17; power *= base {
			for _, n := range []int64{power - 1, power, power + 1, -power} {
				for scale, unit := 0, int64(1); scale < 12; scale, unit = scale+1, unit*10 {
					if got, want := DecimalValue(n, int32(scale)).String(), big.NewRat(n, unit).FloatString(scale); got != want {
						t.Errorf("got %s, want %s", got, want)
					}
				}
			}
		}
	}
}

func TestEveryDayIsSpelledAsPackageTimeDoes(t *testing.T) {
	var got, want []byte
	for days := DaysOf(-1, 1, 1); days < DaysOf(10001, 1, 1); days++ {
		day := time.Unix(days*SecondsPerDay, 0).UTC()
		got, want = DateValue(days).AppendText(got[:0]), day.AppendFormat(want[:0], time.DateOnly)
		if string(got) != string(want) || DaysOf(DateOf(days)) != days {
			t.Fatalf("day %d: got %s, want %s", days, got, want)
		}
	}
}
