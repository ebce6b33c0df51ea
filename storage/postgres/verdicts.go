package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

const selectVerdicts = `
	SELECT key, digest, version, code, detail, coalesce(rows, 0), coalesce(by_name, ''), (
		SELECT json_agg(record ORDER BY u.version) FROM undos u WHERE table_id = left(key, 12) AND u.version > v.version AND v.version > 0)
	FROM verdicts v WHERE key = ANY($1)`

// Verdicts returns the verdicts that exist on the given ids, once no failover can lose them.
func (db *DB) Verdicts(ctx context.Context, tableID string, ids []string) (map[string]table.Verdict, error) {
	verdicts := map[string]table.Verdict{}
	var batch pgx.Batch
	queueByKeys(&batch, selectVerdicts, keys(tableID, ids), func(row pgx.CollectableRow) error { return scanVerdict(row, verdicts) })
	if err := db.readDurably(ctx, &batch, func() bool { return len(verdicts) > 0 }); err != nil {
		return nil, explain("reading verdicts", err)
	}
	return verdicts, nil
}

func scanVerdict(row pgx.Row, into map[string]table.Verdict) error {
	var key, code, detail string
	var digest []byte
	var verdict table.Verdict
	var undos []table.UndoRecord
	if err := row.Scan(&key, &digest, &verdict.Version, &code, &detail, &verdict.Rows, &verdict.By, &undos); err != nil {
		return err
	}
	verdict.Digest = hex.EncodeToString(digest)
	if code != "" {
		verdict.Rejection = &fault.Error{Code: fault.Code(code), Detail: detail}
	}
	id := trimTableID(key)
	into[id] = verdict.AfterUndos(key[:table.IDLength], id, undos)
	return nil
}

func (w writes) saveVerdicts() {
	ids := gathered(w, func(s *table.State) []string { return s.Changes.Verdicts })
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
		digests[i], _ = hex.DecodeString(verdict.Digest) // made by table.Digest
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
		column(ids, func(id owned[string]) string { return id.state.ID + id.value }), digests, versions, codes, details, rows, names)
}

// saveTransactions stores the records that new verdicts expire with, and that answer repeats.
func (w writes) saveTransactions() {
	type state = *table.State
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
		column(states, func(s state) string { return s.ID }),
		column(states, func(s state) string { return cmp.Or(s.Changes.Transaction.ID, table.FreshID()) }),
		column(states, func(s state) string { return s.Changes.Transaction.Digest }),
		column(states, func(s state) []byte { return s.Changes.Transaction.Reply }),
		firsts, lasts, ids, w.now())
}

const selectTransaction = `SELECT substr(key, 13), digest, reply FROM transactions WHERE key = $1`

// Transaction returns the record under an id, once no failover can lose it, or nil.
func (db *DB) Transaction(ctx context.Context, tableID, id string) (*table.Transaction, error) {
	always := func(*table.Transaction) bool { return true }
	record, err := readOneDurably(ctx, db, pgx.RowToAddrOfStructByPos[table.Transaction], always, selectTransaction, tableID+id)
	return record, explain("reading a transaction", err)
}

// Transaction returns the record under an id, or nil.
func (tx *Tx) Transaction(ctx context.Context, id string) (*table.Transaction, error) {
	rows, _ := tx.conn.Query(ctx, selectTransaction, tx.state.ID+id) // the rows report the error
	record, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[table.Transaction])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return record, explain("reading a transaction", err)
}
