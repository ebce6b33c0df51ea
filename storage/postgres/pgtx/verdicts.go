package pgtx

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

func (w writes) saveVerdicts() {
	ids := gathered(w, func(s *tablestate.State) []string { return s.Changes.Verdicts })
	if len(ids) == 0 {
		return
	}
	digests := make([][]byte, len(ids))
	versions := make([]int64, len(ids))
	// These two go only as far as the last that has any; the rest are null.
	var rows []int64
	var names []string
	codes := make([]string, len(ids))
	details := make([]string, len(ids))
	for i, id := range ids {
		verdict := id.state.Verdicts[id.value]
		digests[i], _ = hex.DecodeString(verdict.Digest) // made by ident.Digest
		versions[i] = verdict.Version
		if verdict.Rows > 0 {
			rows = append(append(rows, make([]int64, i-len(rows))...), verdict.Rows)
		}
		if verdict.By != "" {
			names = append(append(names, make([]string, i-len(names))...), verdict.By)
		}
		if verdict.Rejection != nil {
			codes[i] = string(verdict.Rejection.Code)
			details[i] = verdict.Rejection.Detail
		}
	}
	w.Queue(`
		INSERT INTO verdicts
		SELECT unnest($1::text[]), unnest($2::bytea[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::text[]), unnest($6::bigint[]),
			unnest($7::text[])`,
		pgrow.Column(ids, func(id owned[string]) string { return id.state.ID + id.value }), digests, versions, codes, details, rows, names)
}

// saveTransactions stores the records that new verdicts expire with, and that answer repeats.
func (w writes) saveTransactions() {
	type state = *tablestate.State
	states := slices.DeleteFunc(slices.Clone(w.states), func(s state) bool { return len(s.Changes.Verdicts) == 0 && s.Changes.Transaction.Reply == nil })
	if len(states) == 0 {
		return
	}
	// Each record's ids are a slice of one list.
	var ids []string
	var firsts, lasts []int64
	for _, s := range states {
		firsts = append(firsts, int64(len(ids)+1))
		ids = append(ids, s.Changes.Verdicts...)
		lasts = append(lasts, int64(len(ids)))
	}
	w.Queue(`
		INSERT INTO transactions
		SELECT table_id || id, table_id, digest, reply, coalesce(($7::text[])[first:last], '{}'), $8
		FROM unnest($1::text[], $2::text[], $3::text[], $4::bytea[], $5::bigint[], $6::bigint[]) AS t(table_id, id, digest, reply, first, last)`,
		pgrow.Column(states, func(s state) string { return s.ID }),
		pgrow.Column(states, func(s state) string { return cmp.Or(s.Changes.Transaction.ID, ident.FreshID()) }),
		pgrow.Column(states, func(s state) string { return s.Changes.Transaction.Digest }),
		pgrow.Column(states, func(s state) []byte { return s.Changes.Transaction.Reply }),
		firsts, lasts, ids, w.now())
}

// Transaction returns the record under an id, or nil.
func (tx *Tx) Transaction(ctx context.Context, id string) (*txlog.Transaction, error) {
	rows, _ := tx.conn.Query(ctx, pgrow.SelectTransaction, tx.state.ID+id) // the rows report the error
	record, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[txlog.Transaction])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return record, pgpool.Explain("reading a transaction", err)
}
