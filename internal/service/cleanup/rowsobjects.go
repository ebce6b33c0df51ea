package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
)

// rowsGrace is how long a flush may take before its rows object counts as an orphan.
const rowsGrace = time.Minute

// deleteRowsObjects deletes those that no unwritten version points to: their writer has died, or their batch was never committed.
func (p *pass) deleteRowsObjects(ctx context.Context) (more bool, err error) {
	if p.t.Schema == nil {
		return false, nil
	}
	listed, next, err := firstOf(p.Bucket.List(ctx, objectkey.RowsObjects(p.t.ID), ""), stepObjects)
	if err != nil {
		return false, err
	}
	spare, err := without(ctx, slices.DeleteFunc(keysOf(listed), p.keptForBackups), p.DB.NeededRows)
	if err != nil || len(spare) == 0 {
		return false, err
	}
	transactions := make([]string, len(spare))
	for i, key := range spare {
		transactions[i] = objectkey.TransactionBeside(key)
	}
	logged, err := p.DB.Logged(ctx, transactions)
	if err != nil {
		return false, err
	}
	// Nothing can come to need the object of a batch that is in the log, or behind the fence.
	before := p.earliest.Add(-max(min(p.t.Retention.CommitSeconds.Duration(), rowsGrace), fenceLag))
	var closed []string
	needsFence := false
	for i, key := range spare {
		read, _ := objectkey.ReadMarkOf(p.t.ID, transactions[i])
		isLogged := slices.Contains(logged, transactions[i])
		if isLogged || read.At.Before(before) {
			closed = append(closed, key)
			needsFence = needsFence || !isLogged
		}
	}
	if needsFence {
		if err := p.raiseFence(ctx, before); err != nil {
			return false, err
		}
	}
	if closed, err = without(ctx, closed, p.DB.NeededRows); err != nil {
		return false, err
	}
	err = p.Bucket.Delete(ctx, closed)
	return next != "" && len(closed) > 0 && err == nil, p.setAside(ctx, err)
}

// keptForBackups reports whether a database that is restored could need a rows object. A keyed table's cannot be made again from its
// files, which lack the deletes and the rows that were replaced, so they stay as long as removed files do.
func (p *pass) keptForBackups(key string) bool {
	read, _ := objectkey.ReadMarkOf(p.t.ID, objectkey.TransactionBeside(key))
	return p.t.Keyed() && read.At.After(p.ago(p.t.Retention.RemovedFileSeconds))
}
