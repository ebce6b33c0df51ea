package deletes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/keyindex"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// identity says by which top-level columns rows are found.
type identity struct {
	ids        []int
	sequenceID int
	// digests has the values stand in an index as their SHA-256, which keeps that of whole rows small.
	digests bool
}

func keyOf(t *table.Table) identity {
	ids, sequenceID := t.KeyIDs()
	return identity{ids: ids, sequenceID: sequenceID}
}

// wholeRow finds a row by all its values. Rows that have the same can stand for each other.
func wholeRow(t *table.Table) identity {
	whole := identity{digests: true}
	for _, column := range t.Schema {
		whole.ids = append(whole.ids, column.ID)
	}
	return whole
}

func (by identity) columns(t *table.Table) schema.Schema {
	return slices.DeleteFunc(slices.Clone(t.Schema), func(c schema.Field) bool { return !slices.Contains(by.ids, c.ID) && c.ID != by.sequenceID })
}

// name changes with whatever changes an index.
func (by identity) name(t *table.Table) string {
	name := fmt.Sprint(by)
	for field := range by.columns(t).All() {
		name += fmt.Sprint(" ", field.ID)
		if !field.Type.Nested() && field.Type.Kind != schema.Integer {
			name += field.Type.Name()
		}
	}
	return name
}

// indexed is a file with one of its indexes.
type indexed struct {
	*datafile.Live
	*keyindex.Index
}

// index returns the files' indexes, and builds those that the cache lacks.
func (r *resolver) index(ctx context.Context, files []*datafile.Live, by identity) ([]indexed, error) {
	columns := by.name(r.table)
	nameOf := func(f *datafile.Live) indexName { return indexName{f.Path, f.ETag, columns, f.Size, f.Rows} }
	builds, building := errgroup.WithContext(ctx)
	builds.SetLimit(2 * runtime.GOMAXPROCS(0))
	all := make([]indexed, len(files))
	for i, file := range files {
		all[i] = indexed{file, r.cache.indexes[nameOf(file)].value}
		if all[i].Index == nil {
			builds.Go(func() (err error) {
				all[i].Index, err = keyindex.Build(func(add func(key, sequence []byte) error) error { return r.scanKeys(building, &file.File, by, add) })
				return err
			})
		}
	}
	err := builds.Wait()
	now := time.Now()
	for _, file := range all {
		if file.Index == nil {
			continue
		}
		if r.cache.indexes[nameOf(file.Live)].value == nil {
			r.cache.indexBytes.Add(float64(file.Bytes()))
		}
		r.cache.indexes[nameOf(file.Live)] = used[*keyindex.Index]{file.Index, now}
	}
	return all, err
}

func (r *resolver) scanKeys(ctx context.Context, file *datafile.File, by identity, add func(key, sequence []byte) error) error {
	columns := by.columns(r.table)
	keys := packed.NewKey(columns, by.ids, by.sequenceID)
	var rows int64
	err := r.scan(ctx, file, columns, nil, func(row []byte) error {
		rows++
		key, sequence := keys.Of(row)
		if by.digests {
			digest := sha256.Sum256(key)
			key = digest[:]
		}
		return add(key, sequence)
	})
	if err == nil && rows != file.Rows {
		err = r.blame(parquet.BadInputError{Name: file.Path, Err: fmt.Errorf("it has %d rows, not %d", rows, file.Rows)})
	}
	return err
}

// scan reads some columns of a file, but for the rows to skip.
func (r *resolver) scan(ctx context.Context, file *datafile.File, columns schema.Schema, skip *roaring64.Bitmap, emit func(row []byte) error) error {
	in := parquet.Input{Name: file.Path, Size: file.Size, HasDropped: true, Skip: skip, Open: func(ctx context.Context) (parquet.Source, error) {
		return r.Objects.Reader(ctx, r.table.Location.Join(file.Path)), nil
	}}
	if file.Traits&datafile.HasIDs != 0 {
		in.Columns = columns
	}
	var constants datafile.Partition
	if file.Partition != "" {
		constants = r.table.ColumnValues(file.Partition.Values())
		maps.DeleteFunc(constants, func(name string, _ *string) bool { return !columns.Has(name) })
	}
	return r.blame(read.Rows(ctx, in, columns, constants, emit))
}

// LiveRows gives emit the rows of a file that are not deleted, packed for the table's schema.
func (s *Service) LiveRows(ctx context.Context, t *table.Table, file *datafile.File, emit func(row []byte) error) error {
	deleted, err := vector.Read(ctx, s.Objects, t, file.Vector)
	if err != nil {
		return err
	}
	return newResolver(s, nil, t, &txlog.Commit{}).scan(ctx, file, t.Schema, deleted, emit)
}

// blame makes a file that cannot be read the commit's fault if it is the commit's own.
func (r *resolver) blame(err error) error {
	for _, bad := range parquet.BadInputs(err) {
		isAdded := slices.ContainsFunc(r.commit.Add, func(f datafile.File) bool { return f.Path == bad.Name })
		if isAdded && r.commit.Write == nil || slices.ContainsFunc(r.commit.DeleteFiles, func(f datafile.DeleteFile) bool { return f.Path == bad.Name }) {
			return rejection{fault.Errorf(fault.InvalidFile, "%q cannot be read: %.1000v", bad.Name, bad.Err)}
		}
	}
	return err
}

// place is where a row lies.
type place struct {
	file *datafile.Live
	keyindex.Row
}

// eachLive visits the rows that have any of the keys and are not deleted, with their keys' places in the list. It takes a file
// at a time, so that its index stays in the processor's cache.
func (r *resolver) eachLive(files []indexed, keys []keyindex.Key, visit func(key int, at place)) {
	for _, file := range files {
		file.FindEach(keys, func(key int, row keyindex.Row) {
			if !r.deleted(file.Path).Contains(row.Position) {
				visit(key, place{file.Live, row})
			}
		})
	}
}

// indexAll is index for the whole table.
func (r *resolver) indexAll(ctx context.Context, by identity) ([]indexed, error) {
	files, err := r.loadAll(ctx)
	if err != nil {
		return nil, err
	}
	return r.index(ctx, files, by)
}

func hashed(keys []string) []keyindex.Key {
	all := make([]keyindex.Key, len(keys))
	for i, key := range keys {
		all[i] = keyindex.NewKey([]byte(key))
	}
	return all
}
