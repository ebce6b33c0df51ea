package fakestore

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// DB is Postgres. A change loads all of its table.
type DB struct {
	// BeforeSave, if set, can fail a change before it is saved, and AfterSave its answer afterwards.
	BeforeSave, AfterSave func(*tablestate.State) error

	saved  func(*table.Table)
	mu     sync.Mutex
	tables map[string]*stored
}

type stored struct {
	*tablestate.State
	log          []txlog.Entry
	letters      []txlog.DeadLetter
	transactions map[string]*txlog.Transaction
	addedIn      map[string]int64
	publication  table.Publication
}

func newDB() *DB { return &DB{tables: map[string]*stored{}} }

func (db *DB) create(t *table.Table) {
	db.mu.Lock()
	db.tables[t.ID] = &stored{State: tablestate.New(t, time.Now()), transactions: map[string]*txlog.Transaction{}, addedIn: map[string]int64{}}
	db.mu.Unlock()
	db.saved(t)
}

// read returns a copy of a table's rows as they are now.
func (db *DB) read(tableID string) stored {
	db.mu.Lock()
	defer db.mu.Unlock()
	return *db.tables[tableID]
}

func cloneEach[K comparable, V any](rows map[K]*V) map[K]*V {
	clones := make(map[K]*V, len(rows))
	for key, row := range rows {
		clones[key] = new(*row)
	}
	return clones
}

type tx struct {
	db    *DB
	state *tablestate.State
	rows  stored
}

func (tx *tx) State() *tablestate.State { return tx.state }

func (tx *tx) Transaction(_ context.Context, id string) (*txlog.Transaction, error) {
	return tx.rows.transactions[id], nil
}

func (tx *tx) FreeFiles(context.Context, []*compaction.PartitionCounts, int64) (map[datafile.PartitionKey][]*datafile.Live, error) {
	return nil, errors.ErrUnsupported
}

func (tx *tx) Rehearse(context.Context) error { return call(tx.db.BeforeSave, tx.state) }

func call(hook func(*tablestate.State) error, state *tablestate.State) error {
	if hook == nil {
		return nil
	}
	return hook(state)
}

// Change runs again if another change has been saved meanwhile. It holds no lock, so that hooks may sleep.
func (db *DB) Change(ctx context.Context, tableID string, need tablestate.Need, decide func(transact.Tx) error) (*tablestate.State, error) {
	rows := db.read(tableID)
	state := tablestate.New(rows.Table, time.Now())
	state.Live, state.Jobs, state.Counts = cloneEach(rows.Live), cloneEach(rows.Jobs), cloneEach(rows.Counts)
	state.Removed, state.Verdicts, state.Offsets = maps.Clone(rows.Removed), maps.Clone(rows.Verdicts), maps.Clone(rows.Offsets)
	if err := decide(&tx{db, state, rows}); err != nil {
		return nil, err
	}
	if err := call(db.BeforeSave, state); err != nil {
		return nil, err
	}
	if !db.save(state) {
		return db.Change(ctx, tableID, need, decide)
	}
	db.saved(state.Table)
	return state, call(db.AfterSave, state)
}

func (db *DB) save(state *tablestate.State) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	rows := db.tables[state.ID]
	if rows.Revision != state.Revision {
		return false
	}
	state.Settle()
	state.Revision++
	rows.State = state
	rows.letters = append(rows.letters, state.Changes.DeadLetters...)
	if state.Changes.Entry != nil {
		rows.log = append(rows.log, *state.Changes.Entry)
	}
	rows.addedIn, rows.transactions = maps.Clone(rows.addedIn), maps.Clone(rows.transactions)
	for _, file := range state.Changes.Added {
		rows.addedIn[file.Path] = file.AddedVersion
	}
	if state.Changes.Transaction.Reply != nil {
		rows.transactions[state.Changes.Transaction.ID] = &state.Changes.Transaction
	}
	return true
}

// Decide implements the gate.
func (db *DB) Decide(ctx context.Context, tableID string, need tablestate.Need, decide func(*tablestate.State) error) (*tablestate.State, error) {
	return db.Change(ctx, tableID, need, func(tx transact.Tx) error { return decide(tx.State()) })
}

// ChangeTogether implements the gate, with a change for each table.
func (db *DB) ChangeTogether(ctx context.Context, members []*tablestate.GroupMember[transact.Tx], admit func(generation int64)) error {
	if admit != nil {
		admit(0)
	}
	for _, member := range members {
		saved, err := db.Change(ctx, member.Table.ID, member.Need, member.Decide)
		if err == nil {
			member.Saved = saved
		}
	}
	return nil
}
