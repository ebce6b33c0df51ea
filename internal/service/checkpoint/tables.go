package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
)

const (
	// workCheckpoint names this work in a table's WorkErrors.
	workCheckpoint = "writing a snapshot"
	// maxStepBytes bounds how much of the log one checkpoint reads, and so its memory.
	maxStepBytes  = 24 << 20
	checkInterval = 2 * time.Second
)

// Triggers say after how much change a table gets a checkpoint.
type Triggers struct{ Entries, Removals int64 }

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
}

// Deps are what the service works with.
type Deps struct {
	DB       DB
	Store    *Store
	History  *history.Reader
	Cache    *tablecache.Cache
	Gate     *tablegate.Gate
	Clock    *pgclock.Clock
	Health   *health.Reporter
	Metrics  *metrics.Metrics
	Log      *slog.Logger
	Triggers Triggers
}

// Service writes the checkpoints of tables. They are made from the log, so that the file rows can be checked against
// them. Only when an object has been lost is one made from the rows.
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
	loop.Together(ctx, s.writers.Run, loop.Periodic(s.Log, "finding tables for snapshots", checkInterval, s.requestDue))
}

// Request asks for a new checkpoint of a table, whatever the triggers say.
func (s *Service) Request(tableID string) { s.writers.Kick(tableID) }

func (s *Service) requestDue(context.Context) error {
	for _, t := range s.Cache.All() {
		entries := t.Version - t.Checkpoints.Through
		removals := t.Removals - t.Checkpoints.Removals
		if entries >= s.Triggers.Entries || removals >= s.Triggers.Removals || t.Failing(workCheckpoint) {
			s.Request(t.ID)
		}
	}
	return nil
}

func (s *Service) turn(ctx context.Context, tableID string) (again bool) {
	t := s.Cache.Get(tableID)
	if t == nil || t.Checkpoints.Busy(s.Clock.Now()) {
		return false
	}
	if t.Version == t.Checkpoints.Through {
		s.Health.Report(ctx, tableID, workCheckpoint, nil)
		return false
	}
	start := time.Now()
	err := loop.Guard(s.Log, func() error {
		_, err := s.Store.Generate(ctx, tableOwner{service: s, id: tableID}, nil)
		if errors.Is(err, history.ErrDamaged) || errors.Is(err, errWrongDigest) || errors.Is(err, fs.ErrNotExist) {
			return s.generateFromRows(ctx, tableID, err)
		}
		return err
	})
	if !errors.Is(err, ErrOvertaken) && ctx.Err() == nil {
		s.Metrics.Checkpoint.Observe(start, err)
		s.Health.Report(ctx, tableID, workCheckpoint, err)
	}
	return false
}

// generateFromRows makes a checkpoint that needs neither the log nor the last checkpoint, one of which has lost an object.
func (s *Service) generateFromRows(ctx context.Context, tableID string, damage error) error {
	_, err := s.Store.Generate(ctx, tableOwner{service: s, id: tableID, fromRows: true}, nil)
	if err == nil {
		s.Health.SetAside(ctx, tableID, objectkey.Checkpoints(tableID), fmt.Errorf("a snapshot was made from the file rows: %w", damage))
	}
	return err
}

// fileRows are a table's files as Content.
type fileRows struct {
	db    DB
	table *table.Table
}

func (r fileRows) Whole() bool { return true }

func (r fileRows) Coverage() Coverage {
	return Coverage{Through: r.table.Version, Removals: r.table.Removals}
}

func (r fileRows) Changes(ctx context.Context) Changes {
	return Adding(r.db.AllFiles(ctx, r.table.ID, r.table.Version, "", "", maxChunkFiles))
}

// tableOwner is a table as an Owner.
type tableOwner struct {
	service  *Service
	id       string
	fromRows bool
}

func (o tableOwner) Prefix() string { return objectkey.Checkpoints(o.id) }

func (o tableOwner) Lock(ctx context.Context, decide func(Record, time.Time) error) error {
	_, err := o.service.Gate.Decide(ctx, o.id, tablestate.Need{}, func(state *tablestate.State) error {
		return decide(tableRecord{state.Table, o}, state.Now)
	})
	return err
}

// tableRecord is a table as a Record.
type tableRecord struct {
	table *table.Table
	owner tableOwner
}

func (r tableRecord) Checkpoints() *table.Checkpoints { return &r.table.Checkpoints }

func (r tableRecord) Wanted() bool { return true }

func (r tableRecord) Prepare(time.Time) (Content, bool) {
	if r.owner.fromRows {
		return fileRows{r.owner.service.DB, r.table}, true
	}
	return &Replay{History: r.owner.service.History, Table: r.table, MaxBytes: maxStepBytes}, true
}

func (r tableRecord) Install(ref table.CheckpointRef, covered Coverage) {
	r.table.Checkpoints.Install(ref, covered.Through, covered.Removals)
}
