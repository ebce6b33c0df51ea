// Package erasing describes erasures, which take chosen rows out of a table and out of its past.
package erasing

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

// FormatVersion is that of the stored record.
const FormatVersion = 1

// State is how far an erasure has come.
type State string

// Once it is Hidden, no reader of the newest version sees the rows. Once it is Erased, no data object holds them.
const (
	Running State = "running"
	Hidden  State = "hidden"
	Erased  State = "erased"
	Failed  State = "failed"
)

// Condition holds for a row whose field has one of the values.
type Condition struct {
	// Column is the name that the field had when it was asked for.
	Column  string           `json:"column"`
	FieldID int              `json:"fieldId"`
	Values  []jsontext.Value `json:"values,omitempty"`
}

// Erasure is the request to erase the rows for which all conditions hold, and the record of what has been done.
type Erasure struct {
	FormatVersion int         `json:"formatVersion"`
	ID            string      `json:"id"`
	TableID       string      `json:"tableId"`
	By            string      `json:"by,omitzero"`
	Where         []Condition `json:"where"`
	// SchemaID is that of a schema which has the conditions' fields.
	SchemaID int           `json:"schemaId"`
	Grace    table.Seconds `json:"grace"`
	State    State         `json:"state"`
	// Detail says what it waits for, or why it has failed.
	Detail string `json:"detail,omitzero"`
	// Version is the first that is known to lack the rows.
	Version      int64     `json:"version,omitzero"`
	CreatedAt    time.Time `json:"createdAt"`
	HiddenAt     time.Time `json:"hiddenAt,omitzero"`
	ErasedAt     time.Time `json:"erasedAt,omitzero"`
	BoundsGoneAt time.Time `json:"boundsGoneAt,omitzero"`
	// Rows and Files count what its jobs have taken out and rewritten. Their commits keep them, beside the record.
	Rows  int64 `json:"-"`
	Files int64 `json:"-"`
	// Deleted counts objects, and DeadLetters those that it has deleted or cut.
	Deleted       int64    `json:"deleted,omitzero"`
	DeadLetters   int64    `json:"deadLetters,omitzero"`
	RemovedTags   []string `json:"removedTags,omitempty"`
	DroppedStages []string `json:"droppedStages,omitempty"`
}

// NewID makes an id that sorts by its time.
func NewID(now time.Time) string { return fmt.Sprintf("%013x-%s", now.UnixMicro(), ident.RandomHex(8)) }

// NoErasure says that none has this id.
func NoErasure(id string) *fault.Error {
	return fault.Errorf(fault.ErasureNotFound, "there is no erasure %.80q", id)
}

// Key tells the erasure from those of all tables.
func (e *Erasure) Key() string { return e.TableID + e.ID }

// End gives it a state in which it looks for no more rows, and so forgets their values.
func (e *Erasure) End(state State) {
	e.State = state
	for i := range e.Where {
		e.Where[i].Values = nil
	}
}

// BoundsUntil is when the last statistics that may quote an erased value have gone. Until that has been seen it is an estimate,
// and never in the past. It is zero for an erasure that has failed.
func (e *Erasure) BoundsUntil(r table.Retention, now time.Time) time.Time {
	if !e.BoundsGoneAt.IsZero() || e.State == Failed {
		return e.BoundsGoneAt
	}
	from := e.ErasedAt
	if from.IsZero() {
		from = now.Add(e.Grace.Duration())
	}
	// Iceberg's snapshots expire, and their manifests are then marked and swept.
	estimate := from.Add(max(r.LogSeconds, r.CommitSeconds+2*r.RemovedFileSeconds, 3*r.RemovedFileSeconds).Duration())
	return now.Add(max(estimate.Sub(now), time.Minute))
}
