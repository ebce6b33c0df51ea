package delta

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/storage/postgres"
)

// A tick ends with the log entry that reaches one of these bounds.
const (
	maxTickEntries = 1000
	maxTickBytes   = 4 << 20
	maxTickPhases  = 4
)

func versionName(version int64) string { return fmt.Sprintf("%020d.json", version) }

// tick finishes the pending tick, or else records a new one and finishes that.
func (s *pass) tick(ctx context.Context) error {
	changes, through, err := s.readLog(ctx)
	if err != nil {
		return err
	}
	if s.Pending == nil {
		s.Pending = &tick{Through: through, At: s.now(), Columns: len(s.table.Schema)}
		if err := s.save(ctx); err != nil {
			return err
		}
		if err := s.checkpoint.Pass(Recorded); err != nil {
			return err
		}
	}
	versions, actions, err := s.writeVersions(ctx, changes)
	if err != nil {
		return err
	}
	s.finish(versions, actions)
	err = s.saveWith(func(stored []byte) error {
		_, err := s.catalog.Change(ctx, s.table.ID, table.Need{}, func(tx *postgres.Tx) error {
			return verdict(tx.Publish(ctx, s.claim, stored, through))
		})
		return err
	})
	if err != nil {
		return err
	}
	return s.checkpoint.Pass(Published)
}

// readLog reads the range of the pending tick, or as much as a new one may take.
func (s *pass) readLog(ctx context.Context) (changes phases, through int64, err error) {
	through = min(s.table.Version, s.Shown.Through+maxTickEntries)
	if s.Pending != nil {
		through = s.Pending.Through
	}
	size := 0
	for version, err := range history.Read(ctx, s.catalog.Stores, s.table.ID, s.Shown.Through, through) {
		if err != nil {
			return nil, 0, err
		}
		for i := range version.Commits {
			changes.add(&version.Commits[i])
		}
		if size += version.Bytes; s.Pending == nil && (size >= maxTickBytes || len(changes) >= maxTickPhases) {
			return changes, version.Version, nil
		}
		if s.now().Sub(s.storeTime) > renewAfter {
			if err := s.hold(ctx); err != nil {
				return nil, 0, err
			}
		}
	}
	return changes, through, nil
}

// writeVersions writes the pending tick: a new schema first, so that no file comes before its columns.
func (s *pass) writeVersions(ctx context.Context, changes phases) (versions, actions int64, err error) {
	f := newFormat(s.table, &s.state, *s.Pending)
	var writers []func(io.Writer) error
	if s.Pending.Columns > s.Shown.Columns {
		writers = append(writers, func(w io.Writer) error { return f.writeSchema(w, s.Versions == 0) })
	}
	for _, p := range changes.versions() {
		writers = append(writers, func(w io.Writer) error { return f.writePhase(w, p) })
		actions += int64(p.actions())
	}
	for _, write := range writers {
		if _, err := s.put(ctx, versionName(s.Versions+versions), write); err != nil {
			return 0, 0, err
		}
		if err := s.checkpoint.Pass(VersionWritten); err != nil {
			return 0, 0, err
		}
		versions++
	}
	return versions, actions, nil
}
