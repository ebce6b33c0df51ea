package deletes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
)

const concurrentRequests = 16

// resolver gathers the rows that one commit deletes, as the table stands.
type resolver struct {
	*Service
	cache  *cache
	table  *table.Table
	commit *txlog.Commit

	// live has the files that have been loaded, and nil for a path that is not live. hasAll is set once it has the whole table.
	live   map[string]*datafile.Live
	hasAll bool
	// marked has the next vectors, of live files and of those that the commit adds.
	marked      map[string]*roaring64.Bitmap
	deletedRows int64
	resolution  txlog.Resolution
	written     transact.Written
}

// rejection is an error that is the commit's fault, and so its verdict.
type rejection struct{ cause *fault.Error }

func (r rejection) Error() string { return r.cause.Error() }

func newResolver(s *Service, c *cache, t *table.Table, commit *txlog.Commit) *resolver {
	return &resolver{Service: s, cache: c, table: t, commit: commit, live: map[string]*datafile.Live{}, marked: map[string]*roaring64.Bitmap{}}
}

// run returns the commit with its resolution, which may reject it.
func (r *resolver) run(ctx context.Context, find finder, readAt time.Time) (txlog.Commit, error) {
	err := find(ctx, r)
	if err == nil && len(r.marked) > 0 && !r.table.HasVectors() {
		refusal := r.table.CheckFeature(table.VectorsFeature)
		if refusal != nil {
			err = rejection{refusal}
		}
	}
	rejected, isRejected := errors.AsType[rejection](err)
	if isRejected {
		r.resolution = txlog.Resolution{Rejection: rejected.cause}
		return r.commit.Resolved(r.resolution, r.commit.Add), nil
	}
	if err != nil {
		return txlog.Commit{}, err
	}
	return r.store(ctx, readAt)
}

// store writes the marked vectors.
func (r *resolver) store(ctx context.Context, readAt time.Time) (txlog.Commit, error) {
	puts, putting := errgroup.WithContext(ctx)
	puts.SetLimit(concurrentRequests)
	vectors := map[string]datafile.Vector{}
	for path, positions := range r.marked {
		next, object := vector.Encode(objectkey.NewVectorID(readAt), positions)
		vectors[path], r.cache.vectors[next.ID] = next, used[*roaring64.Bitmap]{positions, time.Now()}
		puts.Go(func() error {
			return r.Objects.Put(putting, r.table.Location.Join(objectkey.Vector(r.table.ID, next.ID)), object)
		})
	}
	add := slices.Clone(r.commit.Add)
	for i := range add {
		add[i].Vector = vectors[add[i].Path]
		delete(vectors, add[i].Path)
	}
	var whole []*datafile.Live
	var err error
	if len(vectors) > 0 {
		whole, err = r.DB.LiveFiles(ctx, r.table.ID, slices.Collect(maps.Keys(vectors)))
	}
	// One that has gone or changed meanwhile makes the resolution stale.
	for _, file := range whole {
		file.Vector = vectors[file.Path]
		r.resolution.Deletions = append(r.resolution.Deletions, datafile.Deletion{File: file.File, AddedVersion: file.AddedVersion, Was: r.live[file.Path].Vector})
	}
	return r.commit.Resolved(r.resolution, add), cmp.Or(puts.Wait(), err)
}

// need names what isStale and the judge read.
func (r *resolver) need() tablestate.Need {
	need := judge.NeedOf(r.written.Commits)
	if !r.hasAll {
		need.Paths = slices.AppendSeq(need.Paths, maps.Keys(r.live))
	}
	return need
}

// isStale reports whether the table has changed in a way that might give another resolution.
func (r *resolver) isStale(s *tablestate.State) bool {
	if s.FilesVersion() == r.table.FilesVersion() {
		return false
	}
	if r.hasAll || r.resolution.Rejection != nil {
		return true
	}
	for path, file := range r.live {
		if file == nil || s.Live[path] == nil || s.Live[path].Vector != file.Vector {
			return true
		}
	}
	return false
}

// load reads the rows of some paths.
func (r *resolver) load(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	files, err := r.DB.LiveFiles(ctx, r.table.ID, paths)
	for _, path := range paths {
		r.live[path] = nil
	}
	for _, file := range files {
		r.live[file.Path] = file
	}
	return cmp.Or(err, r.readVectors(ctx, files))
}

// loadAll returns the live files, without those that the commit removes.
func (r *resolver) loadAll(ctx context.Context) ([]*datafile.Live, error) {
	files, err := r.DB.LiveFiles(ctx, r.table.ID, nil)
	if err != nil {
		return nil, err
	}
	r.hasAll = true
	names := map[string]bool{}
	for _, file := range files {
		names[file.Path], names[file.Vector.ID] = true, true
		r.live[file.Path] = cmp.Or(r.live[file.Path], file)
	}
	for _, file := range r.commit.Add {
		names[file.Path] = true
	}
	for _, file := range r.live {
		if file != nil {
			names[file.Vector.ID] = true
		}
	}
	r.cache.keep(func(name string, _ time.Time) bool { return names[name] })
	removed := slices.Sorted(slices.Values(r.commit.Remove))
	files = slices.DeleteFunc(files, func(f *datafile.Live) bool {
		_, isRemoved := slices.BinarySearch(removed, f.Path)
		return isRemoved
	})
	return files, r.readVectors(ctx, files)
}

// readVectors brings those of some files into the cache.
func (r *resolver) readVectors(ctx context.Context, files []*datafile.Live) error {
	gets, ctx := errgroup.WithContext(ctx)
	gets.SetLimit(concurrentRequests)
	read := make([]*roaring64.Bitmap, len(files))
	for i, file := range files {
		read[i] = r.cache.vectors[file.Vector.ID].value
		if read[i] == nil {
			gets.Go(func() (err error) {
				read[i], err = vector.Read(ctx, r.Objects, r.table, file.Vector)
				return err
			})
		}
	}
	if err := gets.Wait(); err != nil {
		return err
	}
	for i, file := range files {
		r.cache.vectors[file.Vector.ID] = used[*roaring64.Bitmap]{read[i], time.Now()}
	}
	return nil
}

var noRows = roaring64.New()

// deleted returns the positions that a loaded or added file has lost so far. They must not be changed.
func (r *resolver) deleted(path string) *roaring64.Bitmap {
	switch {
	case r.marked[path] != nil:
		return r.marked[path]
	case r.live[path] == nil || r.live[path].Vector.ID == "":
		return noRows
	}
	return r.cache.vectors[r.live[path].Vector.ID].value
}

// mark deletes a row, and reports whether it was live.
func (r *resolver) mark(path string, position uint64) bool {
	if r.deleted(path).Contains(position) {
		return false
	}
	if r.marked[path] == nil {
		r.marked[path] = r.deleted(path).Clone()
	}
	r.marked[path].Add(position)
	r.deletedRows++
	return true
}

// added lists the commit's own files.
func (r *resolver) added() []*datafile.Live {
	files := make([]*datafile.Live, len(r.commit.Add))
	for i, file := range r.commit.Add {
		files[i] = &datafile.Live{File: file}
	}
	return files
}
