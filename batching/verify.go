package batching

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
)

const verifiedAtOnce = 8

// Verify checks each file's size and footer, if the table asks for that.
func (s *Service) Verify(ctx context.Context, t *table.Table, files []table.File) error {
	if !t.VerifyFiles {
		return nil
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(verifiedAtOnce)
	for _, file := range files {
		checks.Go(func() error { return s.verifyFile(ctx, t, file) })
	}
	return checks.Wait()
}

func (s *Service) verifyFile(ctx context.Context, t *table.Table, file table.File) error {
	invalid := func(format string, args ...any) error {
		return table.Errorf(table.InvalidFile, "%q "+format, append([]any{file.Path}, args...)...)
	}
	at := t.Location.Join(file.Path)
	object, err := s.catalog.Objects.Stat(ctx, at)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return invalid("does not exist at %s", t.Location)
	case err != nil:
		return err
	case object.Size != file.Size:
		return invalid("has a size of %d bytes, not %d", object.Size, file.Size)
	}
	info, err := parquet.Inspect(ctx, parquet.Input{Name: file.Path, Size: file.Size, Open: func(ctx context.Context) (parquet.Source, error) {
		return s.catalog.Objects.Reader(ctx, at), nil
	}})
	switch bad := parquet.BadInputs(err); {
	case len(bad) > 0:
		return invalid("cannot be read: %v", bad[0].Err)
	case err != nil:
		return err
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
