package put

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/support/progress"
)

// inspect fills in each file's schema, rows and stats.
func (p *put) inspect(ctx context.Context, files []*file) (err error) {
	if p.isText, err = p.findFormats(files); err != nil {
		return err
	}
	if p.isText {
		return p.infer(ctx, files)
	}
	return p.eachFile(ctx, "checking", files, func(ctx context.Context, f *file) error {
		info, err := p.inspectFile(ctx, f)
		if err != nil && (!p.opaque() || !errors.Is(err, parquet.ErrNoDeltaSchema)) {
			return err
		}
		f.found = info
		f.describe(info)
		return nil
	})
}

// inspectFile reads all rows of a file that is copied in any case. An adopted lake may be far too large for that.
func (p *put) inspectFile(ctx context.Context, f *file) (parquet.Info, error) {
	if p.adopting {
		return read.Inspect(ctx, f.original)
	}
	p.decoders <- struct{}{}
	defer func() { <-p.decoders }()
	return read.InspectRows(ctx, f.original)
}

// describe takes what a commit says of the file from its content.
func (f *file) describe(info parquet.Info) {
	f.Rows = info.Rows
	f.Size = info.Size
	f.Stats = info.Stats
	f.info = info
}

// eachFile reports all files that are at fault, not just the first.
func (p *put) eachFile(ctx context.Context, doing string, files []*file, do func(context.Context, *file) error) error {
	if len(files) == 0 {
		return nil
	}
	bar := progress.Count(p.Messages, doing, int64(len(files)))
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
			err := do(ctx, f)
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

// noteUnbounded tells once for each cause that files have no bounds.
func (p *put) noteUnbounded(files []*file) {
	counts := map[string]int{}
	for _, f := range files {
		counts[f.info.Unbounded]++
	}
	for _, f := range files {
		if f.info.Unbounded != "" && counts[f.info.Unbounded] > 0 {
			p.note("Readers cannot skip %s by bounds, such as %s: %s.",
				english.Plural(counts[f.info.Unbounded], "file", ""), f.name(), f.info.Unbounded)
			delete(counts, f.info.Unbounded)
		}
	}
}
