package postgres

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/table"
)

const selectVerdicts = `SELECT key, digest, version, code, detail FROM verdicts WHERE key = ANY($1)`

// Transaction is the record of one run of the commit operation.
type Transaction struct {
	// Digest identifies the request. Reply is its answer, if it came over HTTP and so may be repeated.
	Digest string
	Reply  []byte
}

// Verdicts returns the verdicts that exist on the given ids.
func (db *DB) Verdicts(ctx context.Context, tableID string, ids []string) (map[string]table.Verdict, error) {
	verdicts := map[string]table.Verdict{}
	var batch pgx.Batch
	each(&batch, selectVerdicts, keys(tableID, ids), func(row pgx.CollectableRow) error { return scanVerdict(row, verdicts) })
	return verdicts, explain(db.pool.SendBatch(ctx, &batch).Close())
}

func scanVerdict(row pgx.Row, into map[string]table.Verdict) error {
	var key, code, detail string
	var digest []byte
	var verdict table.Verdict
	if err := row.Scan(&key, &digest, &verdict.Version, &code, &detail); err != nil {
		return err
	}
	verdict.Digest = hex.EncodeToString(digest)
	if code != "" {
		verdict.Rejection = &table.Error{Code: table.Code(code), Detail: detail}
	}
	into[unkey(key)] = verdict
	return nil
}

func (tx *Tx) saveVerdicts() {
	ids := tx.Changes.Verdicts
	if len(ids) == 0 {
		return
	}
	digests, versions := make([][]byte, len(ids)), make([]int64, len(ids))
	codes, details := make([]string, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		verdict := tx.Verdicts[id]
		digests[i], _ = hex.DecodeString(verdict.Digest) // made by table.Digest
		versions[i] = verdict.Version
		if verdict.Rejection != nil {
			codes[i], details[i] = string(verdict.Rejection.Code), verdict.Rejection.Detail
		}
	}
	tx.writes.Queue(`
		INSERT INTO verdicts
		SELECT $1 || unnest($2::text[]), unnest($3::bytea[]), unnest($4::bigint[]), unnest($5::text[]), unnest($6::text[])`,
		tx.ID, ids, digests, versions, codes, details)
}

// RecordTransaction must follow the last verdict of a change, because the verdicts expire with this record.
func (tx *Tx) RecordTransaction(id string, record Transaction) {
	tx.writes.Queue(`INSERT INTO transactions VALUES ($1, $2, $3, $4, coalesce($5::text[], '{}'), $6)`,
		tx.ID+id, tx.ID, record.Digest, record.Reply, tx.Changes.Verdicts, tx.Now)
}

// Transaction returns the record under an id, or nil.
func (db *DB) Transaction(ctx context.Context, tableID, id string) (*Transaction, error) {
	return transaction(ctx, db.pool, tableID+id)
}

// Transaction returns the record under an id, or nil.
func (tx *Tx) Transaction(ctx context.Context, id string) (*Transaction, error) {
	return transaction(ctx, tx.conn, tx.ID+id)
}

func transaction(ctx context.Context, q querier, key string) (*Transaction, error) {
	rows, _ := q.Query(ctx, `SELECT digest, reply FROM transactions WHERE key = $1`, key) // the rows report the error
	record, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[Transaction])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return record, explain(err)
}
