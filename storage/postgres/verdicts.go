package postgres

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

const selectVerdicts = `SELECT key, digest, version, code, detail, coalesce(rows, 0) FROM verdicts WHERE key = ANY($1)`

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
	if err := row.Scan(&key, &digest, &verdict.Version, &code, &detail, &verdict.Rows); err != nil {
		return err
	}
	verdict.Digest = hex.EncodeToString(digest)
	if code != "" {
		verdict.Rejection = &fault.Error{Code: fault.Code(code), Detail: detail}
	}
	into[trimTableID(key)] = verdict
	return nil
}

func (tx *Tx) saveVerdicts() {
	ids := tx.State.Changes.Verdicts
	if len(ids) == 0 {
		return
	}
	digests := make([][]byte, len(ids))
	versions := make([]int64, len(ids))
	var rows []int64 // only as far as the last that has any; the rest are null
	codes := make([]string, len(ids))
	details := make([]string, len(ids))
	for i, id := range ids {
		verdict := tx.State.Verdicts[id]
		digests[i], _ = hex.DecodeString(verdict.Digest) // made by table.Digest
		versions[i] = verdict.Version
		if verdict.Rows > 0 {
			rows = append(append(rows, make([]int64, i-len(rows))...), verdict.Rows)
		}
		if verdict.Rejection != nil {
			codes[i] = string(verdict.Rejection.Code)
			details[i] = verdict.Rejection.Detail
		}
	}
	tx.writes.Queue(`
		INSERT INTO verdicts
		SELECT $1 || unnest($2::text[]), unnest($3::bytea[]), unnest($4::bigint[]), unnest($5::text[]), unnest($6::text[]),
			unnest($7::bigint[])`,
		tx.State.ID, ids, digests, versions, codes, details, rows)
}

// saveTransaction stores the record that new verdicts expire with, and that answers a repeat.
func (tx *Tx) saveTransaction() {
	s, record := tx.State, tx.State.Changes.Transaction
	if len(s.Changes.Verdicts) == 0 && record.Reply == nil {
		return
	}
	if record.ID == "" {
		record.ID = table.FreshID()
	}
	tx.writes.Queue(`INSERT INTO transactions VALUES ($1, $2, $3, $4, coalesce($5::text[], '{}'), $6)`,
		s.ID+record.ID, s.ID, record.Digest, record.Reply, s.Changes.Verdicts, s.Now)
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
	rows, _ := tx.conn.Query(ctx, selectTransaction, tx.State.ID+id) // the rows report the error
	record, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[table.Transaction])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return record, explain("reading a transaction", err)
}
