package transact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/support/loop"
)

// This file has what packed rows add to the commit operation.

const (
	// maxRecentBytes bounds RecentRows, which should hold what one write takes.
	maxRecentBytes = 64 << 20
	// recentOverheadBytes bounds their number too.
	recentOverheadBytes = 256
	pausedInterval      = 50 * time.Millisecond
)

// RecentRows keeps the rows objects that this replica has stored last, so that writing their files here needs no GET.
type RecentRows struct {
	mu      sync.Mutex
	objects *simplelru.LRU[recentKey, []byte]
	bytes   int
}

type recentKey struct {
	object string
	offset int64
}

func keyOf(rows txlog.StoredRows) recentKey {
	return recentKey{rows.Object, cmp.Or(rows.Shared, &txlog.ByteRange{}).Offset}
}

func (r *RecentRows) keep(rows txlog.StoredRows, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.objects == nil {
		// Only a size below 1 fails.
		r.objects, _ = simplelru.NewLRU(math.MaxInt, func(_ recentKey, data []byte) { r.bytes -= cap(data) + recentOverheadBytes })
	}
	r.objects.Add(keyOf(rows), data)
	for r.bytes += cap(data) + recentOverheadBytes; r.bytes > maxRecentBytes; {
		r.objects.RemoveOldest()
	}
}

// Take removes a version's rows object, and returns it. It returns nil if that is not kept.
func (r *RecentRows) Take(rows txlog.StoredRows) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.objects == nil {
		return nil
	}
	data, _ := r.objects.Peek(keyOf(rows))
	r.objects.Remove(keyOf(rows))
	return data
}

// rowsBeside says where the packed rows of a transaction object are, if it has any.
func rowsBeside(key string, commits []txlog.Commit) txlog.StoredRows {
	if !txlog.HasPackedRows(commits) {
		return txlog.StoredRows{}
	}
	return txlog.StoredRows{Object: objectkey.RowsBeside(key)}
}

// putWithRows stores a transaction object, and at the same time its rows object if it has one.
func (o *Operation) putWithRows(ctx context.Context, key string, object, rows []byte, failures int) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout(len(object)+len(rows), failures))
	defer cancel()
	var puts errgroup.Group
	if rows != nil {
		puts.Go(func() error { return o.Bucket.Put(ctx, objectkey.RowsBeside(key), rows) })
	}
	err := o.Bucket.Put(ctx, key, object)
	if err := cmp.Or(puts.Wait(), err); err != nil {
		return fmt.Errorf("writing a transaction object: %w", err)
	}
	o.Metrics.TransactionObjects.WithLabelValues(strconv.FormatBool(strings.HasPrefix(key, objectkey.Shared))).Inc()
	if rows != nil {
		o.Metrics.RowsObjects.Inc()
	}
	return nil
}

// UntilAdmitted repeats a try at a batch for as long as judge.AdmitBatch puts that off.
func (o *Operation) UntilAdmitted(ctx context.Context, tableID string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for {
		err := try(ctx)
		switch {
		case errors.Is(err, judge.ErrUnwritten):
			if err := o.WriteAllRows(ctx, tableID); err != nil {
				return err
			}
		case !errors.Is(err, judge.ErrPaused):
			return err
		case !loop.Sleep(ctx, pausedInterval):
			return fault.Errorf(fault.Unavailable, "%v", err)
		}
	}
}
