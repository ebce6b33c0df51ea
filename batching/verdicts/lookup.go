package verdicts

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/batching/answer"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// lookupTimeout bounds the queries that only make an answer better than accepted.
const lookupTimeout = time.Second

// DB is what the finder asks of Postgres.
type DB interface {
	Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error)
}

// Queue is what the finder asks of Redis.
type Queue interface {
	Pending(ctx context.Context, tableID string, ids []string) ([]redis.Pending, error)
}

// Finder asks the stores what they have under commit ids.
type Finder struct {
	DB    DB
	Queue Queue
}

// Found is what the stores said.
type Found struct {
	// Known has an item for each id. It holds nothing of a store that failed.
	Known           []answer.Known
	QueueErr, DBErr error
}

// Err is set unless both stores have answered.
func (f Found) Err() error { return cmp.Or(f.QueueErr, f.DBErr) }

// Find asks both stores.
func (f *Finder) Find(ctx context.Context, tableID string, ids []string) Found {
	// In this order, a commit that is flushed between the two reads is found by the second.
	pending, err := f.Queue.Pending(ctx, tableID, ids)
	found := f.findVerdicts(ctx, tableID, ids)
	found.QueueErr = err
	for i, queued := range pending {
		found.Known[i].QueuedDigest = queued.Digest
		found.Known[i].Conditional = queued.Conditional
		found.Known[i].Repeated = queued.Repeated
	}
	return found
}

func (f *Finder) findVerdicts(ctx context.Context, tableID string, ids []string) Found {
	judged, err := f.Verdicts(ctx, tableID, ids)
	found := Found{Known: make([]answer.Known, len(ids)), DBErr: err}
	for i, id := range ids {
		verdict, has := judged[id]
		if has {
			found.Known[i].Verdict = &verdict
		}
	}
	return found
}

// Verdicts asks Postgres alone, and fails unless it answers quickly.
func (f *Finder) Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	judged, err := f.DB.Verdicts(ctx, tableID, ids)
	if err != nil {
		return nil, err
	}
	return judged, nil
}

// Complete adds to a request what the stores know of its open commits. If Redis has just failed the request, it is not
// waited for a second time.
func (f *Finder) Complete(ctx context.Context, tableID string, request *answer.Request, redisIsDown bool) {
	var open []*answer.Commit
	var ids []string
	for i := range request.Commits {
		commit := &request.Commits[i]
		if commit.Open() {
			open = append(open, commit)
			ids = append(ids, commit.ID)
		}
	}
	if len(open) == 0 {
		return
	}
	var found Found
	if redisIsDown {
		found = f.findVerdicts(ctx, tableID, ids)
		found.QueueErr = fault.Outage("Redis", nil)
	} else {
		found = f.Find(ctx, tableID, ids)
	}
	for i, commit := range open {
		commit.Known = found.Known[i]
	}
	request.LookupErr = found.Err()
}
