package run

import (
	"bytes"
	"testing"

	"tranche/internal/record"
)

func TestKeysThatATargetMayTakeAsEqualFoldAlike(t *testing.T) {
	fold := func(v record.Value) []byte { return FoldKey(nil, []record.Value{v}, []int{0}) }
	text := record.TextValue
	for _, pair := range [][2]record.Value{
		{text("Müller"), text("MULLER ")}, {text("Straße"), text("strasse")}, {text("007"), record.IntValue(7)},
		{record.DecimalValue(700, 2), record.IntValue(7)}, {record.DecimalValue(50, 2), text(".5")},
	} {
		if a, b := fold(pair[0]), fold(pair[1]); !bytes.Equal(a, b) {
			t.Errorf("%v folds to %q, and %v to %q", pair[0], a, pair[1], b)
		}
	}
	if CompareKeys(fold(record.IntValue(99)), fold(record.IntValue(100))) >= 0 {
		t.Error("rising numbers do not stay in order")
	}
}
