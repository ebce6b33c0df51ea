// Package fakestore stands in for the three stores, in memory, so that the commit path and the publishers can be tested under
// testing/synctest and the race detector.
//
// The rules are the real ones: only loading and saving are faked. What SQL and Lua do is tested on the real stores.
package fakestore

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/support/metrics"
)

// Replica is the commit operation on fake stores, with all that it works with.
type Replica struct {
	*transact.Operation
	DB      *DB
	Objects *Objects
	Queues  *Queues
	Cache   *tablecache.Cache
	Finder  *verdicts.Finder
	Health  *health.Reporter
	Log     *slog.Logger
	t       testing.TB
}

// NewReplica wires one.
func NewReplica(t testing.TB) *Replica {
	r := &Replica{DB: newDB(), Objects: &Objects{data: map[objectkey.Location][]byte{}}, Queues: &Queues{byTable: map[string]*queue{}}, t: t}
	r.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	clock, instruments := &pgclock.Clock{}, metrics.New()
	clock.Set(time.Now())
	r.Cache = tablecache.New(r.DB, clock)
	r.DB.saved = r.Cache.Put
	r.Finder = &verdicts.Finder{DB: r.DB, Queue: r.Queues}
	r.Operation = &transact.Operation{
		DB: r.DB, Gate: r.DB, Bucket: Bucket{r.Objects}, Checker: trusting{}, Clock: clock, Metrics: instruments,
		Waiters: verdicts.NewWaiters(r.Finder, r.Log),
		Plan:    func(context.Context, transact.Tx) error { return nil },
	}
	r.Health = health.NewReporter(r.Cache, r.DB, instruments, r.Log)
	r.Cache.OnUpdate(r.Waiters.TableUpdated)
	return r
}

type trusting struct{}

func (trusting) Check(_ context.Context, _ *table.Table, commits []*txlog.Commit) []error {
	return make([]error, len(commits))
}

// Create makes a table with settings given as JSON.
func (r *Replica) Create(name, settings string) *table.Table {
	r.t.Helper()
	definition, err := table.Define(strictjson.Patch[table.Definition]([]byte(settings)))
	if err != nil {
		r.t.Fatal(err)
	}
	t := table.New(name, objectkey.DefaultLocation(bucketName, name), definition.Settings)
	t.Revision = 1
	r.DB.create(t)
	return t
}

// Adding is a commit that adds one file, whose path is the commit's id.
func Adding(id string) txlog.Commit {
	return txlog.NewCommit(id, txlog.Change{Add: []datafile.File{{Path: id, Size: 1000, Rows: 10}}})
}

// RowTable has the settings of a table that takes Sending's rows. The zstd encoder is shared, and so cannot be used in bubbles.
const RowTable = `{"partitionBy": ["k"], "compaction": {"codec": "snappy"}, "schema": [{"name": "k", "type": "long"}, {"name": "n", "type": "long"}]}`

// Sending is a commit of one row for each of some partitions.
func Sending(id string, partitions ...int64) txlog.Commit {
	count := int64(len(partitions))
	rows := txlog.Rows{Count: count, Files: count, Chunks: 2 * count}
	for _, k := range partitions {
		rows.Runs = rows.Runs.Append(1, append(packed.AppendInteger(packed.AppendMember(nil, 0), k), packed.End))
	}
	return txlog.RowsCommit(id, ident.Digest([]byte(id)), txlog.Change{}, rows)
}
