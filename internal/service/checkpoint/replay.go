package checkpoint

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/history"
)

// Replay reads a table's log after its checkpoint, and gives the net change to each path.
type Replay struct {
	History *history.Reader
	Table   *table.Table
	// MaxBytes, unless 0, ends the replay after the version with which this much of the log has been read.
	MaxBytes int

	covered Coverage
}

// Coverage tells, once the changes have been read, how far the replay got.
func (r *Replay) Coverage() Coverage { return r.covered }

// Whole is false: the changes go over the installed checkpoint.
func (r *Replay) Whole() bool { return false }

// Changes reads the log when it is first asked for a change.
func (r *Replay) Changes(ctx context.Context) Changes {
	return func(yield func(Change, error) bool) {
		layers, err := r.read(ctx)
		if err != nil {
			yield(Change{}, err)
			return
		}
		stack(layers)(yield)
	}
}

// read returns lists of changes, the oldest first. What commits list is netted in memory; the parts of a large commit
// are a list of their own, which is read only while it is merged.
func (r *Replay) read(ctx context.Context) (layers []Changes, err error) {
	net := map[string]*datafile.Live{}
	size := 0
	r.covered = Coverage{Through: r.Table.Checkpoints.Through, Removals: r.Table.Checkpoints.Removals}
	for version, err := range r.History.ReadFiles(ctx, r.Table.ID, r.covered.Through, r.Table.Version) {
		if err != nil {
			return nil, err
		}
		for _, commit := range version.Commits {
			apply(net, commit.Listed(), version.Version)
			r.covered.Removals += int64(len(commit.Removed)) + commit.Overflow.Removed
			if commit.Overflow.Parts > 0 {
				layers = append(layers, inOrder(net), r.partChanges(ctx, version.Version, &commit))
				net = map[string]*datafile.Live{}
			}
		}
		r.covered.Through = version.Version
		size += version.Bytes
		if r.MaxBytes > 0 && size >= r.MaxBytes {
			break
		}
	}
	return append(layers, inOrder(net)), nil
}

func (r *Replay) partChanges(ctx context.Context, version int64, commit *txlog.Applied) Changes {
	return func(yield func(Change, error) bool) {
		for part, err := range r.History.Parts(ctx, r.Table.ID, version, commit) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			net := map[string]*datafile.Live{}
			apply(net, part, version)
			for change := range inOrder(net) {
				if !yield(change, nil) {
					return
				}
			}
		}
	}
}

// apply notes each path's file, or nil for one that is removed.
func apply(net map[string]*datafile.Live, part txlog.Part, version int64) {
	for _, deletion := range part.Deletions {
		net[deletion.File.Path] = &datafile.Live{File: deletion.File, AddedVersion: deletion.AddedVersion}
	}
	for _, path := range part.Removed {
		net[path] = nil
	}
	for i := range part.Added {
		net[part.Added[i].Path] = &datafile.Live{File: part.Added[i], AddedVersion: version}
	}
}

func inOrder(net map[string]*datafile.Live) Changes {
	return func(yield func(Change, error) bool) {
		for _, path := range slices.Sorted(maps.Keys(net)) {
			if !yield(Change{Path: path, File: net[path]}, nil) {
				return
			}
		}
	}
}

// stack lays each list over those before it. It halves, so that a change passes through few merges.
func stack(layers []Changes) Changes {
	if len(layers) == 1 {
		return layers[0]
	}
	half := len(layers) / 2
	return Layer(stack(layers[half:]), stack(layers[:half]))
}
