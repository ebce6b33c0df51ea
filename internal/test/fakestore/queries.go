package fakestore

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// Table returns a table as it is now.
func (db *DB) Table(tableID string) *table.Table { return db.read(tableID).Table }

// Paths lists a table's live files in order.
func (db *DB) Paths(tableID string) []string { return slices.Sorted(maps.Keys(db.read(tableID).Live)) }

// DeadLetters lists a table's, oldest first.
func (db *DB) DeadLetters(tableID string) []txlog.DeadLetter { return db.read(tableID).letters }

// The rest are the queries of postgres.DB.

func (db *DB) Verdicts(_ context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error) {
	verdicts := maps.Clone(db.read(tableID).Verdicts)
	maps.DeleteFunc(verdicts, func(id string, _ txlog.Verdict) bool { return !slices.Contains(ids, id) })
	return verdicts, nil
}

func (db *DB) Transaction(_ context.Context, tableID, id string) (*txlog.Transaction, error) {
	return db.read(tableID).transactions[id], nil
}

func (db *DB) TableByName(context.Context, string) (*table.Table, error) {
	return nil, errors.ErrUnsupported
}

func (db *DB) TablesByID(_ context.Context, ids []string) (tables []*table.Table, err error) {
	for _, id := range ids {
		tables = append(tables, db.Table(id))
	}
	return tables, nil
}

func (db *DB) Revisions(context.Context, int64) (map[string]int64, time.Time, error) {
	return nil, time.Now(), nil
}

func (db *DB) Log(_ context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error) {
	return db.read(tableID).log[after:min(through, after+int64(limit))], nil
}

func (db *DB) NeededRows(_ context.Context, keys []string) (needed []string, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, rows := range db.tables {
		for _, entry := range rows.log[rows.WrittenThrough():] {
			if slices.Contains(keys, entry.Outcomes.Rows.Object) {
				needed = append(needed, entry.Outcomes.Rows.Object)
			}
		}
	}
	return needed, nil
}

func (db *DB) LogPart(context.Context, string, int64, int, int) (txlog.Part, error) {
	return txlog.Part{}, errors.ErrUnsupported
}

// AllFiles knows only the newest version.
func (db *DB) AllFiles(_ context.Context, tableID string, _ int64, _, _ string, _ int) iter.Seq2[*datafile.Live, error] {
	return func(yield func(*datafile.Live, error) bool) {
		live := db.read(tableID).Live
		for _, path := range slices.Sorted(maps.Keys(live)) {
			if !yield(live[path], nil) {
				return
			}
		}
	}
}

func (db *DB) AddedVersions(_ context.Context, tableID string, _ []string) (map[string]int64, error) {
	return db.read(tableID).addedIn, nil
}

// Publication keeps one for each table, whatever its name.
func (db *DB) Publication(_ context.Context, tableID, _ string) (table.Publication, error) {
	rows := db.read(tableID)
	rows.publication.Table, rows.publication.Now = rows.Table, time.Now()
	return rows.publication, nil
}

func (db *DB) LeasePublication(_ context.Context, h table.PublicationLease, state []byte) (bool, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	row := &db.tables[h.TableID].publication
	granted := row.Revision == h.Revision
	if granted && state != nil {
		row.Revision++
		row.State = state
	}
	return granted, nil
}

func (db *DB) DuePublications(context.Context, string) ([]string, error) { return nil, nil }
