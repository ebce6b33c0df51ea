package transact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
)

// This file turns rows into files. An object that names the files is always stored before them, so that clean-up finds
// those that are never committed.

const concurrentPuts = 16

// errForeseen ends a change that was made only to see its verdicts.
var errForeseen = errors.New("the batch was only judged ahead")

// rowFile is rows on their way into one file.
type rowFile struct {
	datafile.File
	parts [][]byte
	// owner is the position of the commit that adds it.
	owner int
	data  []byte
}

// pieces holds a file in memory. A buffer that doubles would take up to three times its size.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

// HasRows reports whether any of the commits has rows that have yet to become files.
func HasRows(commits []txlog.Commit) bool {
	return slices.ContainsFunc(commits, func(c txlog.Commit) bool { return len(c.RowParts()) > 0 })
}

// writeRows is Write for a batch with rows. Commits share files, so it judges them ahead, and leaves out the rows of
// those that will not apply. The commit operation refuses the batch if it then finds otherwise.
func (o *Operation) writeRows(ctx context.Context, tableID string, read objectkey.ReadMark, commits []txlog.Commit, failures int) (Written, error) {
	t, applies, err := o.foresee(ctx, tableID, commits)
	if err != nil {
		return Written{}, err
	}
	files := shareFiles(commits, applies)
	if err := o.encode(ctx, t, files, func([]byte) string { return ident.FreshID() }); err != nil {
		return Written{}, err
	}
	adds := map[int][]datafile.File{}
	for _, file := range files {
		adds[file.owner] = append(adds[file.owner], file.File)
	}
	filed := slices.Clone(commits)
	for i, commit := range commits {
		if len(commit.RowParts()) == 0 {
			continue
		}
		rows := txlog.Rows{Count: commit.Rows.Count, Fate: txlog.LeftOut}
		if applies[i] {
			rows.Fate = txlog.Written
		}
		filed[i] = commit.WithFiles(adds[i], rows)
	}
	written, err := o.writeObject(ctx, tableID, read, filed, failures)
	if err != nil {
		return Written{}, err
	}
	return written, o.putFiles(ctx, t, files, failures)
}

// foresee is a dry run: it tells which commits would apply now. The table that it returns has every column that any of them can have.
func (o *Operation) foresee(ctx context.Context, tableID string, commits []txlog.Commit) (t *table.Table, applies []bool, err error) {
	err = change(ctx, o.Gate, tableID, Written{Commits: commits}, func(tx Tx) error {
		judge.Batch(tx.State(), txlog.Entry{}, commits)
		t = tx.State().Table
		applies = judge.Applied(tx.State(), len(commits))
		return errForeseen
	})
	if !errors.Is(err, errForeseen) {
		return nil, nil, fmt.Errorf("judging rows ahead: %w", err)
	}
	return t, applies, nil
}

// shareFiles gathers the rows of the commits that apply, by partition. Each token's stay apart, so that they can be reverted.
func shareFiles(commits []txlog.Commit, applies []bool) (files []*rowFile) {
	type share struct {
		by        string
		partition datafile.PartitionKey
	}
	open := map[share]*rowFile{}
	for i := range commits {
		if !applies[i] {
			continue
		}
		if len(commits[i].RemovePartitions) > 0 {
			clear(open) // it takes away the files so far, and must not take later rows with them
		}
		for _, part := range commits[i].RowParts() {
			key := share{commits[i].By, part.Partition.Key()}
			if open[key] == nil {
				open[key] = &rowFile{File: datafile.File{Partition: part.Partition.Key()}, owner: i}
				files = append(files, open[key])
			}
			open[key].parts = append(open[key].parts, part.Data)
		}
	}
	return files
}

// encode fills in the files. unique gives the part of a name that tells it from all others.
func (o *Operation) encode(ctx context.Context, t *table.Table, files []*rowFile, unique func(data []byte) string) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	writer := write.NewRowWriter(t.Schema, t.Compaction.Codec)
	for _, file := range files {
		group.Go(func() error {
			var data pieces
			info, err := writer.Write(ctx, &data, file.parts)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				return errors.Join(fault.ErrPoison, fmt.Errorf("writing rows as Parquet: %w", err))
			}
			file.data = bytes.Join(data, nil)
			file.Path = t.Folder(file.Partition.Values()) + objectkey.RowFile(t.ID, unique(file.data))
			file.Size = info.Size
			file.Rows = info.Rows
			file.Stats = datafile.FitStats(info.StatsIn(t.Schema, t.PartitionColumns()))
			if info.Unbounded != "" {
				o.Health.Unbounded(t, file.Path, info.Unbounded)
			}
			return nil
		})
	}
	return group.Wait()
}

func (o *Operation) putFiles(ctx context.Context, t *table.Table, files []*rowFile, failures int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPuts)
	for _, file := range files {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, putTimeout(len(file.data), failures))
			defer cancel()
			if err := o.Objects.Put(ctx, t.Location.Join(file.Path), file.data); err != nil {
				return fmt.Errorf("writing a file of rows: %w", err)
			}
			o.Metrics.RowFiles.Inc()
			o.Metrics.RowFileBytes.Add(float64(len(file.data)))
			return nil
		})
	}
	return group.Wait()
}

// WriteFiles stores one request's rows as files of their own, for a commit to add. The same rows under the same key get
// the same paths, and no other bytes ever do.
func (o *Operation) WriteFiles(ctx context.Context, t *table.Table, key string, parts []txlog.RowPart) ([]datafile.File, error) {
	const nameDigits = 32
	files := shareFiles([]txlog.Commit{{Rows: &txlog.Rows{Parts: parts}}}, []bool{true})
	name := func(data []byte) string { return ident.Digest([]byte(key + " " + ident.Digest(data)))[:nameDigits] }
	if err := o.encode(ctx, t, files, name); err != nil {
		return nil, err
	}
	var record txlog.Change
	adds := make([]datafile.File, len(files))
	for i, file := range files {
		adds[i] = file.File
		record.Add = append(record.Add, datafile.File{Path: file.Path})
	}
	// This object is never committed.
	if _, err := o.writeObject(ctx, t.ID, t.MarkRead(o.Clock.Now()), []txlog.Commit{txlog.NewCommit(key, record)}, 0); err != nil {
		return nil, err
	}
	return adds, o.putFiles(ctx, t, files, patientTry)
}
