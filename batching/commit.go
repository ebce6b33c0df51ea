package batching

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// commitTimeout leaves room for a commit that removes a very large partition.
const commitTimeout = 5 * time.Minute

// errRepeat ends a change that finds its transaction already recorded.
var errRepeat = errors.New("the transaction is a repeat")

// Result is the answer of the commit operation.
type Result struct {
	ID      string          `json:"id"`
	Version int64           `json:"version,omitzero"`
	Results []table.Receipt `json:"results"`
}

// transaction is a batch whose object has been written.
type transaction struct {
	entry   table.Entry
	commits []table.Commit
	// request is set for a transaction that came over HTTP.
	request *request
	// also, if set, adds to the change once the batch is judged. Its error undoes all.
	also func(*postgres.Tx, []table.Receipt) error
}

// CommitAlone runs the commit operation on one commit of any size, past the queue and the throttle. also is called
// with its receipt in the same Postgres transaction, which an error from it undoes.
func (s *Service) CommitAlone(ctx context.Context, t *table.Table, commit table.Commit, also func(*postgres.Tx, table.Receipt) error) error {
	commits := []table.Commit{commit}
	object, err := s.writeBatch(ctx, t, s.catalog.Clock(), commits, 0)
	if err != nil {
		return err
	}
	_, err = s.commit(ctx, t, transaction{entry: object.entry, commits: commits, also: func(tx *postgres.Tx, receipts []table.Receipt) error {
		return also(tx, receipts[0])
	}})
	return err
}

// written is a batch in its transaction object.
type written struct {
	entry table.Entry
	bytes int
	took  time.Duration
}

func (s *Service) writeBatch(ctx context.Context, t *table.Table, asOf time.Time, batch []table.Commit, failures int) (*written, error) {
	start, object := time.Now(), table.EncodeBatch(batch)
	entry, err := s.write(ctx, t, asOf, object, failures)
	return &written{entry, len(object), time.Since(start)}, err
}

// write stores a transaction object, and returns the log entry that would point to it. After a few failures in a row
// one try gets more time, so that a slow store is not taken for a dead one for ever.
func (s *Service) write(ctx context.Context, t *table.Table, asOf time.Time, object []byte, failures int) (table.Entry, error) {
	patience := 3*time.Second + time.Duration(len(object)>>20)*time.Second
	if failures%4 == 3 {
		patience *= 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id, key := t.NewObjectKey(asOf)
	return table.Entry{ID: id, Object: key, Digest: table.Digest(object)}, s.catalog.Objects.Put(ctx, s.catalog.Own(key), object)
}

// commit is the commit operation: in one Postgres transaction it judges a batch and appends it to the log.
func (s *Service) commit(ctx context.Context, t *table.Table, txn transaction) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	result := Result{ID: txn.entry.ID}
	_, err := s.catalog.Change(ctx, t.ID, table.NeedOf(txn.commits), func(tx *postgres.Tx) (err error) {
		if txn.request != nil {
			if record, err := tx.Transaction(ctx, txn.entry.ID); err != nil {
				return err
			} else if record != nil {
				return errRepeat
			}
		}
		if err := tx.CheckFence(txn.entry.Object); err != nil {
			return err
		}
		result.Results = tx.Judge(txn.entry, txn.commits)
		if tx.Changes.Entry != nil {
			result.Version = tx.Version
		}
		if txn.also != nil {
			if err := txn.also(tx, result.Results); err != nil {
				return err
			}
		}
		var record postgres.Transaction
		if txn.request != nil {
			result.Results, record.Digest = txn.request.inOrder(result.Results), txn.request.digest
			record.Reply, err = json.Marshal(result)
		}
		if txn.request != nil || len(tx.Changes.Verdicts) > 0 {
			tx.RecordTransaction(txn.entry.ID, record)
		}
		return err
	})
	return result, err
}
