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
	// leaseFor outlasts the pause between steps, so that a busy table stays with one replica.
	leaseFor = 4 * time.Second
	// RenewAfter is how long work may go on between two calls of Renew.
	RenewAfter = time.Second
)

// Renew extends the lease during long work. It fails if another replica has taken over.
func (p *Pass) Renew(ctx context.Context) error {
	if time.Since(p.renewedAt) < RenewAfter {
		return nil
	}
	p.renewedAt = time.Now()
	return takenUnless(p.publisher.DB.LeasePublication(ctx, p.lease, nil))
}

// keepRenewing covers an upload, which has no pauses in which to call Renew.
func (p *Pass) keepRenewing(ctx context.Context) (stop func()) {
	waiting, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for loop.Sleep(waiting, RenewAfter) {
			_ = p.Renew(ctx) // the next save tells if the lease was lost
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
		return takenUnless(p.publisher.DB.LeasePublication(ctx, p.lease, state))
	})
}

func (p *Pass) saveAndMoveCursor(ctx context.Context, through int64) error {
	if p.deleted {
		return p.Save(ctx) // nothing follows its cursor any more
	}
	return p.saveWith(func(state []byte) error {
		_, err := p.publisher.Gate.Change(ctx, p.Table.ID, tablestate.Need{}, func(tx Tx) error {
			retention.MoveCursor(tx.State(), p.lease.Name, through)
			return takenUnless(tx.SavePublication(ctx, p.lease, state))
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
	p.lease.Revision++
	p.unconfirmed = false
	return nil
}

func takenUnless(ours bool, err error) error {
	if err == nil && !ours {
		return errTaken
	}
	return err
}
