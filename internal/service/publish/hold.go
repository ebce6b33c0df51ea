package publish

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// holdFor outlasts the pause between ticks, so that a busy table stays with one replica.
	holdFor = 4 * time.Second
	// RenewAfter is how long work may go on between two calls of Hold.
	RenewAfter = time.Second
)

// Hold keeps other replicas away during long work, and stops one that has been overtaken.
func (p *Pass) Hold(ctx context.Context) error {
	if time.Since(p.renewedAt) < RenewAfter {
		return nil
	}
	p.renewedAt = time.Now()
	return takenUnless(p.publisher.DB.LeasePublication(ctx, p.hold, nil))
}

// keepHolding covers an upload, which has no pauses in which to call Hold.
func (p *Pass) keepHolding(ctx context.Context) (stop func()) {
	waiting, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for loop.Sleep(waiting, RenewAfter) {
			_ = p.Hold(ctx) // the next save tells if the hold was lost
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// Save stores the publication's state, unless another replica has done so meanwhile.
func (p *Pass) Save(ctx context.Context) error {
	return p.saveWith(func(state []byte) error {
		return takenUnless(p.publisher.DB.LeasePublication(ctx, p.hold, state))
	})
}

func (p *Pass) saveAndMoveCursor(ctx context.Context, through int64) error {
	if p.deleted {
		return p.Save(ctx) // nothing follows its cursor any more
	}
	return p.saveWith(func(state []byte) error {
		_, err := p.publisher.Gate.Change(ctx, p.Table.ID, tablestate.Need{}, func(tx Tx) error {
			retention.MoveCursor(tx.State(), p.hold.Name, through)
			return takenUnless(tx.SavePublication(ctx, p.hold, state))
		})
		return err
	})
}

func (p *Pass) saveWith(store func(state []byte) error) error {
	state, err := p.publication.State()
	if err != nil {
		return fmt.Errorf("encoding the publisher's state: %w", err)
	}
	p.renewedAt = time.Now()
	if err := store(state); err != nil {
		return err
	}
	p.hold.Revision++
	p.unconfirmed = false
	return nil
}

func takenUnless(ours bool, err error) error {
	if err == nil && !ours {
		return errTaken
	}
	return err
}
