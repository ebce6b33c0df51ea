package transact

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/rules/tablestate"
)

// concurrentPuts bounds the files of rows that a replica stores at once, so that they leave the store room for commits.
const concurrentPuts = 16

// maxTurn is how long a file counts among those.
const maxTurn = 250 * time.Millisecond

// Objects is what the file writer asks of the tables' locations.
type Objects interface {
	Put(ctx context.Context, at objectkey.Location, data []byte) error
}

// FileWriter turns packed rows into files. It always stores a transaction object that names the files before them, so that
// clean-up finds those that are never committed.
type FileWriter struct {
	operation *Operation
	objects   Objects
	health    *health.Reporter
	// Each call has only a few files waiting for these, so that tables take turns.
	encoders, puts *semaphore.Weighted
}

// NewFileWriter makes a replica's.
func NewFileWriter(operation *Operation, objects Objects, health *health.Reporter) *FileWriter {
	return &FileWriter{
		operation: operation, objects: objects, health: health,
		encoders: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0))), puts: semaphore.NewWeighted(concurrentPuts),
	}
}

// RowFile is rows on their way into one file.
type RowFile struct {
	Partition datafile.Partition
	Parts     [][]byte
	Lineage   datafile.Lineage
	// Under is the table as the rows are packed for it, if that has an earlier shape.
	Under *table.Table
	data  []byte
}

// pieces holds a file in memory. A buffer that doubles would take up to three times its size.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

// Store writes files for a commit to add. The same rows under the same key get the same paths, and no other bytes ever do.
// Without a key, every path is new.
func (w *FileWriter) Store(ctx context.Context, t *table.Table, key string, files []*RowFile) ([]datafile.File, error) {
	adds, err := w.encode(ctx, t, files, key)
	if err != nil {
		return nil, err
	}
	var record txlog.Change
	for _, file := range adds {
		record.Add = append(record.Add, datafile.File{Path: file.Path})
	}
	// This object is never committed.
	if _, err := w.writeObject(ctx, t, txlog.NewCommit("files", record)); err != nil {
		return nil, err
	}
	return adds, w.put(ctx, t, files, adds)
}

// Commit writes files, and commits them as the rows of a range of versions. then adds to that change. If another replica has
// written those rows first, done is false.
func (w *FileWriter) Commit(ctx context.Context, t *table.Table, write txlog.Write, files []*RowFile, then func(*tablestate.State)) (done bool, err error) {
	adds, err := w.encode(ctx, t, files, "")
	if err != nil {
		return false, err
	}
	commit := txlog.WriteCommit(write, adds)
	written, err := w.writeObject(ctx, t, commit)
	if err != nil {
		return false, err
	}
	if err := w.put(ctx, t, files, adds); err != nil {
		return false, err
	}
	done, err = w.commit(ctx, t, written, true, then)
	if err == nil {
		return done, nil
	}
	// The files are worth a second try. Planning may be what has failed, or a fence may have passed the object meanwhile.
	if written, err = w.writeObject(ctx, t, commit); err != nil {
		return false, err
	}
	return w.commit(ctx, t, written, false, then)
}

func (w *FileWriter) commit(ctx context.Context, t *table.Table, written Written, plan bool, then func(*tablestate.State)) (done bool, err error) {
	err = change(ctx, w.operation.Gate, t.ID, written, func(tx Tx) error {
		receipts, err := Judge(tx.State(), written)
		if err != nil {
			return err
		}
		rejection := receipts[0].Error
		if rejection != nil && rejection.Code != fault.StaleBase {
			return rejection
		}
		done = rejection == nil
		if tx.State().Changes.Entry == nil {
			return nil
		}
		then(tx.State())
		if !plan {
			return nil
		}
		return w.operation.Plan(ctx, tx)
	})
	return done, err
}

func (w *FileWriter) writeObject(ctx context.Context, t *table.Table, commit txlog.Commit) (written Written, err error) {
	err = withPatience(ctx, func(failures int) (err error) {
		written, err = w.operation.Write(ctx, t.ID, t.MarkRead(w.operation.Clock.Now()), []txlog.Commit{commit}, failures)
		return err
	})
	return written, err
}

// withPatience gives a PUT that has timed out a second, longer try, which costs less than making all files again.
func withPatience(ctx context.Context, put func(failures int) error) error {
	start := time.Now()
	err := put(0)
	if err == nil || ctx.Err() != nil || time.Since(start) < putTimeout(0, 0) {
		return err
	}
	return put(patientTry)
}

// encode describes the files, and leaves each with its bytes in place of its rows.
func (w *FileWriter) encode(ctx context.Context, t *table.Table, files []*RowFile, key string) ([]datafile.File, error) {
	adds := make([]datafile.File, len(files))
	stored, writers := map[*table.Table]*table.Table{}, map[*table.Table]write.RowWriter{}
	for _, file := range files {
		if stored[file.Under] == nil {
			stored[file.Under] = cmp.Or(file.Under, t).Stored()
			writers[file.Under] = write.NewRowWriter(stored[file.Under].Schema, t.Compaction.Codec)
		}
	}
	err := eachInTurn(ctx, len(files), runtime.GOMAXPROCS(0), w.encoders, func(ctx context.Context, i int) error {
		var data pieces
		file, under := files[i], stored[files[i].Under]
		info, err := writers[file.Under].Write(ctx, &data, file.Parts)
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("writing rows as Parquet: %w", err))
		}
		file.Parts, file.data = nil, bytes.Join(data, nil)
		adds[i] = datafile.File{
			Path: t.Folder(file.Partition) + objectkey.RowFile(t.ID, uniqueName(key, file.data)), Size: info.Size, Rows: info.Rows,
			Partition: file.Partition.Key(), Traits: datafile.AllTraits, Lineage: file.Lineage,
			Stats: datafile.FitStats(info.StatsFor(t, under.Schema, under.ColumnValues(file.Partition))),
		}
		if info.Unbounded != "" {
			w.health.Unbounded(t, adds[i].Path, info.Unbounded)
		}
		return nil
	})
	return adds, err
}

func uniqueName(key string, data []byte) string {
	const nameDigits = 32
	if key == "" {
		return ident.FreshID()
	}
	return ident.Digest([]byte(key + " " + ident.Digest(data)))[:nameDigits]
}

func (w *FileWriter) put(ctx context.Context, t *table.Table, files []*RowFile, adds []datafile.File) error {
	return eachInTurn(ctx, len(files), concurrentPuts, w.puts, func(ctx context.Context, i int) error {
		data := files[i].data
		err := withPatience(ctx, func(failures int) error {
			ctx, cancel := context.WithTimeout(ctx, putTimeout(len(data), failures))
			defer cancel()
			return w.objects.Put(ctx, t.Location.Join(adds[i].Path), data)
		})
		if err != nil {
			return fmt.Errorf("writing a file of rows: %w", err)
		}
		files[i].data = nil
		w.operation.Metrics.RowFiles.Inc()
		w.operation.Metrics.RowFileBytes.Add(float64(len(data)))
		return nil
	})
}

// eachInTurn does count pieces of work, up to atOnce together, and each with a turn from the replica's.
func eachInTurn(ctx context.Context, count, atOnce int, turns *semaphore.Weighted, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error {
			if err := turns.Acquire(ctx, 1); err != nil {
				return err
			}
			// One table's location may hang, and must not keep the turns from the others.
			release := sync.OnceFunc(func() { turns.Release(1) })
			defer release()
			defer time.AfterFunc(maxTurn, release).Stop()
			return do(ctx, i)
		})
	}
	return group.Wait()
}
