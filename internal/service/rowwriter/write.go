package rowwriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/throttle"
)

const (
	// A write takes no more versions once it has maxEntries, or throttle.MaxWriteBytes.
	maxEntries, entriesPerQuery = 20_000, 1000
	concurrentGets              = 16
	// memoryBytes bounds the writes under way, but for those within freeBytes, which never wait behind larger ones.
	memoryBytes, freeBytes = 160 << 20, 1 << 20
	// chunkBytes is about what a column takes in the smallest file.
	chunkBytes = 300
	// writeTimeout ends a write that a store leaves hanging.
	writeTimeout = 5 * time.Minute
	getTimeout   = 15 * time.Second
)

// writeRange writes the table's first unwritten versions. It has all that were committed before readAt.
func (s *Service) writeRange(ctx context.Context, t *table.Table, limit int, readAt time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	entries, last, err := s.readEntries(ctx, t, limit)
	if err != nil {
		return err
	}
	d := newDraft(t)
	weight := d.memoryFor(entries)
	if weight > freeBytes {
		if err := s.memory.Acquire(ctx, weight); err != nil {
			return err
		}
		defer s.memory.Release(weight)
	}
	return s.Solo.Shared(ctx, func() error {
		start := time.Now()
		if err := s.gather(ctx, d, entries); err != nil {
			return err
		}
		left := entries[len(d.objects):]
		switch {
		case len(left) > 0:
			readAt = left[0].CommittedAt
		case last.Version < t.Version:
			d.write.Last, readAt = last.Version, last.CommittedAt
		default:
			d.write.Last = t.Version
		}
		commit := s.commitPlain
		if t.Keyed() {
			commit = s.commitKeyed
		}
		done, err := commit(ctx, d, func(state *tablestate.State) {
			u, files := &state.Unwritten, len(state.Changes.Added)+len(state.Changes.Vectors)
			rest := throttle.Rest(files, time.Since(start), int(s.waiting.Load()))
			u.Last = table.PastWrite{At: state.Now, Files: len(state.Changes.Added), RestUntil: state.Now.Add(rest), Scattered: len(left) > 0}
			if u.From > 0 {
				u.Since = readAt
			}
		})
		if err != nil || !done {
			return err
		}
		return s.finish(ctx, d)
	})
}

func (s *Service) commitPlain(ctx context.Context, d *draft, then func(*tablestate.State)) (done bool, err error) {
	return s.Files.Commit(ctx, d.table, d.write, d.files(), then)
}

// readEntries returns the first entries that have unwritten rows, and the last that it has read.
func (s *Service) readEntries(ctx context.Context, t *table.Table, limit int) (withRows []txlog.Entry, last txlog.Entry, err error) {
	var size int64
	for last.Version = t.WrittenThrough(); last.Version < t.Version; {
		entries, err := s.DB.Log(ctx, t.ID, last.Version, t.Version, entriesPerQuery)
		if err != nil {
			return nil, last, err
		}
		for _, last = range entries {
			if last.Outcomes.Rows.Count == 0 {
				continue
			}
			last.Outcomes.Effects = nil
			withRows = append(withRows, last)
			size += last.Outcomes.Rows.Bytes
			if size >= throttle.MaxWriteBytes || len(withRows) == limit {
				return withRows, last, nil
			}
		}
	}
	return withRows, last, nil
}

// gather gives a draft the rows of entries, until it is full.
func (s *Service) gather(ctx context.Context, d *draft, entries []txlog.Entry) error {
	for some := range slices.Chunk(entries, concurrentGets) {
		rows, errs := make([][]batch.CommitRows, len(some)), make([]error, len(some))
		var gets sync.WaitGroup
		for i := range some {
			gets.Go(func() { rows[i], errs[i] = s.readRows(ctx, d.table.ID, &some[i]) })
		}
		gets.Wait()
		for i, err := range errs {
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, batch.ErrDamagedRows) {
				d.lost[some[i].Outcomes.Rows.Object] = fmt.Errorf("the %d rows of version %d are lost: %w", some[i].Outcomes.Rows.Count, some[i].Version, err)
			} else if err != nil {
				return fmt.Errorf("reading the rows of version %d: %w", some[i].Version, err)
			}
			if err := d.add(&some[i], rows[i]); err != nil {
				return err
			}
			if d.full() {
				return nil
			}
		}
	}
	return nil
}

func (s *Service) readRows(ctx context.Context, tableID string, entry *txlog.Entry) (rows []batch.CommitRows, err error) {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	stored := entry.Outcomes.Rows
	var object []byte
	// One bad read must not cost the rows.
	for range 2 {
		if object, err = s.readObject(ctx, stored); err != nil {
			return nil, err
		}
		rows, err = batch.ReplayRows(entry, object)
		if !errors.Is(err, batch.ErrDamagedRows) {
			break
		}
	}
	if errors.Is(err, batch.ErrDamagedRows) {
		copied := objectkey.DamagedRows(tableID, entry.Version)
		return nil, cmp.Or(s.Bucket.Put(ctx, copied, object), fmt.Errorf("%w; a copy is at %s", err, copied))
	}
	// Resends may be most of the object, and must not keep it in memory.
	for i := 0; int64(len(object)) > 2*stored.Bytes && i < len(rows); i++ {
		rows[i].Runs = slices.Clone(rows[i].Runs)
	}
	return rows, err
}

func (s *Service) readObject(ctx context.Context, stored txlog.StoredRows) ([]byte, error) {
	object := s.Recent.Take(stored)
	switch {
	case object != nil:
		return object, nil
	case stored.Shared != nil:
		return s.Bucket.GetRange(ctx, stored.Object, *stored.Shared)
	}
	return s.Bucket.Get(ctx, stored.Object, batch.MaxObjectBytes)
}

// finish follows a write that has applied. Only that shows that a missing object was not deleted by a faster replica.
func (s *Service) finish(ctx context.Context, d *draft) error {
	for key, cause := range d.lost {
		s.Health.SetAside(ctx, d.table.ID, key, cause)
	}
	if err := s.Hook.Pass(Committed); err != nil {
		return err
	}
	if d.table.Keyed() {
		return nil // clean-up keeps its rows objects for backups
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	// What is left after a failure, clean-up deletes.
	needed, err := s.DB.NeededRows(ctx, d.objects)
	if err == nil {
		slices.Sort(needed)
		_ = s.Bucket.Delete(ctx, slices.DeleteFunc(d.objects, func(key string) bool {
			_, isNeeded := slices.BinarySearch(needed, key)
			return isNeeded
		}))
	}
	return nil
}
