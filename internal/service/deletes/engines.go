package deletes

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/format/keyindex"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// These bound what one commit's delete files may make a replica hold.
const maxDeletedValuesBytes, valueOverheadBytes = 128 << 20, 100

var errDeletedSince = rejection{fault.Errorf(fault.StaleBase, "another writer has deleted or replaced a row that this commit deletes: load the table and try again")}

// engineDeletes is what a commit's delete files say. They are read once.
type engineDeletes struct {
	commit *txlog.Commit
	isRead bool
	// positions goes by the data files' paths.
	positions map[string]*roaring64.Bitmap
	values    []deletedValues
}

// deletedValues is one file of equality deletes.
type deletedValues struct {
	by        identity
	partition datafile.PartitionKey
	keys      []keyindex.Key
}

func (e *engineDeletes) apply(ctx context.Context, r *resolver) error {
	if !e.isRead {
		if err := e.read(ctx, r); err != nil {
			return err
		}
		e.isRead = true
	}
	err := r.deletePositions(ctx, e.positions)
	if err != nil || len(e.values) == 0 {
		return err
	}
	// Equality deletes leave the commit's own files alone.
	live, err := r.loadAll(ctx)
	for i := 0; i < len(e.values) && err == nil; i++ {
		err = r.deleteValues(ctx, live, e.values[i])
	}
	return err
}

