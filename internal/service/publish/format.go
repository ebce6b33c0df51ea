// Package publish keeps tables readable in other formats.
//
// A Format supplies the bytes to write and a state of its own. A Publisher runs it in passes, one table at a time. The main
// work of a pass is a step: it publishes the log from the format's cursor through a later version. These rules hold:
//
//   - A step is saved in Postgres before its first PUT. Its bytes must follow from that record and the log alone, so that any
//     replica that writes them, however late, writes the same.
//   - Every save is a compare-and-set. The lease on a table only saves duplicate work.
//   - The cursor moves only after the step's last PUT, and clean-up never passes a cursor.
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
	// State is what the publisher saves.
	State() ([]byte, error)
	// DueAt is when there is next work to do, on Postgres's clock, if the table stays as it is.
	DueAt() time.Time
	// Behind reports whether a step is due.
	Behind() bool
	// NextStep returns the step that the state has recorded, or else records a new one there. It writes nothing.
	NextStep(ctx context.Context) (Step, error)
	// Maintain does what is due besides steps.
	Maintain(ctx context.Context) error
	// Repair undoes writes that an earlier pass may have made after it had lost its lease. It runs without one.
	Repair(ctx context.Context) error
}

// Step publishes the log from the end of the step before it through a version.
type Step struct {
	// WrittenThrough is the last version whose rows it shows whole, and so where the cursor moves. It is 0 if that has not changed.
	WrittenThrough int64
	// Resumed is set if the step was in the stored state already.
	Resumed bool
	// Write puts the step's objects, and marks it as finished in the state.
	Write func(ctx context.Context) error
}

// The points of a pass, for a loop.Hook. An error at Started keeps a publisher from doing anything.
const (
	Started   = "publisher: started"
	Recorded  = "publisher: step recorded"
	Published = "publisher: step published"
)
