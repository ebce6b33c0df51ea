// Package filecheck compares what a commit says about its files with the files themselves. It is not offered to other
// programs.
package filecheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/service/health"
	"github.com/weir/weir/internal/service/upgrade"
	"github.com/weir/weir/storage/objects"
)

const (
	concurrentChecks = 8
	maxDetailBytes   = 2000
)

// Objects is what the checker asks of the object store.
type Objects interface {
	Stat(ctx context.Context, at table.Location) (objects.Info, error)
	Reader(ctx context.Context, at table.Location) *objects.Reader
}

// Checker implements the table setting verifyFiles.
type Checker struct {
	Objects Objects
	Upgrade *upgrade.Watcher
	Health  *health.Reporter
}

// Check checks each file that a commit adds, and gives it the statistics of its footer, if the table asks for that.
func (c *Checker) Check(ctx context.Context, t *table.Table, commit *table.Commit) error {
	if !t.VerifyFiles {
		return nil
	}
	stats := make([]jsontext.Value, len(commit.Add))
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrentChecks)
	for i, file := range commit.Add {
		checks.Go(func() error {
			info, err := Inspect(ctx, c.Objects, t, file)
			if err != nil {
				return err
			}
			if info.Unbounded != "" {
				c.Health.Unbounded(t, file.Path, info.Unbounded)
			}
			stats[i] = info.StatsIn(t.Schema, t.PartitionColumns())
			return nil
		})
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	// As the commit URL, a replica of the first release would take the changed commit for another one.
	if !c.Upgrade.UnderWay() {
		commit.SetStats(stats)
	}
	return nil
}

// Inspect holds one file against what is said of it, and against the table. Its own faults are fault.InvalidFile.
func Inspect(ctx context.Context, store Objects, t *table.Table, file table.File) (parquet.Info, error) {
	info, err := checkFile(ctx, store, t, file)
	bad := parquet.BadInputs(err)
	if len(bad) > 0 {
		return info, fault.Errorf(fault.InvalidFile, "%q %s", file.Path, table.Clip(bad[0].Err.Error(), maxDetailBytes))
	}
	if err != nil {
		return info, fmt.Errorf("checking %q: %w", file.Path, err)
	}
	return info, nil
}

// checkFile reports the file's own faults as bad inputs.
func checkFile(ctx context.Context, store Objects, t *table.Table, file table.File) (info parquet.Info, err error) {
	refuse := func(format string, args ...any) (parquet.Info, error) {
		return parquet.Info{}, parquet.BadInputError{Name: file.Path, Err: fmt.Errorf(format, args...)}
	}
	at := t.Location.Join(file.Path)
	object, err := store.Stat(ctx, at)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse("does not exist at %s", t.Location)
	case err != nil:
		return info, err
	case object.Size != file.Size:
		return refuse("has a size of %d bytes, not %d", object.Size, file.Size)
	}
	open := func(ctx context.Context) (parquet.Source, error) { return store.Reader(ctx, at), nil }
	input := parquet.Input{Name: file.Path, Size: file.Size, Open: open}
	info, err = parquet.Inspect(ctx, input)
	bad := parquet.BadInputs(err)
	switch {
	case t.Schema == nil && errors.Is(err, parquet.ErrNoDeltaSchema):
	case len(bad) > 0:
		return refuse("cannot be taken: %v", bad[0].Err)
	case err != nil:
		return info, err
	}
	switch {
	case info.Rows != file.Rows:
		return refuse("has %d rows, not %d", info.Rows, file.Rows)
	case t.Schema == nil:
		return info, nil
	case info.Quirks != nil:
		return refuse("would be misread by some Delta readers (weir put converts it): %s", strings.Join(info.Quirks, "; "))
	}
	if err := parquet.Fits(info.Schema, t.Schema, t.PartitionColumns()); err != nil {
		return refuse("does not fit the table's schema (weir put converts narrower types): %v", err)
	}
	if err := info.CheckIDs(t.Schema); err != nil {
		return refuse("would be misread as Iceberg (weir put converts it): %v", err)
	}
	if err := t.CheckFolders(file); err != nil {
		return refuse("%v", err)
	}
	if err := rows.CheckBounds(t, file.Partition, info.Stats, info.Rows); err != nil {
		return refuse("%v", err)
	}
	if parquet.NeedsValueCheck(info.Schema, t.Schema, t.PartitionColumns()) {
		err = parquet.CheckValues(ctx, input, t.Schema, file.Partition)
	}
	return info, err
}
