// Package filecheck compares what a commit says about its files with the files themselves.
package filecheck

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/solo"
)

const (
	// checksPerRequest leaves room for others beside a request of many files.
	checksPerRequest = 32
	// A check counts for its file's size, within these bounds, against the replica's budget.
	minCheckBytes, maxCheckBytes, budgetBytes = 1 << 20, 8 << 20, 64 << 20
	checkTimeout                              = 20 * time.Second
)

// Checker implements the table setting verifyFiles.
type Checker struct {
	objects Objects
	health  *health.Reporter
	metrics *metrics.Metrics
	solo    *solo.Lock
	budget  *semaphore.Weighted
}

// New makes a checker.
func New(store Objects, reporter *health.Reporter, instruments *metrics.Metrics, lock *solo.Lock) *Checker {
	return &Checker{objects: store, health: reporter, metrics: instruments, solo: lock, budget: semaphore.NewWeighted(budgetBytes)}
}

// commitCheck gathers the results for one commit's files.
type commitCheck struct {
	observed []txlog.Observed
	fault    atomic.Pointer[error]
}

// Check checks the files that commits add, several at a time, and returns each commit's fault or nil. A commit that passes
// gets the statistics and ETags of its files.
func (c *Checker) Check(ctx context.Context, t *table.Table, commits []*txlog.Commit) []error {
	faults := make([]error, len(commits))
	if !slices.ContainsFunc(commits, func(commit *txlog.Commit) bool { return needsCheck(t, commit) }) {
		return faults
	}
	// An outage ends all checks, since each would wait for it in turn.
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(checksPerRequest)
	checks := make([]commitCheck, len(commits))
	for i, commit := range commits {
		if !needsCheck(t, commit) {
			continue
		}
		checks[i].observed = make([]txlog.Observed, len(commit.Add))
		for file := range commit.Add {
			running.Go(func() error { return c.checkInto(ctx, t, commit, file, &checks[i]) })
		}
	}
	outage := running.Wait()
	for i, commit := range commits {
		failure := checks[i].fault.Load()
		switch {
		case failure != nil && fault.Is(*failure, fault.InvalidFile):
			faults[i] = *failure
		case failure != nil:
			faults[i] = outage
		case checks[i].observed != nil:
			commit.SetObserved(checks[i].observed)
		}
	}
	return faults
}

// needsCheck includes the files of rows on any table, since clean-up deletes those that are not committed in time.
func needsCheck(t *table.Table, commit *txlog.Commit) bool {
	return slices.ContainsFunc(commit.Add, func(f datafile.File) bool { return t.VerifyFiles || objectkey.IsRowFile(t.ID, f.Path) })
}

// checkInto records what comes of one file. It returns only a failure that is not the file's.
func (c *Checker) checkInto(ctx context.Context, t *table.Table, commit *txlog.Commit, index int, check *commitCheck) error {
	file := commit.Add[index]
	check.observed[index].Stats = file.Stats
	if check.fault.Load() != nil || !t.VerifyFiles && !objectkey.IsRowFile(t.ID, file.Path) {
		return nil
	}
	start := time.Now()
	err := c.solo.Shared(ctx, func() (err error) {
		check.observed[index], err = c.observe(ctx, t, file)
		return err
	})
	// An engine encodes its folders in Iceberg's way, and Iceberg's readers do not go by them.
	if err == nil && commit.Base == nil {
		err = CheckFolders(t, file)
	}
	c.metrics.FileCheck.Observe(start, err)
	if err != nil {
		check.fault.CompareAndSwap(nil, &err)
	}
	if fault.Is(err, fault.InvalidFile) {
		return nil
	}
	return err
}

// IsSound reports whether a file would pass the check now.
func (c *Checker) IsSound(ctx context.Context, t *table.Table, file datafile.File) (bool, error) {
	_, err := c.observe(ctx, t, file)
	if fault.Is(err, fault.InvalidFile) {
		return false, nil
	}
	return err == nil, err
}

func (c *Checker) observe(ctx context.Context, t *table.Table, file datafile.File) (txlog.Observed, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	weight := min(max(file.Size, minCheckBytes), maxCheckBytes)
	if c.budget.Acquire(ctx, weight) != nil {
		return txlog.Observed{}, fault.Errorf(fault.Unavailable, "this replica is busy checking other files")
	}
	defer c.budget.Release(weight)
	found, err := Inspect(ctx, c.objects, t, file)
	if err != nil {
		return txlog.Observed{}, err
	}
	if found.Unbounded != "" {
		c.health.Unbounded(t, file.Path, found.Unbounded)
	}
	return found.Observed, nil
}