func (e *engineDeletes) read(ctx context.Context, r *resolver) (err error) {
	e.positions, e.values = map[string]*roaring64.Bitmap{}, nil
	room := maxDeletedValuesBytes
	for _, file := range e.commit.DeleteFiles {
		file.Traits = datafile.HasIDs
		if file.EqualityIDs == nil {
			err = e.readPositions(ctx, r, &file.File)
		} else {
			err = e.readValues(ctx, r, file, &room)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *engineDeletes) readPositions(ctx context.Context, r *resolver, file *datafile.File) error {
	return r.readPositions(ctx, file, func(url string) (*roaring64.Bitmap, error) {
		path, err := iceberg.PathOf(r.table, url)
		if err != nil || len(e.positions) == table.MaxItems {
			return nil, rejection{fault.Invalidf("%q deletes rows of %.300q, which is none of the table's files, or of more than %d", file.Path, url, table.MaxItems)}
		}
		e.positions[path] = cmp.Or(e.positions[path], roaring64.New())
		return e.positions[path], nil
	})
}

// readPositions adds a file's position deletes to the bitmaps of their data files. It passes over those for which of gives nil.
func (r *resolver) readPositions(ctx context.Context, file *datafile.File, of func(url string) (*roaring64.Bitmap, error)) error {
	var lastURL *string
	var last *roaring64.Bitmap
	return r.scan(ctx, file, iceberg.PositionColumns, nil, func(row []byte) (err error) {
		url, position := iceberg.PositionIn(row)
		if lastURL == nil || string(url) != *lastURL {
			lastURL = new(string(url))
			if last, err = of(*lastURL); err != nil {
				return err
			}
		}
		if position < 0 || position > math.MaxUint32 {
			return rejection{fault.Invalidf("%q deletes the row %d", file.Path, position)}
		}
		if last != nil {
			last.Add(uint64(position))
		}
		return nil
	})
}

func (e *engineDeletes) readValues(ctx context.Context, r *resolver, file datafile.DeleteFile, room *int) error {
	keys := map[string]bool{}
	err := r.eachDeletedKey(ctx, file, func(key, _ []byte) error {
		keys[string(key)] = true
		*room -= len(key) + valueOverheadBytes
		if *room < 0 {
			return rejection{fault.Invalidf("the commit's equality deletes take more than %d bytes: commit more often", maxDeletedValuesBytes)}
		}
		return nil
	})
	e.values = append(e.values, deletedValues{by: identity{ids: file.EqualityIDs}, partition: file.Partition, keys: hashed(slices.Collect(maps.Keys(keys)))})
	return err
}

func (r *resolver) eachDeletedKey(ctx context.Context, file datafile.DeleteFile, visit func(key, sequence []byte) error) error {
	by := identity{ids: file.EqualityIDs}
	if len(by.columns(r.table)) != len(file.EqualityIDs) {
		return rejection{fault.Invalidf("%q deletes by the fields %.200v, which must be top-level columns of the table", file.Path, file.EqualityIDs)}
	}
	return r.scanKeys(ctx, &file.File, by, visit)
}

func (r *resolver) deleteValues(ctx context.Context, live []*datafile.Live, values deletedValues) error {
	if values.partition != datafile.Unpartitioned {
		live = slices.DeleteFunc(slices.Clone(live), func(f *datafile.Live) bool { return f.Partition != values.partition })
	}
	files, err := r.index(ctx, live, values.by)
	if err == nil {
		r.eachLive(files, values.keys, func(_ int, at place) { r.mark(at.file.Path, at.Position) })
	}
	return err
}

// deletePositions marks rows of live files, of the commit's own, and of those that compaction has merged since its writer read them.
func (r *resolver) deletePositions(ctx context.Context, byPath map[string]*roaring64.Bitmap) error {
	byPath = maps.Clone(byPath)
	for _, path := range r.commit.Remove {
		delete(byPath, path)
	}
	for _, file := range r.commit.Add {
		if byPath[file.Path] != nil {
			if err := r.markAll(&file, byPath[file.Path]); err != nil {
				return err
			}
			delete(byPath, file.Path)
		}
	}
	if err := r.load(ctx, slices.Collect(maps.Keys(byPath))); err != nil {
		return err
	}
	var moved []lost
	for path, positions := range byPath {
		file := r.live[path]
		if file == nil || file.VectorVersion > r.commit.Base.Version {
			fresh, err := r.sinceBase(ctx, path, positions)
			switch {
			case err != nil:
				return err
			case file == nil:
				moved = append(moved, fresh)
				continue
			case fresh.positions.Intersects(r.deleted(path)):
				return errDeletedSince
			}
			positions = fresh.positions
		}
		if err := r.markAll(&file.File, positions); err != nil {
			return err
		}
	}
	return r.followCompaction(ctx, moved)
}

// sinceBase leaves out the positions that the writer has seen as deleted, which some engines list again.
func (r *resolver) sinceBase(ctx context.Context, path string, positions *roaring64.Bitmap) (lost, error) {
	found, err := r.DB.Files(ctx, r.table.ID, table.FileQuery{Range: page.Range{Limit: 1}, Prefix: path, Version: r.commit.Base.Version, Pinned: true})
	if fault.Is(err, fault.VersionExpired) || err == nil && (len(found.Items) == 0 || found.Items[0].Path != path) {
		return lost{}, errDeletedSince
	}
	if err != nil {
		return lost{}, err
	}
	seen, err := vector.Read(ctx, r.Objects, r.table, found.Items[0].Vector)
	if err != nil {
		return lost{}, err
	}
	return lost{found.Items[0], roaring64.AndNot(positions, seen)}, nil
}

func (r *resolver) markAll(file *datafile.File, positions *roaring64.Bitmap) error {
	if !positions.IsEmpty() && positions.Maximum() >= uint64(file.Rows) {
		return rejection{fault.Invalidf("the commit deletes the row %d of %q, which has %d", positions.Maximum(), file.Path, file.Rows)}
	}
	for position := range roaring64.Values(positions) {
		r.mark(file.Path, position)
	}
	return nil
}

// followCompaction looks for the rows among the outputs of the jobs that the writer has missed.
func (r *resolver) followCompaction(ctx context.Context, moved []lost) error {
	if len(moved) == 0 {
		return nil
	}
	live, err := r.loadAll(ctx)
	if err != nil {
		return err
	}
	outputs := slices.DeleteFunc(live, func(f *datafile.Live) bool {
		isNear := r.table.Respecified() || slices.ContainsFunc(moved, func(l lost) bool { return l.file.Partition == f.Partition })
		return !isNear || f.AddedVersion <= r.commit.Base.Version || !strings.Contains(f.Path, r.table.OutputMark())
	})
	found, err := r.deleteMoved(ctx, moved, outputs, wholeRow(r.table))
	if err == nil && !found {
		return errDeletedSince
	}
	return err
}
