package deletes

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// This file applies the delete files of a table that is being registered. They come from many commits, so sequence numbers say
// which rows each has seen.

// ResolveFirst gives the files of a new table's first commit the vectors that its delete files amount to, and stores those.
func (s *Service) ResolveFirst(ctx context.Context, draft *table.Table, commit txlog.Commit, origins map[string]iceberg.Origin) (txlog.Commit, error) {
	c, err := s.caches.lock(ctx, draft.ID)
	if err != nil {
		return commit, err
	}
	defer c.unlock()
	past := pastDeletes{origins: origins, positions: map[string]*roaring64.Bitmap{}, values: map[scope]map[string]*pastValues{}, room: maxDeletedValuesBytes}
	resolved, err := newResolver(s, c, draft, &commit).run(ctx, past.apply, s.Clock.Now())
	if err == nil && resolved.Resolution.Rejection != nil {
		err = resolved.Resolution.Rejection
	}
	return resolved, err
}

// pastDeletes is what a table's delete files say.
type pastDeletes struct {
	origins map[string]iceberg.Origin
	// positions has a bitmap for each data file, by path.
	positions map[string]*roaring64.Bitmap
	// values has the equality deletes of each scope, by the columns that they go by.
	values map[scope]map[string]*pastValues
	room   int
}

// scope is a partition of one spec. The zero scope is the whole table.
type scope struct {
	specID    int
	partition datafile.PartitionKey
}

// pastValues has the highest sequence number that has deleted each key, and any key.
type pastValues struct {
	by        identity
	sequences map[string]int64
	newest    int64
}

func (p *pastDeletes) apply(ctx context.Context, r *resolver) error {
	for _, file := range r.commit.Add {
		p.positions[file.Path] = roaring64.New()
	}
	for _, file := range r.commit.DeleteFiles {
		file.Traits = datafile.HasIDs
		read := p.readValues
		if file.EqualityIDs == nil {
			read = p.readPositions
		}
		if err := read(ctx, r, file); err != nil {
			return err
		}
	}
	scans, scanning := errgroup.WithContext(ctx)
	scans.SetLimit(runtime.GOMAXPROCS(0))
	for _, file := range r.commit.Add {
		scans.Go(func() error { return p.findValues(scanning, r, &file) })
	}
	if err := scans.Wait(); err != nil {
		return err
	}
	return r.deletePositions(ctx, p.positions)
}

// readPositions passes over the rows of files that have left the table, or that came after the deletes.
func (p *pastDeletes) readPositions(ctx context.Context, r *resolver, file datafile.DeleteFile) error {
	return r.readPositions(ctx, &file.File, func(url string) (positions *roaring64.Bitmap, _ error) {
		path, err := iceberg.PathOf(r.table, url)
		if err == nil && p.origins[path].Sequence <= p.origins[file.Path].Sequence {
			positions = p.positions[path]
		}
		return positions, nil
	})
}

func (p *pastDeletes) scopeOf(file *datafile.File) scope {
	if file.Partition == datafile.Unpartitioned {
		return scope{}
	}
	return scope{p.origins[file.Path].SpecID, file.Partition}
}

func (p *pastDeletes) readValues(ctx context.Context, r *resolver, file datafile.DeleteFile) error {
	in, columns, sequence := p.scopeOf(&file.File), fmt.Sprint(file.EqualityIDs), p.origins[file.Path].Sequence
	if p.values[in] == nil {
		p.values[in] = map[string]*pastValues{}
	}
	values := cmp.Or(p.values[in][columns], &pastValues{by: identity{ids: file.EqualityIDs}, sequences: map[string]int64{}})
	p.values[in][columns], values.newest = values, max(values.newest, sequence)
	return r.eachDeletedKey(ctx, file, func(key, _ []byte) error {
		earlier, isKnown := values.sequences[string(key)]
		values.sequences[string(key)] = max(earlier, sequence)
		if !isKnown {
			p.room -= len(key) + valueOverheadBytes
		}
		if p.room < 0 {
			return rejection{fault.Invalidf("the table's equality deletes take more than %d bytes: compact it first", maxDeletedValuesBytes)}
		}
		return nil
	})
}

// findValues adds the rows of a data file that later commits have deleted by value.
func (p *pastDeletes) findValues(ctx context.Context, r *resolver, file *datafile.File) error {
	sequence, positions := p.origins[file.Path].Sequence, p.positions[file.Path]
	for _, in := range slices.Compact([]scope{{}, p.scopeOf(file)}) {
		for _, values := range p.values[in] {
			if values.newest <= sequence {
				continue
			}
			var position uint64
			err := r.scanKeys(ctx, file, values.by, func(key, _ []byte) error {
				if values.sequences[string(key)] > sequence {
					positions.Add(position)
				}
				position++
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
