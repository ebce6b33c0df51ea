package deltalog

import (
	"context"
	"io"
	"iter"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
)

const filesPerPage = 5000

// writeCheckpoint covers the newest Delta version. No step runs meanwhile, which keeps that version listable however
// short the retention.
func (l *deltaLog) writeCheckpoint(ctx context.Context) (err error) {
	made := checkpoint{Version: l.Versions - 1}
	made.Bytes, err = l.pass.Put(ctx, delta.Folder+delta.CheckpointName(made.Version), func(w io.Writer) (err error) {
		made.Actions, err = l.listInto(ctx, w)
		return err
	})
	if err != nil {
		return err
	}
	if err := l.pass.Reached(CheckpointWritten); err != nil {
		return err
	}
	if err := l.putHint(ctx, made); err != nil {
		return err
	}
	if err := l.pass.Reached(HintWritten); err != nil {
		return err
	}
	made.At = l.pass.Now()
	l.checkpointed(l.pass.Table, made)
	return l.pass.Save(ctx)
}

func (l *deltaLog) listInto(ctx context.Context, w io.Writer) (actions int64, err error) {
	out, err := l.encoder(l.Published).NewCheckpoint(w)
	if err != nil {
		return 0, err
	}
	for file, err := range l.publishedFiles(ctx) {
		if err == nil {
			err = out.Add(file)
		}
		if err != nil {
			return 0, err
		}
	}
	return out.Close()
}

// publishedFiles lists those that readers see.
func (l *deltaLog) publishedFiles(ctx context.Context) iter.Seq2[*datafile.Live, error] {
	return page.All(page.Range{Limit: filesPerPage}, func(f *datafile.Live) string { return f.Path }, func(r page.Range) (page.Of[*datafile.Live], error) {
		if err := l.pass.Renew(ctx); err != nil {
			return page.Of[*datafile.Live]{}, err
		}
		return l.DB.Files(ctx, l.pass.Table.ID, table.FileQuery{Range: r, Version: l.Published.Through, Pinned: true})
	})
}
