// Package loop runs background work: a thin loop around one pass. It is not offered to other programs.
package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// ErrPanic marks an error that was a panic.
var ErrPanic = errors.New("panic")

// Every runs pass now, then whenever interval has gone by or wake fires, until ctx ends. It logs a run of failures
// once, and its end.
func Every(ctx context.Context, log *slog.Logger, work string, interval time.Duration, wake <-chan struct{}, pass func(context.Context) error) {
	ticker := time.NewTicker(interval)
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
		case <-wake:
		}
	}
}

// Guard turns a panic into an error, so that one table's data cannot stop a shared service.
func Guard(log *slog.Logger, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", ErrPanic, cause)
		}
	}()
	return work()
}

// Checkpoint lets tests stop work just after a named step: with an error, nothing that should follow is done.
type Checkpoint func(step string) error

// Pass reports that a step is done. A nil Checkpoint stops nothing.
func (c Checkpoint) Pass(step string) error {
	if c == nil {
		return nil
	}
	return c(step)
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

// Set collects ids for a loop to work on. Adding one that is still there costs nothing.
type Set struct {
	mu   sync.Mutex
	ids  map[string]bool
	wake chan struct{}
}

// NewSet makes an empty set.
func NewSet() *Set { return &Set{ids: map[string]bool{}, wake: make(chan struct{}, 1)} }

// Add puts ids in the set and fires Wake.
func (s *Set) Add(ids ...string) {
	s.mu.Lock()
	for _, id := range ids {
		s.ids[id] = true
	}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Wake fires after an Add.
func (s *Set) Wake() <-chan struct{} { return s.wake }

// Take empties the set and returns what it held.
func (s *Set) Take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := slices.Collect(maps.Keys(s.ids))
	clear(s.ids)
	return ids
}
