package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/service/health"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
)

const (
	// workSnapshot names this work in a table's WorkErrors.
	workSnapshot = "writing a snapshot"
	// maxStepBytes bounds how much of the log one snapshot reads, and so its memory.
	maxStepBytes  = 24 << 20
	checkInterval = 2 * time.Second
)

// Triggers say after how much change a table gets a snapshot.
type Triggers struct{ Entries, Removals int64 }

// Deps are what the service works with.
type Deps struct {
	Store    *Store
	History  *history.Reader
	View     *catalog.View
	Gate     *catalog.Gate
	Clock    *catalog.Clock
	Health   *health.Reporter
	Metrics  *metrics.Metrics
	Log      *slog.Logger
	Triggers Triggers
}

// Service writes the snapshots of tables. They are made from the log, never from the file rows, so that the rows can be
// checked against them.
type Service struct {
	Deps
	writers *loop.Pool
}

// NewService makes the service.
func NewService(deps Deps) *Service {
	s := &Service{Deps: deps}
	s.writers = loop.NewPool(1, s.turn)
	return s
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.writers.Run(ctx) })
	work.Go(func() { loop.Every(ctx, s.Log, "finding tables for snapshots", checkInterval, nil, s.requestDue) })
	work.Wait()
}

// Request asks for a new snapshot of a table, whatever the triggers say.
func (s *Service) Request(tableID string) { s.writers.Kick(tableID) }

func (s *Service) requestDue(context.Context) error {
	for _, t := range s.View.All() {
		entries := t.Version - t.Snapshots.Through
		removals := t.Removals - t.Snapshots.Removals
		if entries >= s.Triggers.Entries || removals >= s.Triggers.Removals || t.Failing(workSnapshot) {
			s.Request(t.ID)
		}
	}
	return nil
}

func (s *Service) turn(ctx context.Context, tableID string) (again bool) {
	t := s.View.Get(tableID)
	if t == nil || t.Snapshots.BusyUntil.After(s.Clock.Now()) {
		return false
	}
	if t.Version == t.Snapshots.Through {
		s.Health.Report(ctx, tableID, workSnapshot, nil)
		return false
	}
	start := time.Now()
	err := loop.Guard(s.Log, func() error {
		_, err := s.Store.Generate(ctx, tableOwner{s, tableID}, nil)
		return err
	})
	if !errors.Is(err, ErrOvertaken) && ctx.Err() == nil {
		s.Metrics.Snapshot.Observe(start, err)
		s.Health.Report(ctx, tableID, workSnapshot, err)
	}
	return false
}

// tableOwner is a table as an Owner.
type tableOwner struct {
	service *Service
	id      string
}

func (o tableOwner) Prefix() string { return objectkey.Snapshots(o.id) }

func (o tableOwner) Lock(ctx context.Context, decide func(Record, time.Time) error) error {
	_, err := o.service.Gate.Decide(ctx, o.id, table.Need{}, func(state *table.State) error {
		return decide(tableRecord{state.Table, o.service.History}, state.Now)
	})
	return err
}

// tableRecord is a table as a Record.
type tableRecord struct {
	table   *table.Table
	history *history.Reader
}

func (r tableRecord) Snapshots() *table.Snapshots { return &r.table.Snapshots }

func (r tableRecord) Wanted() bool { return true }

func (r tableRecord) Prepare(time.Time) (Content, bool) {
	return &Replay{History: r.history, Table: r.table, MaxBytes: maxStepBytes}, true
}

func (r tableRecord) Install(ref table.SnapshotRef, covered Coverage) {
	r.table.Snapshots.Install(ref, covered.Through, covered.Removals)
}
