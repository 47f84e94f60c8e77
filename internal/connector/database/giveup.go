package database

import (
	"cmp"
	"context"
	"fmt"

	"tranche/internal/connector/database/dialect"
	"tranche/internal/connector/retry"
	"tranche/internal/run"
)

const defaultGiveUpAfter = 1000

func (t *target) giveUpAfter() int64 {
	return *cmp.Or(t.settings.GiveUpAfter, new(int64(defaultGiveUpAfter)))
}

// allRefusedAtStart reports whether the load counts towards giving up. A bad stretch later in the source does not.
func (l *load) allRefusedAtStart() bool {
	return l.receipt.Records == 0 && len(l.receipt.Refused) > 0 && l.chunk.Span.First <= l.giveUpAfter() && !l.chunk.Again
}

// giveUp returns the error that stops the run, if a receipt for the source's start has enough refusals and nothing else.
func (l *load) giveUp(start run.Receipt) error {
	limit := l.giveUpAfter()
	if limit <= 0 || start.Records > 0 || int64(len(start.Refused)) < limit {
		return nil
	}
	first := start.Refused[0]
	return fmt.Errorf("%s refused all of the first %d records, so the load has stopped (give_up_after: 0 goes on). Record %d: %s",
		l.table.Name, limit, first.Record, first.Reason)
}

// giveUpAcrossChunks is for a chunk that has been committed. It asks the ledger, since other processes
// may have loaded the chunks beside it, and so the last of them to commit sees them all.
func (l *load) giveUpAcrossChunks(ctx context.Context) error {
	if !l.allRefusedAtStart() {
		return nil
	}
	return l.use(ctx, retry.Default, func(s *dialect.Session) error {
		receipts, err := l.ledger.receipts(ctx, s, "<=", (l.giveUpAfter()-1)/l.env.ChunkSize+1)
		if err != nil {
			return err
		}
		var start run.Receipt
		for _, r := range receipts {
			start.Records, start.Refused = start.Records+r.Records, append(start.Refused, r.Refused...)
		}
		return l.giveUp(start)
	})
}
