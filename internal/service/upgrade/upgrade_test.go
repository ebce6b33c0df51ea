package upgrade_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/service/upgrade"
	"github.com/weir/weir/storage/postgres"
)

// installation is Postgres as the watcher sees it.
type installation struct {
	postgres.Levels
	down bool
}

func (i *installation) ReportLevel(context.Context) (postgres.Levels, error) {
	if i.down {
		return postgres.Levels{}, fault.Outage("Postgres", nil)
	}
	return i.Levels, nil
}

func (i *installation) RaiseLevel(context.Context, postgres.Levels) (bool, error) {
	i.Installed = postgres.Level
	return true, nil
}

func TestTheLevelRisesOnlyAfterTenQuietChecksInARow(t *testing.T) {
	// Each letter is a check: o finds a new sign of an older replica, q finds none, and x fails.
	for checks, wantUnderWay := range map[string]bool{
		"q":                      false,
		"o":                      true,
		"oqqqqqqqqq":             true,
		"oqqqqqqqqqq":            false,
		"oqqqqqqqqqoqqqqqqqqq":   true,
		"oqqqqqqqqqxqqqqqqqqqq":  true,
		"oqqqqqqqqqxqqqqqqqqqqq": false,
	} {
		db := &installation{Levels: postgres.Levels{Installed: 1}}
		watcher := upgrade.NewWatcher(db, slog.New(slog.DiscardHandler))
		for i, check := range checks {
			db.down = check == 'x'
			if check == 'o' {
				db.OlderSeenAt = time.Unix(int64(1000-i), 0) // the clock may even run backwards
			}
			if err := watcher.Check(t.Context()); (err != nil) != db.down {
				t.Fatalf("%s: check %d: %v", checks, i, err)
			}
		}
		refusal := watcher.Require("this")
		if fault.Is(refusal, fault.Unavailable) != wantUnderWay || (db.Installed == 1) != wantUnderWay {
			t.Errorf("%s: the level is %d, and a new form gets %v", checks, db.Installed, refusal)
		}
	}
}
