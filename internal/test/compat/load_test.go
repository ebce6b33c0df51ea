package compat

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	loadTable, loadStage = "t", "backfill"
	// Each writer sends this many requests in a round.
	requestsPerRound = 10
	commitsPerBulk   = 3
	// roundLimit is far longer than a round should take.
	roundLimit = 90 * time.Second
)

// load writes sample files to one table in every way, and notes what it was told. A commit's id is its file's number.
type load struct {
	t        *testing.T
	lastFile atomic.Int64

	mu                sync.Mutex
	committed, staged []int64
}

// round sends a fixed number of requests, none of which may fail. midway is called while the writers are busy.
func (l *load) round(conn *api.Conn, midway func()) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), roundLimit)
	writers, ctx := errgroup.WithContext(ctx)
	// midway may end the test.
	l.t.Cleanup(func() { _ = writers.Wait() })
	defer cancel()

	busy, ended := make(chan struct{}), make(chan struct{})
	reportBusy := sync.OnceFunc(func() { close(busy) })
	for _, write := range []func(context.Context, *api.Conn) error{l.commit, l.commit, l.commitInBulk, l.stage} {
		writers.Go(func() error {
			for n := range requestsPerRound {
				if n == 2 {
					reportBusy()
				}
				// The last request waits for midway, so that the load spans all of it.
				if n == requestsPerRound-1 {
					await(ctx, ended)
				}
				if err := write(ctx, conn); err != nil {
					return err
				}
			}
			return nil
		})
	}
	await(ctx, busy)
	midway()
	close(ended)
	weirtest.Must(l.t, writers.Wait())
}

func await(ctx context.Context, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-ctx.Done():
	}
}

func (l *load) upload(ctx context.Context, conn *api.Conn, day string) (int64, []api.File, error) {
	number := l.lastFile.Add(1)
	file, err := uploadSample(ctx, conn, loadTable, day, number)
	return number, []api.File{file}, err
}

func (l *load) note(list *[]int64, numbers ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, numbers...)
}

func (l *load) commit(ctx context.Context, conn *api.Conn) error {
	number, files, err := l.upload(ctx, conn, "single")
	if err != nil {
		return err
	}
	if _, err := conn.CommitAndWait(ctx, loadTable, api.Commit{ID: fmt.Sprint(number), Add: files}); err != nil {
		return fmt.Errorf("commit %d: %w", number, err)
	}
	l.note(&l.committed, number)
	return nil
}

func (l *load) commitInBulk(ctx context.Context, conn *api.Conn) error {
	var numbers []int64
	list := api.CommitList{Ordered: true}
	for range commitsPerBulk {
		number, files, err := l.upload(ctx, conn, "bulk")
		if err != nil {
			return err
		}
		numbers = append(numbers, number)
		list.Commits = append(list.Commits, api.TableCommit{Table: loadTable, ID: fmt.Sprint(number), Add: files})
	}
	receipts, err := conn.CommitAllAndWait(ctx, list)
	if err != nil {
		return fmt.Errorf("commit %v: %w", numbers, err)
	}
	for _, receipt := range receipts {
		if receipt.Status != "committed" {
			return fmt.Errorf("commit in bulk: %s", weirtest.JSON(receipt))
		}
	}
	l.note(&l.committed, numbers...)
	return nil
}

// stage stages two files and removes one of them again, which makes for folds.
func (l *load) stage(ctx context.Context, conn *api.Conn) error {
	number, files, err := l.upload(ctx, conn, "staged")
	if err != nil {
		return err
	}
	draft := api.File{Path: files[0].Path + ".draft", Size: 1, Rows: 1}
	for i, change := range []api.StageChange{{Add: []api.File{draft}}, {Add: files, Remove: []string{draft.Path}}} {
		change.ID = fmt.Sprint(number, "-", i)
		if err := api.Check(conn.ChangeStageWithResponse(ctx, loadTable, loadStage, change)); err != nil {
			return fmt.Errorf("stage %s: %w", change.ID, err)
		}
	}
	l.note(&l.staged, number)
	return nil
}
