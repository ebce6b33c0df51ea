// Package publish is the frame that keeps tables readable in other formats.
//
// A format brings its bytes and its state. The frame gives it a named cursor into the log, a hold, and these rules:
//
//   - A tick is saved in Postgres before its first PUT. A format must make the tick's bytes follow from that record and
//     the log alone, so that whoever writes them, however late, writes the same.
//   - Every save is a compare-and-set. A replica's hold on a table only saves duplicate work.
//   - The cursor moves only after the tick's last PUT, and clean-up never passes a cursor.
//
// The lock order is a table's head row, then its row in publications.
package publish

import (
	"context"
	"time"

	"github.com/weir/weir/internal/model/table"
)

// Format is one way of publishing tables.
type Format interface {
	// Name names the format's cursor and its stored state, so it never changes.
	Name() string
	// Covers reports whether a table is published in this format.
	Covers(t *table.Table) bool
	// Open reads the stored state, which is nil at first, for the length of one pass.
	Open(pass *Pass, stored []byte) (Publication, error)
}

// Publication is one table in one format, during a pass.
type Publication interface {
	// State is what the frame saves.
	State() ([]byte, error)
	// DueAt is when there is next work to do, on Postgres's clock, if the table stays as it is.
	DueAt() time.Time
	// Behind reports whether a tick is due.
	Behind() bool
	// NextTick returns the tick that the state has recorded, or else records a new one there. It writes nothing.
	NextTick(ctx context.Context) (Tick, error)
	// Maintain does what is due besides ticks.
	Maintain(ctx context.Context) error
	// Mend undoes what an earlier pass may have put after another replica had moved on. It runs without the hold.
	Mend(ctx context.Context) error
}

// Tick publishes the log from the end of the tick before it through a version.
type Tick struct {
	Through int64
	// Resumed is set if the tick was in the stored state already.
	Resumed bool
	// Write puts the tick's objects, and marks it as finished in the state.
	Write func(ctx context.Context) error
}

// The steps of a pass, for a loop.Hook. An error at Started keeps a publisher from doing anything.
const (
	Started   = "publisher: started"
	Recorded  = "publisher: tick recorded"
	Published = "publisher: tick published"
)
