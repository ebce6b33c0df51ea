package icebergmeta

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
)

// This file shows each deletion vector as a file of position deletes.

// removeDeletes takes out those of some data files, where they have any.
func (p *pass) removeDeletes(ctx context.Context, next *draft, dataPaths []string) error {
	if !p.table.HasVectors() {
		return nil
	}
	paths := map[string]bool{}
	for _, path := range dataPaths {
		paths[path] = true
	}
	var deleted []iceberg.Entry
	for _, m := range slices.Clone(p.Manifests) {
		if m.Deletes && m.Live() > 0 && mayHold(&m, paths, nil, false) {
			taken, err := p.takeOut(ctx, &next.snapshot, m, paths)
			if err != nil {
				return err
			}
			deleted = append(deleted, taken...)
		}
	}
	return p.writeDeleted(ctx, next, deleted)
}

// addDeletes writes those of the files that have vectors, and counts them in added.
func (p *pass) addDeletes(ctx context.Context, next *snapshot, added *totals, files []*datafile.File) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *datafile.File) bool { return f.Vector.Rows == 0 })
	entries := make([]iceberg.Entry, len(files))
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentPuts)
	for i, file := range files {
		writes.Go(func() (err error) {
			entries[i], err = p.writeDeletes(writing, next, file)
			return err
		})
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	for _, entry := range entries {
		added.add(entry)
	}
	return p.write(ctx, next, entries, versions{})
}

func (p *pass) writeDeletes(ctx context.Context, next *snapshot, file *datafile.File) (iceberg.Entry, error) {
	positions, err := vector.Read(ctx, p.Objects, p.table, file.Vector)
	if isLost(err) {
		// Only this vector's version may have expired, and the snapshots so far are sound.
		return iceberg.Entry{}, fmt.Errorf("%w: the deletion vector of %q is missing", errStartAfresh, file.Path)
	}
	if err != nil {
		return iceberg.Entry{}, err
	}
	path := objectkey.NewPositionDeletes(p.table.ID, file.Vector.ID)
	object, entry, err := p.codec.PositionDeletes(file, positions, path, &next.Snapshot)
	if err != nil {
		return entry, err
	}
	return entry, p.Objects.Put(ctx, p.table.Location.Join(path), object)
}
