package tables

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/postgres"
)

const (
	// finishTimeout is how long a deletion waits for the table's last versions to be published, and releaseTimeout a release.
	finishTimeout, releaseTimeout = 5 * time.Second, 20 * time.Second
	// failingPatience is how long either waits for a queue whose flushing fails.
	failingPatience = 2 * time.Second
	// closedMargin keeps a queue closed while the table is being hidden, and closedFor once it is, for replicas that have yet to learn.
	closedMargin, closedFor = 5 * time.Second, time.Hour
	pollInterval            = 50 * time.Millisecond
	// releaseMemory is how long a repeat of a release gets its answer.
	releaseMemory = 10 * time.Minute
	// settleTime lets every replica learn of a change.
	settleTime = 1500 * time.Millisecond
)

var errFlushFails = fault.Errorf(fault.Unavailable, "the table's queue cannot be flushed, so the table is still there; its lastError says why")

// Delete forgets a table. All that it has accepted is still committed and published, unless that is stuck, and it can be undeleted
// for as long as it keeps removed files. With purge its queue is dropped at once, and if it deletes files, its objects go too.
func (s *Service) Delete(ctx context.Context, t *table.Table, by string, purge bool) error {
	how := postgres.Deletion{PurgeObjects: purge && t.Retention.DeleteFiles}
	if !purge {
		how.Keep = t.Retention.RemovedFileSeconds.Duration()
		draining, cancel := context.WithTimeout(ctx, releaseTimeout)
		defer cancel()
		// A table whose flushing is stuck can be deleted too.
		err := s.drain(draining, t.ID)
		if err != nil && !errors.Is(err, errFlushFails) {
			return err
		}
	}
	if err := s.hide(ctx, t.ID, how, purge); err != nil {
		return err
	}
	s.Log.Info("a table was deleted", "table", t.Name, "by", by, "purge", purge)
	if how.PurgeObjects {
		s.awaitPurge(ctx, t.ID)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	_ = s.Finisher.Finish(ctx, t.ID) // clean-up goes on with it
	return nil
}

// awaitPurge gives clean-up some time, so that a new table of the name can have the same location. A large table takes longer.
func (s *Service) awaitPurge(ctx context.Context, tableID string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	for loop.Sleep(ctx, 2*pollInterval) {
		purging, err := s.DB.Purging(ctx, tableID)
		if !purging && err == nil {
			return
		}
	}
}

// hide has the table's rows written first. With force, one whose files cannot be written goes without them.
func (s *Service) hide(ctx context.Context, tableID string, how postgres.Deletion, force bool) (err error) {
	how.WithoutRows = how.PurgeObjects
	for done := false; !done; {
		if !how.WithoutRows {
			err = s.Writer.WriteAll(ctx, tableID)
			if err != nil && !force {
				return err
			}
			how.WithoutRows = err != nil
		}
		if done, err = s.DB.DeleteTable(ctx, tableID, how); err != nil {
			return err
		}
		done = done || how.WithoutRows
	}
	s.Cache.Forget(tableID)
	s.Notifier.SendNow(ctx, tableID)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = s.Queue.CloseQueue(ctx, tableID, closedFor) // without Redis, nothing is accepted either
	return nil
}

// Undelete brings back the newest deleted table of a name.
func (s *Service) Undelete(ctx context.Context, name string) (*table.Table, error) {
	name = ident.ShortName(name)
	if err := ident.CheckTableName(name); err != nil {
		return nil, err
	}
	deleted, err := s.DB.LastDeleted(ctx, name, false)
	if err != nil {
		return nil, err
	}
	loop.Sleep(ctx, min(settleTime, deleted.DeletedAt.Add(settleTime).Sub(s.Clock.Now())))
	closing, err := deltalog.FindClosing(ctx, s.Objects, deleted.Location)
	if err != nil {
		return nil, err
	}
	t, err := s.DB.UndeleteTable(ctx, deleted.ID, name, func() error {
		// Writers whose commits were still queued have been told that the table is gone.
		if err := s.Queue.Drop(ctx, deleted.ID); err != nil {
			return err
		}
		return s.Objects.Delete(ctx, deleted.Location.Bucket, closing)
	})
	if fault.Is(err, fault.TableExists) {
		return nil, fault.Errorf(fault.TableExists, "another table has the name %q now: first rename that one through the catalog, or purge it if nobody needs it", name)
	}
	if err != nil {
		return nil, err
	}
	if err := s.Cache.Reread(ctx, t.ID); err != nil {
		return nil, err
	}
	s.Notifier.SendNow(ctx, t.ID)
	return t, nil
}

// Released is a table that now belongs to other writers.
type Released struct {
	Location objectkey.Location
	// Metadata is the URL of its last Iceberg metadata, if it can have any.
	Metadata string
}

// Release stops a table's intake, flushes its queue, publishes it as a plain Delta table, and forgets it.
func (s *Service) Release(ctx context.Context, name string) (Released, error) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	id, err := s.handOver(ctx, ident.ShortName(name))
	if err != nil {
		return Released{}, err
	}
	if err := s.Finisher.Finish(ctx, id); err != nil {
		return Released{}, fault.Errorf(fault.Unavailable, "the table takes no more commits, but its last version is not written yet: %s", fault.From(err).Detail)
	}
	t, metadata, err := s.Iceberg.Last(ctx, id)
	if err != nil {
		return Released{}, err
	}
	return Released{Location: t.Location, Metadata: metadata}, nil
}

// handOver returns the id of the table that has been released under a name, now or a moment ago.
func (s *Service) handOver(ctx context.Context, name string) (string, error) {
	t, err := s.Cache.Fresh(ctx, name)
	if fault.Is(err, fault.TableNotFound) && ident.CheckTableName(name) == nil {
		released, earlierErr := s.DB.LastDeleted(ctx, name, true)
		if !fault.Is(earlierErr, fault.TableNotFound) {
			return released.ID, earlierErr
		}
	}
	if err != nil {
		return "", err
	}
	if t.Schema == nil {
		return "", fault.Invalidf("the table %q has no schema, and so no Delta log to leave with: list its files, and delete it", name)
	}
	if err := s.drain(ctx, t.ID); err != nil {
		return "", err
	}
	return t.ID, s.hide(ctx, t.ID, postgres.Deletion{Keep: releaseMemory, Release: true}, false)
}

// drain stops a table's intake until a little after ctx's deadline, and waits until its queue is empty.
func (s *Service) drain(ctx context.Context, tableID string) error {
	began := time.Now()
	deadline, _ := ctx.Deadline()
	if err := s.Queue.CloseQueue(ctx, tableID, time.Until(deadline)+closedMargin); err != nil {
		return err
	}
	for {
		depth, err := s.Queue.Depth(ctx, tableID)
		if ctx.Err() == nil && (err != nil || depth.Entries == 0) {
			return err
		}
		t := s.Cache.Get(tableID)
		if t != nil && t.Failing(table.FlushWork) && time.Since(began) > failingPatience {
			return errFlushFails
		}
		if !loop.Sleep(ctx, pollInterval) {
			return fault.Errorf(fault.Unavailable, "the table's queue has not emptied yet, so the table is still there: try again")
		}
	}
}
