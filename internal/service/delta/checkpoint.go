package delta

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

const (
	hintName     = "_last_checkpoint"
	filesPerPage = 5000
)

func checkpointName(version int64) string { return fmt.Sprintf("%020d.checkpoint.parquet", version) }

// writeCheckpoint covers the newest Delta version. No tick runs meanwhile, which keeps that version listable however
// short the retention.
func (s *pass) writeCheckpoint(ctx context.Context) (err error) {
	m := mark{Version: s.Versions - 1}
	m.Bytes, err = s.put(ctx, checkpointName(m.Version), func(w io.Writer) (err error) {
		m.Actions, err = s.listInto(ctx, w)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.checkpoint.Pass(CheckpointWritten); err != nil {
		return err
	}
	if err := s.hold(ctx); err != nil {
		return err
	}
	if err := s.writeHint(ctx, m); err != nil {
		return err
	}
	if err := s.checkpoint.Pass(HintWritten); err != nil {
		return err
	}
	m.At = s.now()
	s.checkpointed(s.table, m)
	return s.save(ctx)
}

func (s *pass) listInto(ctx context.Context, w io.Writer) (actions int64, err error) {
	f := newFormat(s.table, &s.state, s.Shown)
	meta, err := f.metaData()
	if err != nil {
		return 0, err
	}
	out, err := newCheckpointWriter(w, f.protocol(), meta)
	if err != nil {
		return 0, err
	}
	listing := postgres.Listing{Range: postgres.Range{Limit: filesPerPage}, Version: s.Shown.Through, Pinned: true}
	var key table.PartitionKey
	var partition table.Partition
	for more := true; more; {
		if err := s.hold(ctx); err != nil {
			return 0, err
		}
		page, err := s.catalog.DB.Files(ctx, s.table.ID, listing)
		if err != nil {
			return 0, err
		}
		for _, live := range page.Items {
			if live.Partition != key {
				key, partition = live.Partition, live.Partition.Values()
			}
			file := table.File{Path: live.Path, Size: live.Size, Rows: live.Rows, Partition: partition, Stats: live.Stats}
			if err := out.add(f.add(&file, live.AddedVersion, false)); err != nil {
				return 0, err
			}
			listing.After = live.Path
		}
		more = page.More
	}
	return out.rows, out.close()
}

func (s *pass) writeHint(ctx context.Context, m mark) error {
	s.suspect = true
	hint := fmt.Appendf(nil, `{"version":%d,"size":%d,"sizeInBytes":%d}`, m.Version, m.Actions, m.Bytes)
	return s.catalog.Objects.Put(ctx, s.folder().Join(hintName), hint)
}
