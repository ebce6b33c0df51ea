// Package loop runs background work: a thin loop around one pass.
package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// ErrPanic marks an error that was a panic.
var ErrPanic = errors.New("panic")

// Every runs pass now, then whenever interval has gone by or wake fires, until ctx ends. It logs the first of a run of
// failures, and the success that ends it.
func Every(ctx context.Context, log *slog.Logger, work string, interval time.Duration, pass func(context.Context) error) {
	speedup, _ := ctx.Value(speedupKey{}).(int)
	ticker := time.NewTicker(interval / time.Duration(max(1, speedup)))
	defer ticker.Stop()
	for failing := false; ; {
		err := Guard(log, func() error { return pass(ctx) })
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			log.Error(work+" fails, and will be tried again", "error", err)
		case err == nil && failing:
			log.Info(work + " works again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Periodic is Every as work for Together.
func Periodic(log *slog.Logger, work string, interval time.Duration, pass func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) { Every(ctx, log, work, interval, pass) }
}

// Together does all the work at once, and returns when all has ended.
func Together(ctx context.Context, work ...func(context.Context)) {
	var running sync.WaitGroup
	for _, run := range work {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}

type speedupKey struct{}

// WithSpeedup divides the interval of each Every under the context, for tests. Leases and grace periods stay as they are.
func WithSpeedup(ctx context.Context, factor int) context.Context {
	return context.WithValue(ctx, speedupKey{}, factor)
}

// Guard turns a panic into an error, so that one table's data cannot stop a shared service.
func Guard(log *slog.Logger, work func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			log.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", ErrPanic, cause)
		}
	}()
	return work()
}

// Hook lets tests stop work just after a named step: with an error, nothing that should follow is done.
type Hook func(step string) error

// Pass reports that a step is done. A nil Hook stops nothing.
func (h Hook) Pass(step string) error {
	if h == nil {
		return nil
	}
	return h(step)
}

// Sleep waits, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// WithGrace returns a context that ends a while after ctx does, so that the work in hand can be finished.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(graceful, grace)
		cancel()
	})
	return graceful, func() {
		stop()
		cancel()
	}
}
