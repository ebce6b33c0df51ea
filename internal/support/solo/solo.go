// Package solo lets one piece of work run with nothing else heavy beside it.
//
// A replica that dies of too little memory cannot tell which work was at fault, unless there was only one.
package solo

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/fault"
)

const everything = math.MaxInt32

var errBusy = fault.Errorf(fault.Unavailable, "this replica is trying a commit at which others have died")

// Lock is a read-write lock whose waits can be cancelled. A waiting Exclusive holds back later calls of Share.
type Lock struct{ shares *semaphore.Weighted }

// NewLock makes a lock.
func NewLock() *Lock { return &Lock{shares: semaphore.NewWeighted(everything)} }

// Share waits until no work runs alone. release may be called more than once.
func (l *Lock) Share(ctx context.Context) (release func(), err error) {
	if l.shares.Acquire(ctx, 1) != nil {
		return nil, errBusy
	}
	return sync.OnceFunc(func() { l.shares.Release(1) }), nil
}

// Exclusive waits until all other work has ended, and keeps new work out until downgrade. From then on the caller has a
// share, so that no other work counts as alone beside it. Both functions may be called more than once.
func (l *Lock) Exclusive(ctx context.Context) (downgrade, release func(), err error) {
	if l.shares.Acquire(ctx, everything) != nil {
		return nil, nil, errBusy
	}
	downgrade = sync.OnceFunc(func() { l.shares.Release(everything - 1) })
	return downgrade, sync.OnceFunc(func() {
		downgrade()
		l.shares.Release(1)
	}), nil
}

// Shared runs work under Share.
func (l *Lock) Shared(ctx context.Context, work func() error) error {
	release, err := l.Share(ctx)
	if err != nil {
		return err
	}
	defer release()
	return work()
}
