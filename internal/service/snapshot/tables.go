package snapshot

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/postgres"
)

const (
	snapshotting = "writing a snapshot"
	// maxStepBytes bounds the log that one snapshot takes in, and so its memory.
	maxStepBytes  = 24 << 20
	checkInterval = 2 * time.Second
)

// ErrOvertaken ends a generation that is no longer wanted. It is no fault.
var ErrOvertaken = errors.New("another generation has taken over")

// Triggers say after how much change a table gets a snapshot.
type Triggers struct{ Entries, Removals int64 }

// Service writes the snapshots of tables. They are made from the log, never from the file rows, so that they can vouch
// for those rows.
type Service struct {
	catalog  *catalog.Catalog
	store    *Store
	metrics  *metrics.Metrics
	triggers Triggers
	writers  *loop.Pool
}

// NewService makes the service.
func NewService(tables *catalog.Catalog, store *Store, m *metrics.Metrics, triggers Triggers) *Service {
	s := &Service{catalog: tables, store: store, metrics: m, triggers: triggers}
	s.writers = loop.NewPool(1, s.turn)
	return s
}

// TablePrefix is the folder of a table's snapshots in the server's bucket.
func TablePrefix(tableID string) string { return table.OwnPrefix(tableID) + "snapshots/" }

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.writers.Run(ctx) })
	loop.Every(ctx, s.catalog.Log, "finding tables for snapshots", checkInterval, nil, func(context.Context) error {
		for _, t := range s.catalog.All() {
			if s.due(t) || t.Failing(snapshotting) {
				s.Request(t.ID)
			}
		}
		return nil
	})
	work.Wait()
}

// Request has a table's snapshot brought forward, whatever the triggers say.
func (s *Service) Request(tableID string) { s.writers.Kick(tableID) }

func (s *Service) due(t *table.Table) bool {
	return t.Version-t.Snapshots.Through >= s.triggers.Entries || t.Removals-t.Snapshots.Removals >= s.triggers.Removals
}

func (s *Service) turn(ctx context.Context, tableID string) (again bool) {
	t, _ := s.catalog.Watch(tableID)
	if t == nil || t.Snapshots.BusyUntil.After(s.catalog.Clock()) {
		return false
	} else if t.Version == t.Snapshots.Through {
		s.catalog.Report(ctx, tableID, snapshotting, nil)
		return false
	}
	start := time.Now()
	err := loop.Guard(s.catalog.Log, func() error { return s.write(ctx, tableID) })
	if !errors.Is(err, ErrOvertaken) && ctx.Err() == nil {
		s.metrics.Snapshot.Observe(start, err)
		s.catalog.Report(ctx, tableID, snapshotting, err)
	}
	return false
}

// record changes a table's record of its snapshots, unless decide refuses.
func (s *Service) record(ctx context.Context, tableID string, decide func(*table.Snapshots, time.Time) bool) (*table.State, error) {
	return s.catalog.Change(ctx, tableID, table.Need{}, func(tx *postgres.Tx) error {
		if !decide(&tx.Snapshots, tx.Now) {
			return ErrOvertaken
		}
		return nil
	})
}

func (s *Service) write(ctx context.Context, tableID string) error {
	t, err := s.record(ctx, tableID, (*table.Snapshots).Begin)
	if err != nil {
		return err
	}
	g := Generation{Prefix: TablePrefix(tableID), Number: t.Snapshots.Generation}
	g.Renew = func(ctx context.Context) error {
		_, err := s.record(ctx, tableID, func(r *table.Snapshots, now time.Time) bool { return r.Renew(g.Number, now) })
		return err
	}
	replay := &Replay{Stores: s.catalog.Stores, Table: t.Table, MaxBytes: maxStepBytes}
	ref, failure := s.store.Write(ctx, g, t.Snapshots.Installed, replay.Changes(ctx))
	_, err = s.record(ctx, tableID, func(r *table.Snapshots, _ time.Time) bool {
		running := r.End(g.Number)
		if running && failure == nil {
			r.Installed, r.Through, r.Removals = ref, replay.Through, r.Removals+replay.Removals
		}
		return running
	})
	return cmp.Or(failure, err)
}
