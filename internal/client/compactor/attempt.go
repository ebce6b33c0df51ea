package compactor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// At shutdown, a finished result and then a release may each take this long.
	shutdownGrace  = 3 * time.Second
	maxReasonBytes = 2000
	// With this, the reasons of the largest job fit into one request.
	maxInputReasonBytes = 400
)

// attempt is one lease of one job.
type attempt struct {
	*worker
	job   api.Job
	log   *slog.Logger
	meter meter
}

// run does the job and tells the server how it went. It returns an error only if the worker should pause or stop.
func (a *attempt) run(ctx context.Context) error {
	started := time.Now()
	// Losing the lease stops only the merge. Heartbeats are also refused once the result has been committed.
	merging, stopMerging := context.WithCancelCause(ctx)
	defer stopMerging(nil)
	beating, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	beatsEnded := make(chan struct{})
	go func() {
		defer close(beatsEnded)
		if err := a.heartbeat(beating); err != nil {
			stopMerging(err)
		}
	}()
	defer func() {
		stopBeating()
		<-beatsEnded
	}()

	var outputs []api.File
	err := loop.Guard(a.log, func() (err error) {
		outputs, err = a.merge(merging)
		return err
	})
	if err != nil && merging.Err() != nil {
		err = context.Cause(merging)
	}
	if err == nil {
		err = a.complete(ctx, outputs)
	}
	if err != nil {
		return a.giveUp(ctx, err)
	}
	a.log.Info("compacted", "inputs", len(a.job.Inputs), "took", time.Since(started).Round(time.Millisecond))
	return nil
}

func (a *attempt) complete(ctx context.Context, outputs []api.File) error {
	ctx, cancel := loop.WithGrace(ctx, shutdownGrace)
	defer cancel()
	_, err := a.Client.CompleteAndWait(ctx, a.job.ID, api.Completion{Token: a.job.Token, Outputs: outputs})
	return err
}

// giveUp ends the attempt without a result. After a shutdown or an outage it releases the job, which does not count as
// a failure.
func (a *attempt) giveUp(ctx context.Context, cause error) error {
	failure := api.Failure{Token: a.job.Token, Reason: cause.Error()}
	var outage error
	bad := parquet.BadInputs(cause)
	switch {
	case isDenied(cause):
		return cause
	case isLost(cause):
		a.log.Info("stopped work on a job that is no longer ours", "reason", cause)
		return nil
	case ctx.Err() != nil:
		failure.Release = true
		failure.Reason = "the compactor is shutting down"
	case fault.Is(cause, fault.Unavailable):
		failure.Release = true
		failure.Reason = fault.From(cause).Detail
		outage = cause
	case len(bad) > 0:
		blame(&failure, bad)
	}
	failure.Reason = ident.Clip(failure.Reason, maxReasonBytes)
	if failure.Release {
		a.log.Info("releasing a job", "reason", failure.Reason)
	} else {
		a.log.Warn("a job failed", "reason", failure.Reason, "badInputs", len(failure.BadInputs))
	}
	ctx, cancel := loop.WithGrace(ctx, shutdownGrace)
	defer cancel()
	err := api.Check(a.Client.FailJobWithResponse(ctx, a.job.ID, failure))
	if err != nil && !isLost(err) {
		return errors.Join(outage, fmt.Errorf("giving up job %s: %w", a.job.ID, err))
	}
	return outage
}

// blame names the bad inputs, each with its reason.
func blame(failure *api.Failure, bad []parquet.BadInputError) {
	failure.Reason = bad[0].Error()
	if len(bad) > 1 {
		failure.Reason += fmt.Sprintf("; %d more inputs are bad", len(bad)-1)
	}
	failure.Reasons = make(map[string]string, len(bad))
	for _, input := range bad {
		failure.BadInputs = append(failure.BadInputs, input.Name)
		failure.Reasons[input.Name] = ident.Clip(input.Err.Error(), maxInputReasonBytes)
	}
}
