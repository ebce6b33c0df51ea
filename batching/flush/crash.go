package flush

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

// This file finds the commit that keeps killing replicas. A crash counts against a commit only if the replica was doing no
// other heavy work.

const (
	// fatalCrashes is how many replicas must have died at a commit, flushed alone, before it is rejected.
	fatalCrashes = 2
	// A suspect holds up the replica's other work for at most firstPatience. That doubles with each further crash, in case the
	// commit is slow to kill.
	firstPatience, maxDoublings = 5 * time.Second, 5
)

// judgeSuspect takes one commit of an entry at which replicas have died, and rejects it if they keep dying at it.
func (f *flusher) judgeSuspect(ctx context.Context, c *claim, commit []txlog.Commit) error {
	patience := firstPatience << min(c.crashes-redis.SuspectCrashes, maxDoublings)
	// Other turns may be waiting for this one's worker.
	f.slot.release()
	f.leaveSolo()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	downgrade, release, err := f.Solo.Exclusive(waiting)
	if err != nil {
		return f.Solo.Shared(ctx, func() error { return f.judge(ctx, c, commit) })
	}
	defer release()
	crashes, err := f.Stream.Suspect(ctx, f.tableID, f.Replica, commit[0].ID)
	if err != nil {
		return err
	}
	if crashes >= fatalCrashes {
		cause := fmt.Errorf("%d replicas in a row died while they flushed it, perhaps for lack of memory", c.crashes)
		return f.rejectNext(ctx, c, batch.EncodeEntry(commit), cause, false)
	}
	// Other work may go on only once a crash would no longer count against the commit.
	unmark := sync.OnceFunc(func() {
		for ctx.Err() == nil && f.clearSuspect(ctx) != nil {
			loop.Sleep(ctx, retryPause)
		}
		downgrade()
	})
	defer unmark()
	defer time.AfterFunc(patience, unmark).Stop()
	return f.judge(ctx, c, commit)
}

func (f *flusher) clearSuspect(ctx context.Context) error {
	_, err := f.Stream.Suspect(ctx, f.tableID, f.Replica, "")
	return err
}
