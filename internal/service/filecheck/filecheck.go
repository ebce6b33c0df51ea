// Package filecheck compares what a commit says about its files with the files themselves. It is not offered to other
// programs.
package filecheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/storage/objects"
)

const concurrentChecks = 8

// Objects is what the checker asks of the object store.
type Objects interface {
	Stat(ctx context.Context, at table.Location) (objects.Info, error)
	Reader(ctx context.Context, at table.Location) *objects.Reader
}

// Checker implements the table setting verifyFiles.
type Checker struct {
	Objects Objects
}

// Check checks each file's size and footer, if the table asks for that.
func (c *Checker) Check(ctx context.Context, t *table.Table, files []table.File) error {
	if !t.VerifyFiles {
		return nil
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrentChecks)
	for _, file := range files {
		checks.Go(func() error { return c.checkFile(ctx, t, file) })
	}
	return checks.Wait()
}

func (c *Checker) checkFile(ctx context.Context, t *table.Table, file table.File) error {
	invalid := func(format string, args ...any) error {
		return fault.Errorf(fault.InvalidFile, "%q "+format, append([]any{file.Path}, args...)...)
	}
	at := t.Location.Join(file.Path)
	object, err := c.Objects.Stat(ctx, at)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return invalid("does not exist at %s", t.Location)
	case err != nil:
		return fmt.Errorf("checking %q: %w", file.Path, err)
	case object.Size != file.Size:
		return invalid("has a size of %d bytes, not %d", object.Size, file.Size)
	}
	open := func(ctx context.Context) (parquet.Source, error) { return c.Objects.Reader(ctx, at), nil }
	info, err := parquet.Inspect(ctx, parquet.Input{Name: file.Path, Size: file.Size, Open: open})
	bad := parquet.BadInputs(err)
	switch {
	case len(bad) > 0:
		return invalid("cannot be read: %v", bad[0].Err)
	case err != nil:
		return fmt.Errorf("checking %q: %w", file.Path, err)
	case info.Rows != file.Rows:
		return invalid("has %d rows, not %d", info.Rows, file.Rows)
	case t.Schema == nil:
		return nil
	case info.NeedsRewrite:
		return invalid("has types that Delta readers would misread; weir put converts them")
	}
	if err := parquet.Fits(info.Schema, t.Schema, t.PartitionBy); err != nil {
		return invalid("does not fit the table's schema: %v", err)
	}
	return nil
}
