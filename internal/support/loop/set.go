package loop

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Set collects ids for a loop to work on. Adding one that is still there costs nothing.
type Set struct {
	mu   sync.Mutex
	ids  map[string]bool
	wake chan struct{}
}

// NewSet makes an empty set.
func NewSet() *Set { return &Set{ids: map[string]bool{}, wake: make(chan struct{}, 1)} }

// Add puts ids in the set.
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

// Drain calls work with what has been added since the call before, until ctx ends.
func (s *Set) Drain(ctx context.Context, work func(ids []string)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		ids := s.take()
		if len(ids) > 0 {
			work(ids)
		}
	}
}

func (s *Set) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := slices.Collect(maps.Keys(s.ids))
	clear(s.ids)
	return ids
}
