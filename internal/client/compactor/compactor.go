// Package compactor leases jobs and merges their Parquet files.
//
// It is an ordinary client of the API. It writes only under a job's output prefix and never deletes an object, so it
// may be killed at any moment: the lease runs out, and the server cleans up.
package compactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/objects"
)

const (
	firstPause = 250 * time.Millisecond
	maxPause   = 5 * time.Second
	// minPollInterval keeps a server that grants no wait from being polled in a tight loop.
	minPollInterval = 100 * time.Millisecond
)

// Options says where to work and on what. Only Client and Objects are required.
type Options struct {
	Client  *api.Conn
	Objects *objects.Store
	// Worker names this compactor in job histories. The default is the host's name and the process id.
	Worker string
	// Group is the size group to serve. Table, if set, is the only table to serve.
	Group, Table string
	// Concurrency is the number of jobs at a time.
	Concurrency int
	// TempDir holds each output until it is uploaded, and the runs of a sort.
	TempDir string
	Log     *slog.Logger
}

// Run works until ctx ends, then releases the jobs that it holds and returns nil. It waits out outages of the server
// and the object store, and returns an error only for what waiting cannot cure, such as a refused token.
func Run(ctx context.Context, options Options) error {
	host, _ := os.Hostname()
	options.Worker = cmp.Or(options.Worker, fmt.Sprintf("%s-%d", cmp.Or(host, "compactor"), os.Getpid()))
	options.Log = cmp.Or(options.Log, slog.Default())
	// A folder that cannot be written would otherwise use up the attempts of every job.
	probe, err := newTempFile(options.TempDir)
	if err != nil {
		return err
	}
	_ = probe.Close()

	group, ctx := errgroup.WithContext(ctx)
	for range max(1, options.Concurrency) {
		group.Go(func() error { return (&worker{Options: options}).run(ctx) })
	}
	return group.Wait()
}

// worker does one job at a time.
type worker struct {
	Options
	// warned holds the pairs of a table and a reason that have been logged.
	warned sync.Map
}

func (w *worker) run(ctx context.Context) error {
	var pause time.Duration
	for ctx.Err() == nil {
		err := w.turn(ctx)
		switch {
		case isDenied(err):
			return fmt.Errorf("the server refused this compactor, which needs a token with the compactor role: %w", err)
		case api.ErrorCode(err) == string(fault.InvalidRequest):
			return err
		case err == nil || ctx.Err() != nil:
			pause = 0
		default:
			pause = min(max(2*pause, firstPause), maxPause)
			w.Log.Warn("pausing before the next job", "error", err, "pause", pause)
			loop.Sleep(ctx, pause/2+rand.N(pause/2))
		}
	}
	return nil
}

// turn waits for one job and does it. A job's own failure is reported to the server, and is no error here.
func (w *worker) turn(ctx context.Context) error {
	asked := time.Now()
	page, err := api.Value(w.Client.LeaseJobsWithResponse(ctx, &api.LeaseJobsParams{
		Worker: &w.Worker, Group: unlessEmpty(w.Group), Table: unlessEmpty(w.Table), FieldIDs: new(true), DeletionVectors: new(true),
	}))
	if err != nil {
		return fmt.Errorf("asking for a job: %w", err)
	}
	if len(page.Jobs) == 0 {
		loop.Sleep(ctx, minPollInterval-time.Since(asked))
		return nil
	}
	job := page.Jobs[0]
	log := w.Log.With("table", job.Table, "job", job.ID, "attempt", job.Attempt)
	return (&attempt{worker: w, job: job, log: log}).run(ctx)
}

func isDenied(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && (problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden)
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
