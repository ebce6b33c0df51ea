package erasure

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rowfilter"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/support/loop"
)

// match is a file that has rows to erase, or that cannot be read and so may.
type match struct {
	*datafile.Live
	positions  *roaring64.Bitmap
	unreadable error
}

func (m match) isGone() bool { return errors.Is(m.unreadable, fs.ErrNotExist) }

// shown leaves out a file's folders, since a partition's may have an erased value.
func shown(file string) string { return path.Base(file) }

func pathsOf(matches []match) []string {
	paths := make([]string, len(matches))
	for i, m := range matches {
		paths[i] = m.Path
	}
	return paths
}

// scan reads files, of which those without a partition were never committed.
func (p *step) scan(ctx context.Context, files iter.Seq2[*datafile.Live, error]) (matches []match, err error) {
	var mu sync.Mutex
	reads, reading := errgroup.WithContext(ctx)
	for file, err := range files {
		if err == nil {
			err = p.scans.Acquire(reading, 1)
		}
		if err != nil {
			return nil, cmp.Or(reads.Wait(), err)
		}
		reads.Go(func() error {
			defer p.scans.Release(1)
			return loop.Guard(p.Log, func() error {
				m, err := p.scanFile(reading, file)
				if m.Live != nil {
					mu.Lock()
					defer mu.Unlock()
					matches = append(matches, m)
				}
				return err
			})
		})
	}
	return matches, reads.Wait()
}

func (p *step) scanFile(ctx context.Context, file *datafile.Live) (match, error) {
	in := parquet.Input{Name: file.Path, Size: file.Size, Open: func(ctx context.Context) (parquet.Source, error) {
		return p.Objects.Reader(ctx, p.table.Location.Join(file.Path)), nil
	}}
	ways := []rowfilter.Matching{rowfilter.ByFirstName}
	var partition datafile.Partition
	if file.Partition == "" {
		ways = []rowfilter.Matching{rowfilter.ByID, rowfilter.ByFirstName, rowfilter.ByName}
		partition, _ = p.table.PartitionOfPath(file.Path) // its path need not name one
	} else {
		partition = file.Partition.Values()
	}
	if file.Traits&datafile.HasIDs != 0 || objectkey.IsRowFile(p.TableID, file.Path) {
		ways = []rowfilter.Matching{rowfilter.ByID}
	}
	var unreadable []error
	for _, by := range ways {
		positions, err := p.filter.InFile(ctx, in, by, partition)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return match{Live: file, unreadable: fs.ErrNotExist}, nil
		case parquet.BadInputs(err) != nil:
			unreadable = append(unreadable, parquet.BadInputs(err)[0].Err)
		case err != nil:
			return match{}, err
		case !positions.IsEmpty():
			return match{Live: file, positions: positions}, nil
		}
	}
	if len(unreadable) == len(ways) {
		return match{Live: file, unreadable: unreadable[0]}, nil
	}
	return match{}, nil
}

func only(files iter.Seq2[*datafile.Live, error], chosen func(*datafile.Live) bool) iter.Seq2[*datafile.Live, error] {
	return func(yield func(*datafile.Live, error) bool) {
		for file, err := range files {
			if (err != nil || chosen(file)) && !yield(file, err) {
				return
			}
		}
	}
}

func listed(files []*datafile.Live) iter.Seq2[*datafile.Live, error] {
	return func(yield func(*datafile.Live, error) bool) {
		for _, file := range files {
			if !yield(file, nil) {
				return
			}
		}
	}
}
