package put

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/support/progress"
)

// inspect fills in each file's schema, rows and stats. It reports all files that are at fault, not just the first.
func (p *put) inspect(ctx context.Context, files []*file) error {
	bar := progress.Count(p.Messages, "checking", int64(len(files)))
	defer bar.Close()
	faults := make([]error, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.Concurrency)
	for i, f := range files {
		group.Go(func() error {
			defer bar.Add(1)
			if err := ctx.Err(); err != nil {
				return err
			}
			err := p.inspectFile(ctx, f)
			if parquet.BadInputs(err) != nil {
				faults[i] = err
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return refusal(faults)
}

func (p *put) inspectFile(ctx context.Context, f *file) error {
	info, err := parquet.Inspect(ctx, f.input())
	switch {
	case p.opaque() && (err == nil || errors.Is(err, parquet.ErrNoDeltaSchema)):
	case err != nil:
		return err
	case info.NeedsRewrite && p.adopted != nil:
		return parquet.BadInputError{Name: f.name, Err: errors.New(
			"it has a type that Delta readers would misread, and an adopted file cannot be converted: put a local copy of it")}
	case info.NeedsRewrite:
		if info, err = p.rewrite(ctx, f, info); err != nil {
			return err
		}
	}
	f.schema = info.Schema
	f.Rows = info.Rows
	f.Stats = info.Stats
	return nil
}

// rewrite points f at a copy that Delta readers read correctly. The copy depends on the file alone, not on the table,
// so that a second run uploads the same bytes.
func (p *put) rewrite(ctx context.Context, f *file, original parquet.Info) (parquet.Info, error) {
	p.conversions <- struct{}{}
	defer func() { <-p.conversions }()
	temp, err := os.CreateTemp(p.scratch, "")
	if err != nil {
		return parquet.Info{}, fmt.Errorf("converting %s: %w", f.name, err)
	}
	buffered := bufio.NewWriter(temp)
	info, err := parquet.Merge(ctx, []parquet.Input{f.input()}, buffered, parquet.MergeOptions{Schema: original.Schema})
	if err = errors.Join(err, buffered.Flush(), temp.Close()); err != nil {
		return parquet.Info{}, err
	}
	written, err := os.Stat(temp.Name())
	if err != nil {
		return parquet.Info{}, fmt.Errorf("converting %s: %w", f.name, err)
	}
	f.open = openLocal(temp.Name(), written)
	f.Size = written.Size()
	f.rewritten = true
	return info, nil
}
