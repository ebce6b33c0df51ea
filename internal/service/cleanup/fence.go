package cleanup

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/objects"
)

const (
	// fenceLag is how far the fence stays behind the present, so that a healthy flush never meets it.
	fenceLag = 4 * time.Second
	// orphanInterval spaces out the listings of a table's transaction objects.
	orphanInterval = 3 * time.Second
)

// queueAge is a measurement of a table's queue: at the time at, it held no entry from before the time oldest.
type queueAge struct{ at, oldest time.Time }

// forgetVerdicts deletes the verdicts that are past their retention.
//
// A queued copy of a commit must not outlive its verdict, or it would be judged twice. So the retention is counted back
// from the oldest queued entry, and the fence is first raised against batches that were read before the queue was
// measured.
func (p *pass) forgetVerdicts(ctx context.Context) (more bool, err error) {
	retention := p.t.Retention.CommitSeconds
	if p.queue.at.After(p.now) {
		p.queue = queueAge{} // the clock has stepped back
	}
	if p.queue.at.IsZero() {
		due, err := p.DB.HasVerdictsBefore(ctx, p.t.ID, p.ago(retention))
		if err != nil || !due {
			return false, err
		}
		depth, err := p.Queue.Depth(ctx, p.t.ID)
		if err != nil {
			return false, err
		}
		p.queue = queueAge{at: p.Clock.Now(), oldest: p.earliest.Add(-depth.Oldest)}
	}
	if p.now.Sub(p.queue.at) < fenceLag {
		p.revisitSoon = true
		return false, nil
	}
	before := p.queue.oldest.Add(-retention.Duration())
	due, err := p.DB.HasVerdictsBefore(ctx, p.t.ID, before)
	if !due || err != nil {
		p.queue = queueAge{}
		return false, err
	}
	if err := p.raiseFence(ctx, p.queue.at); err != nil {
		return false, err
	}
	_, err = p.DB.ForgetVerdicts(ctx, p.t.ID, before, stepRows)
	return true, err
}

// raiseFence makes the table refuse batches that were read before the given time. It never goes by the table cache, since a
// fence can be lowered.
func (p *pass) raiseFence(ctx context.Context, at time.Time) error {
	_, err := p.Gate.Decide(ctx, p.t.ID, tablestate.Need{}, func(state *tablestate.State) error { return retention.RaiseFence(state, at) })
	return err
}

// deleteOrphans lists the next page of the table's transaction objects, and deletes the old ones that no log entry
// points to. After the last page it starts again.
func (p *pass) deleteOrphans(ctx context.Context) (more bool, err error) {
	if time.Since(p.orphansAt) < orphanInterval {
		return false, nil
	}
	p.orphansAt = time.Now()
	before := p.earliest.Add(-max(p.t.Retention.CommitSeconds.Duration(), fenceLag))
	listed, next, err := firstOf(p.Bucket.List(ctx, objectkey.Transactions(p.t.ID), p.orphansAfter), stepRows)
	if err != nil {
		return false, err
	}
	var old []string
	for _, object := range listed {
		read, byWorker := objectkey.ReadMarkOf(p.t.ID, object.Key)
		at := read.At
		if !byWorker {
			at = object.ModifiedAt // the log never points to a client's object, so it needs no fence
		}
		if at.Before(before) {
			old = append(old, object.Key)
		}
	}
	orphans, err := without(ctx, old, p.DB.Logged)
	if err != nil {
		return false, err
	}
	if len(orphans) > 0 {
		if err := p.condemnAndDelete(ctx, orphans, before); err != nil {
			return false, err
		}
	}
	p.orphansAfter = next
	return false, nil
}

func (p *pass) condemnAndDelete(ctx context.Context, orphans []string, before time.Time) error {
	if err := p.Hook.Pass(FoundOrphans); err != nil {
		return err
	}
	if err := p.raiseFence(ctx, before); err != nil {
		return err
	}
	// A slow worker may have committed one before the fence went up. None can after.
	orphans, err := without(ctx, orphans, p.DB.Logged)
	if err != nil {
		return err
	}
	orphans, err = p.recordRowFiles(ctx, orphans, before)
	if err != nil {
		return err
	}
	return p.setAside(ctx, p.Bucket.Delete(ctx, orphans))
}

// firstOf reads up to limit objects of a listing. next is the key after which to go on, or "" at the end.
func firstOf(listing iter.Seq2[objects.Info, error], limit int) (listed []objects.Info, next string, err error) {
	for object, err := range listing {
		if err != nil {
			return nil, "", err
		}
		listed = append(listed, object)
		if len(listed) == limit {
			return listed, object.Key, nil
		}
	}
	return listed, "", nil
}

func keysOf(listed []objects.Info) []string {
	keys := make([]string, len(listed))
	for i, object := range listed {
		keys[i] = object.Key
	}
	return keys
}

// lookUp returns those of the keys that something points to.
type lookUp = func(ctx context.Context, keys []string) ([]string, error)

// without filters the keys, in place, down to those that a lookup does not find.
func without(ctx context.Context, keys []string, find lookUp) ([]string, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	used, err := find(ctx, keys)
	slices.Sort(used)
	return slices.DeleteFunc(keys, func(key string) bool {
		_, found := slices.BinarySearch(used, key)
		return found
	}), err
}
