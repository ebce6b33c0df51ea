package icebergmeta

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

const (
	sweepInterval = 2 * time.Second
	// However short the retention, a client has this long to read the manifests of metadata that it has loaded.
	readerGrace = 5 * time.Second
	maxDeletes  = 1000
	// sweeping names this work in a table's last error.
	sweeping = "cleaning up Iceberg metadata"
)

// mark records what the metadata referred to at one time. Older objects that it leaves out can never be referred to again:
// a step that had written them by then has lost its race against the mark's save.
type mark struct {
	At   time.Time `json:"at"`
	Kept []string  `json:"kept"`
}

// dueIn is how long readers may still need what the mark leaves out.
func (m *mark) dueIn(t *table.Table, now time.Time) time.Duration {
	return max(t.Retention.RemovedFileSeconds.Duration(), readerGrace) - max(0, now.Sub(m.At))
}

func (p *Publisher) startDueSweeps(ctx context.Context) error {
	p.startRetries()
	ids, err := p.DB.DuePublications(ctx, publication)
	for _, id := range ids {
		if p.failedTicks[id] == 0 {
			p.sweeps.Kick(id)
		}
	}
	return err
}

func (p *Publisher) maintain(ctx context.Context, tableID string) (again bool) {
	p.Health.Report(ctx, tableID, sweeping, p.sweepIfDue(ctx, tableID))
	return false
}

// sweepIfDue deletes what the last mark leaves out, and takes the next. It first has snapshots expire, so that removed
// files' statistics go even if no client loads the table again.
func (p *Publisher) sweepIfDue(ctx context.Context, tableID string) error {
	pass, err := p.open(ctx, tableID)
	if err != nil || pass.stored == nil || pass.released {
		return err
	}
	swept := pass.Mark
	if swept.dueIn(pass.table, pass.earliest()) > 0 && !swept.At.After(pass.now) {
		_, err := p.DB.LeasePublication(ctx, pass.lease(), nil) // the retention may have changed
		return err
	}
	if !swept.At.After(pass.now) { // else the clock has stepped back, and new objects would look old
		if err := pass.sweep(ctx); err != nil {
			return err
		}
	}
	if _, err := p.Publish(ctx, pass.table, 0); err != nil {
		return err
	}
	for {
		pass, err := p.open(ctx, tableID)
		if err != nil || !pass.Mark.At.Equal(swept.At) {
			return err
		}
		pass.Mark = mark{}
		saved, err := pass.save(ctx)
		if saved || err != nil {
			return err
		}
	}
}

func (p *pass) sweep(ctx context.Context) error {
	var keys []string
	// The present state counts too, in case the clock has stepped back and forth since the mark.
	for key, err := range p.unreferenced(ctx, p.Mark.At, p.Mark.Kept) {
		if err != nil {
			return err
		}
		keys = append(keys, key)
		if len(keys) == maxDeletes {
			if err := p.delete(ctx, keys); err != nil {
				return err
			}
			keys = nil
		}
	}
	return p.delete(ctx, keys)
}

// unreferenced lists the keys of the objects from before a time to which neither the state refers, nor any of some others.
func (p *pass) unreferenced(ctx context.Context, before time.Time, others []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		kept, err := p.taggedManifests(ctx)
		if err == nil {
			kept, err = p.withArchived(ctx, slices.Concat(others, p.objects(), kept))
		}
		if err != nil {
			yield("", err)
			return
		}
		slices.Sort(kept)
		folder, end := p.folder(), timePrefix(before)
		for object, err := range p.Objects.List(ctx, folder, "") {
			name := strings.TrimPrefix(object.Key, folder.Key)
			_, isKept := slices.BinarySearch(kept, name)
			if err == nil && name >= end || !isKept && !yield(object.Key, err) {
				return
			}
		}
	}
}

// Refresh publishes a table if a client has ever loaded it, and Iceberg can still show it.
func (p *Publisher) Refresh(ctx context.Context, t *table.Table) error {
	pass, err := p.open(ctx, t.ID)
	if err == nil && pass.stored != nil && iceberg.CheckPartitions(t) == nil {
		_, err = p.Publish(ctx, pass.table, 0)
	}
	return err
}

// KeepsPast reports whether a snapshot without a tag, or an object that has yet to be swept, may be from before a version. That
// must have been published by the given time.
func (p *Publisher) KeepsPast(ctx context.Context, t *table.Table, version int64, publishedBy time.Time) (bool, error) {
	pass, err := p.open(ctx, t.ID)
	if err != nil || pass.stored == nil {
		return false, err
	}
	next := pass.oldest().Next
	if pass.Through < version || next > 0 && next <= version {
		return true, nil
	}
	for _, err := range pass.unreferenced(ctx, publishedBy, nil) {
		return true, err
	}
	return false, nil
}

func (p *pass) delete(ctx context.Context, keys []string) error {
	err := p.Objects.Delete(ctx, p.table.Location.Bucket, keys)
	refused, isRefused := errors.AsType[objects.Refusals](err)
	if isRefused {
		p.Health.SetAside(ctx, p.table.ID, refused[0].At.Key, refused) // the next sweep lists them again
		return nil
	}
	return err
}

// earliest is the time by which snapshots and their objects expire.
func (p *pass) earliest() time.Time {
	return slices.MinFunc([]time.Time{p.now, time.Now()}, time.Time.Compare)
}
