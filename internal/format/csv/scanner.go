package csv

import (
	"errors"

	"tranche/internal/format"
)

// scanner finds record boundaries. It looks only at newlines and quotes.
type scanner struct {
	dialect
	at    format.Position
	limit int // of a record's bytes
}

func (s *scanner) Position() format.Position { return s.at }

func (s *scanner) Scan(window []byte, last bool, limit int64) (used int, records int64, err error) {
	quote := indexFrom(window, 0, '"')
	for records < limit && used < len(window) {
		end, lines := indexFrom(window, used, s.Newline), int64(1)
		for quote < end && err == nil {
			if quote == used || s.startsField(window, quote) {
				var field quotedField
				field, err = s.quoted(window, quote, last, s.at.Line+lines-1)
				quote, lines = max(quote, field.closing), lines+field.lines
				if quote > end {
					end = indexFrom(window, quote, s.Newline)
				}
			}
			if err == nil && quote+2 < end && window[quote+1] == s.Delimiter && window[quote+2] == '"' {
				quote, _ = s.quotedRun(window[:end], quote+2, nil, 0)
			} else {
				quote = indexFrom(window, quote+1, '"')
			}
		}
		if err != nil || end == len(window) && !last {
			break
		}
		if end-used > s.limit {
			err = format.TooLarge(s.at.Line, s.limit)
			break
		}
		if !s.isBlank(window[used:end]) {
			records++
		}
		used = min(end+1, len(window))
		s.at.Line += lines
	}
	s.at.Offset += int64(used)
	if errors.Is(err, errPartial) {
		err = nil
	}
	return used, records, err
}
