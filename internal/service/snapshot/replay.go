package snapshot

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/history"
)

// Replay reads a table's log after its snapshot, and gives the net change to each path.
type Replay struct {
	History *history.Reader
	Table   *table.Table
	// MaxBytes, unless 0, ends the replay after the version with which this much of the log has been read.
	MaxBytes int

	covered Coverage
}

// Coverage tells, once the changes have been read, how far the replay got.
func (r *Replay) Coverage() Coverage { return r.covered }

// Changes reads the log when it is first asked for a change.
func (r *Replay) Changes(ctx context.Context) Changes {
	return func(yield func(Change, error) bool) {
		net, err := r.read(ctx)
		if err != nil {
			yield(Change{}, err)
			return
		}
		for _, path := range slices.Sorted(maps.Keys(net)) {
			if !yield(Change{Path: path, File: net[path]}, nil) {
				return
			}
		}
	}
}

func (r *Replay) read(ctx context.Context) (map[string]*table.Live, error) {
	net := map[string]*table.Live{}
	size := 0
	r.covered = Coverage{Through: r.Table.Snapshots.Through, Removals: r.Table.Snapshots.Removals}
	for version, err := range r.History.Read(ctx, r.Table.ID, r.covered.Through, r.Table.Version) {
		if err != nil {
			return nil, err
		}
		for _, commit := range version.Commits {
			for _, path := range commit.Removed {
				net[path] = nil
			}
			for i := range commit.Added {
				net[commit.Added[i].Path] = commit.Added[i].Live(version.Version)
			}
			r.covered.Removals += int64(len(commit.Removed))
		}
		r.covered.Through = version.Version
		size += version.Bytes
		if r.MaxBytes > 0 && size >= r.MaxBytes {
			break
		}
	}
	return net, nil
}
