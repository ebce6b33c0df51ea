package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

// The steps of a generation, for a loop.Hook.
const (
	Begun   = "snapshot begun"
	Written = "snapshot written"
)

// ErrOvertaken ends a generation that is not due, has been replaced by a newer one or is no longer wanted. Callers do
// not treat it as a failure.
var ErrOvertaken = errors.New("another generation has taken over")

// Owner is a table or a stage that has checkpoints.
type Owner interface {
	// Prefix is the folder of all the owner's checkpoints.
	Prefix() string
	// Lock lets decide change the owner's record while its row is held. An error from decide undoes that.
	Lock(ctx context.Context, decide func(record Record, now time.Time) error) error
}

// Record is an owner's state, while its row is locked.
type Record interface {
	Checkpoints() *table.Checkpoints
	// Prepare decides what the next checkpoint will hold, or reports that none is due.
	Prepare(now time.Time) (content Content, due bool)
	// Wanted reports whether a checkpoint would still be of use.
	Wanted() bool
	Install(ref table.CheckpointRef, covered Coverage)
}

// Content is what a new checkpoint adds to the installed one.
type Content interface {
	Changes(ctx context.Context) Changes
	// Whole reports whether the changes add every file, and so go over nothing.
	Whole() bool
	// Coverage is known once the changes have been read.
	Coverage() Coverage
}

// Coverage is the last version, or layer, that a checkpoint covers, and the count of removals up to it.
type Coverage struct{ Through, Removals int64 }

// Generate writes an owner's next checkpoint, and installs it unless a newer generation has begun meanwhile. It returns
// the owner's updated record.
func (s *Store) Generate(ctx context.Context, owner Owner, hook loop.Hook) (table.Checkpoints, error) {
	g, err := begin(ctx, owner)
	if err != nil {
		return table.Checkpoints{}, err
	}
	if err := hook.Pass(Begun); err != nil {
		return table.Checkpoints{}, err
	}
	ref, failure := s.write(ctx, g)
	if err := hook.Pass(Written); err != nil {
		return table.Checkpoints{}, err
	}
	return g.end(ctx, ref, failure)
}

// generation is one try at writing a checkpoint.
type generation struct {
	owner   Owner
	number  int64
	base    table.CheckpointRef
	content Content
}

func begin(ctx context.Context, owner Owner) (g generation, err error) {
	err = owner.Lock(ctx, func(record Record, now time.Time) error {
		content, due := record.Prepare(now)
		if !due || !record.Checkpoints().Begin(now) {
			return ErrOvertaken
		}
		g = generation{owner: owner, number: record.Checkpoints().Generation, base: record.Checkpoints().Installed, content: content}
		if content.Whole() {
			g.base = table.CheckpointRef{}
		}
		return nil
	})
	return g, err
}

// renew extends the generation's lease.
func (g generation) renew(ctx context.Context) error {
	return g.owner.Lock(ctx, func(record Record, now time.Time) error {
		if !record.Wanted() || !record.Checkpoints().Renew(g.number, now) {
			return ErrOvertaken
		}
		return nil
	})
}

// end installs the checkpoint, unless writing it failed. It gives up the lease either way, so that the next try need not
// wait for that to expire.
func (g generation) end(ctx context.Context, ref table.CheckpointRef, failure error) (after table.Checkpoints, err error) {
	err = g.owner.Lock(ctx, func(record Record, _ time.Time) error {
		if !record.Checkpoints().End(g.number) {
			return ErrOvertaken
		}
		if !record.Wanted() {
			failure = ErrOvertaken
		}
		if failure == nil {
			record.Install(ref, g.content.Coverage())
		}
		after = *record.Checkpoints()
		return nil
	})
	return after, cmp.Or(err, failure)
}
