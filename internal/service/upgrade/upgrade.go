// Package upgrade decides when this release's new stored forms may be written. It is not offered to other programs.
//
// Every replica gives a sign of life each second. Once those of older releases have stopped, one replica raises the
// installation's level. From then on Postgres refuses all changes of an older replica that comes back.
package upgrade

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/postgres"
)

const (
	checkInterval = time.Second
	checkTimeout  = 3 * time.Second
	// quietChecks is how many checks in a row must find no new sign of an older replica. A failed check starts the count
	// again, since the older replica may only have met the same outage.
	quietChecks = 10
)

// ErrOutdated is what a replica is told once a newer release has raised the level.
var ErrOutdated = errors.New("a newer release of Weir has taken over this database: replace this replica")

// DB is what the watcher asks of Postgres.
type DB interface {
	ReportLevel(ctx context.Context) (postgres.Levels, error)
	RaiseLevel(ctx context.Context, seen postgres.Levels) (raised bool, err error)
}

// Watcher follows the installation's level, and raises it when it may.
type Watcher struct {
	db    DB
	log   *slog.Logger
	level atomic.Int64
	// olderSeenAt and quiet belong to Check.
	olderSeenAt time.Time
	quiet       int
}

// NewWatcher makes a watcher. It knows the level once Check has succeeded.
func NewWatcher(db DB, log *slog.Logger) *Watcher { return &Watcher{db: db, log: log} }

// Run checks until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	loop.Every(ctx, w.log, "watching for other releases", checkInterval, nil, w.Check)
}

// UnderWay reports whether replicas of an older release may still be running.
func (w *Watcher) UnderWay() bool { return w.level.Load() < postgres.Level }

// Require refuses something that needs a new stored form, until no older replica can meet that form.
func (w *Watcher) Require(what string) error {
	if w.UnderWay() {
		return fault.Errorf(fault.Unavailable, "an upgrade is under way, and %s must wait until the last older replica has stopped", what)
	}
	return nil
}

// Ready refuses once this replica is outdated.
func (w *Watcher) Ready() error {
	if w.level.Load() > postgres.Level {
		return fault.Errorf(fault.Unavailable, "%v", ErrOutdated)
	}
	return nil
}

// Check gives a sign of life, and raises the level if no older replica is left.
func (w *Watcher) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	seen, err := w.db.ReportLevel(ctx)
	if err != nil {
		w.quiet = 0
		return err
	}
	if seen.Installed >= postgres.Level {
		return w.reached(seen.Installed)
	}
	if !w.olderAreGone(seen) {
		return nil
	}
	raised, err := w.db.RaiseLevel(ctx, seen)
	if !raised {
		return err
	}
	return w.reached(postgres.Level)
}

// olderAreGone counts checks, not seconds, so that no step of any clock can cut the wait short.
func (w *Watcher) olderAreGone(seen postgres.Levels) bool {
	if seen.OlderSeenAt.IsZero() {
		return true // a fresh installation
	}
	if w.olderSeenAt.IsZero() {
		w.log.Info("an upgrade is under way: new features wait until the last older replica has stopped")
	}
	if !seen.OlderSeenAt.Equal(w.olderSeenAt) {
		w.olderSeenAt = seen.OlderSeenAt
		w.quiet = 0
	}
	w.quiet++
	return w.quiet > quietChecks
}

func (w *Watcher) reached(level int) error {
	if w.UnderWay() && !w.olderSeenAt.IsZero() {
		w.log.Info("the upgrade is complete")
	}
	w.level.Store(int64(level))
	if level > postgres.Level {
		return ErrOutdated
	}
	return nil
}
