package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/format/parquet"
	parquetread "github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// A restored database may have unwritten rows that were written after the backup, so that their rows objects are gone. That write
// has left its transaction object and its files, from which this makes the rows objects again.

// withoutRowsObject returns a table's unwritten versions whose rows object is gone, in order.
func withoutRowsObject(ctx context.Context, stores Stores, t *table.Table) (missing []txlog.Entry, err error) {
	for after := t.WrittenThrough(); after < t.Version; {
		entries, err := stores.DB.Log(ctx, t.ID, after, t.Version, table.MaxItems)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			after = entry.Version
			if entry.Outcomes.Rows.Count == 0 {
				continue
			}
			_, err := stores.Bucket.Stat(ctx, entry.Outcomes.Rows.Object)
			if errors.Is(err, fs.ErrNotExist) {
				missing = append(missing, entry)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return missing, nil
}

// recoverRows returns the number of rows that it has brought back.
func recoverRows(ctx context.Context, stores Stores, t *table.Table) (rows int64, err error) {
	missing, err := withoutRowsObject(ctx, stores, t)
	if err != nil || len(missing) == 0 {
		return 0, err
	}
	// Older writes may be from before an earlier restore, when these versions had other rows.
	_, oldest := objectkey.NewTransaction(t.ID, objectkey.ReadMark{At: missing[0].CommittedAt.Add(-clockSlack)})
	for object, err := range stores.Bucket.List(ctx, objectkey.Transactions(t.ID), oldest) {
		if err != nil {
			return rows, err
		}
		found, err := rowsOfWrite(ctx, stores, t, object.Key, missing)
		if err != nil {
			return rows, err
		}
		for len(missing) > 0 && found[missing[0].Version].count == missing[0].Outcomes.Rows.Count {
			if err := storeRows(ctx, stores, t, missing[0], found[missing[0].Version]); err != nil {
				return rows, err
			}
			rows += missing[0].Outcomes.Rows.Count
			missing = missing[1:]
		}
		if len(missing) == 0 {
			return rows, nil
		}
	}
	return rows, fmt.Errorf("the rows of version %d are neither in %s nor in a file; bring that object back from a versioned bucket",
		missing[0].Version, missing[0].Outcomes.Rows.Object)
}

// versionRows has the rows of a version's commits, by position.
type versionRows struct {
	count   int64
	commits map[int]batch.CommitRows
}

// rowsOfWrite reads the missing versions from the files of a write. It finds none in any other transaction object, nor in a write
// that failed before it had stored all its files.
func rowsOfWrite(ctx context.Context, stores Stores, t *table.Table, key string, missing []txlog.Entry) (map[int64]versionRows, error) {
	first, last := missing[0].Version, missing[len(missing)-1].Version
	object, err := stores.Bucket.Get(ctx, key, batch.MaxObjectBytes)
	if err != nil {
		return nil, err
	}
	commits, err := batch.Decode(object)
	if err != nil || t.Keyed() || len(commits) != 1 || commits[0].Write == nil || commits[0].Write.First > first || commits[0].Write.Last < first {
		return nil, nil //nolint:nilerr // clients can store anything in this folder
	}
	found := map[int64]versionRows{}
	for _, file := range commits[0].Add {
		open := func(ctx context.Context) (parquet.Source, error) {
			return stores.Objects.Reader(ctx, t.Location.Join(file.Path)), nil
		}
		runs, err := parquetread.Runs(ctx, parquet.Input{Name: file.Path, Size: file.Size, Open: open}, t.Schema, file.Lineage,
			func(commit datafile.CommitRef) bool { return commit.Version >= first && commit.Version <= last })
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			rows := found[run.Commit.Version]
			if rows.commits == nil {
				rows.commits = map[int]batch.CommitRows{}
			}
			rows.count += run.Count
			rows.commits[run.Commit.Position] = batch.CommitRows{
				Position: run.Commit.Position, SchemaID: t.Schemas.CurrentID, SpecID: t.SpecOf(file.Partition.Values()),
				Runs: rows.commits[run.Commit.Position].Runs.Append(run.Count, run.Rows),
			}
			found[run.Commit.Version] = rows
		}
	}
	return found, nil
}

// storeRows gives a version a new rows object, since the old one may have been shared with other tables.
func storeRows(ctx context.Context, stores Stores, t *table.Table, entry txlog.Entry, rows versionRows) error {
	var commits []batch.CommitRows
	for _, position := range slices.Sorted(maps.Keys(rows.commits)) {
		commits = append(commits, rows.commits[position])
	}
	_, transaction := objectkey.NewTransaction(t.ID, t.MarkRead(entry.CommittedAt))
	stored := &entry.Outcomes.Rows
	stored.Object, stored.Shared = objectkey.RowsBeside(transaction), nil
	if err := stores.Bucket.Put(ctx, stored.Object, batch.RowsObject(commits)); err != nil {
		return err
	}
	return stores.DB.MoveRows(ctx, t.ID, entry)
}
