// Package history reads a table's log together with its transaction objects. It is not offered to other programs.
package history

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
)

const (
	entriesPerQuery = 256
	// readAhead is how many objects are fetched at once while they are small.
	readAhead   = 8
	smallObject = 256 << 10
)

// Version is a log entry with the commits that it applied.
type Version struct {
	table.Entry
	Commits []table.Applied
	// Bytes is about how large the version is as JSON.
	Bytes int
}

// Read yields the versions after one and up to another, without gaps. A trimmed one is table.VersionExpired.
func Read(ctx context.Context, stores catalog.Stores, tableID string, after, through int64) iter.Seq2[Version, error] {
	return func(yield func(Version, error) bool) {
		var entries []table.Entry
		for width := 1; after < through; {
			var err error
			if len(entries) == 0 {
				entries, err = stores.DB.Log(ctx, tableID, after, through, entriesPerQuery)
			}
			var versions []Version
			if err == nil {
				versions, err = replay(ctx, stores, tableID, entries[:min(width, len(entries))])
			}
			if err != nil {
				yield(Version{}, err)
				return
			}
			entries, width = entries[len(versions):], min(2*width, readAhead)
			for _, version := range versions {
				if !yield(version, nil) {
					return
				}
				if after = version.Version; version.Bytes > smallObject {
					width = 1
				}
			}
		}
	}
}

func replay(ctx context.Context, stores catalog.Stores, tableID string, entries []table.Entry) ([]Version, error) {
	versions := make([]Version, len(entries))
	var reads errgroup.Group
	for i, entry := range entries {
		reads.Go(func() error {
			object, err := stores.Objects.Get(ctx, stores.Own(entry.Object), math.MaxInt32)
			if errors.Is(err, fs.ErrNotExist) {
				// A trim may have come between the query and this read.
				if _, trimmed := stores.DB.Log(ctx, tableID, entry.Version-1, entry.Version, 1); trimmed != nil {
					return trimmed
				}
			}
			if err != nil {
				return err
			}
			versions[i] = Version{Entry: entry, Bytes: len(object)}
			for _, effect := range entry.Outcomes.Effects {
				for _, path := range effect.Removed {
					versions[i].Bytes += len(path)
				}
			}
			versions[i].Commits, err = entry.Replay(object)
			return err
		})
	}
	return versions, reads.Wait()
}
