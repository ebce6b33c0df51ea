// Package history reads a table's log together with its transaction objects. It is not offered to other programs.
package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/batch"
	"github.com/weir/weir/internal/core/table"
)

const (
	entriesPerQuery = 256
	// readAhead is how many objects are fetched at once while they are small.
	readAhead   = 8
	smallObject = 256 << 10
)

// DB is what the reader asks of Postgres.
type DB interface {
	Log(ctx context.Context, tableID string, after, through int64, limit int) ([]table.Entry, error)
}

// Bucket is what the reader asks of the server's bucket.
type Bucket interface {
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
}

// Reader reads the logs of all tables.
type Reader struct {
	DB     DB
	Bucket Bucket
}

// Version is a log entry with the commits that it applied.
type Version struct {
	table.Entry
	Commits []table.Applied
	// Bytes is about how large the version is as JSON.
	Bytes int
}

// Read yields the versions after one and up to another, without gaps. A trimmed one is fault.VersionExpired.
func (r *Reader) Read(ctx context.Context, tableID string, after, through int64) iter.Seq2[Version, error] {
	return func(yield func(Version, error) bool) {
		var entries []table.Entry
		for width := 1; after < through; {
			var err error
			if len(entries) == 0 {
				entries, err = r.DB.Log(ctx, tableID, after, through, entriesPerQuery)
			}
			var versions []Version
			if err == nil {
				versions, err = r.readAll(ctx, tableID, entries[:min(width, len(entries))])
			}
			if err != nil {
				yield(Version{}, err)
				return
			}
			entries = entries[len(versions):]
			width = min(2*width, readAhead)
			for _, version := range versions {
				if !yield(version, nil) {
					return
				}
				after = version.Version
				if version.Bytes > smallObject {
					width = 1
				}
			}
		}
	}
}

func (r *Reader) readAll(ctx context.Context, tableID string, entries []table.Entry) ([]Version, error) {
	versions := make([]Version, len(entries))
	var reads errgroup.Group
	for i, entry := range entries {
		reads.Go(func() (err error) {
			versions[i], err = r.readOne(ctx, tableID, entry)
			return err
		})
	}
	return versions, reads.Wait()
}

func (r *Reader) readOne(ctx context.Context, tableID string, entry table.Entry) (Version, error) {
	object, err := r.Bucket.Get(ctx, entry.Object, math.MaxInt32)
	if errors.Is(err, fs.ErrNotExist) {
		// A trim may have come between the query and this read.
		if _, err := r.DB.Log(ctx, tableID, entry.Version-1, entry.Version, 1); err != nil {
			return Version{}, err
		}
	}
	if err != nil {
		return Version{}, fmt.Errorf("reading the object of version %d: %w", entry.Version, err)
	}
	version := Version{Entry: entry, Bytes: len(object)}
	for _, effect := range entry.Outcomes.Effects {
		for _, path := range effect.Removed {
			version.Bytes += len(path)
		}
	}
	version.Commits, err = batch.Replay(&entry, object)
	return version, err
}
