package gather

import (
	"slices"
	"sync"
	"time"
)

// Slots is like Group, but its callers fetch their items only once their run has opened, so that each brings all it has.
type Slots[T any] struct {
	// Runs bounds the runs at once, and Size the slots in one.
	Runs, Size int
	// MaxWait is how long a run waits for its items.
	MaxWait time.Duration
	Work    func(items []T)

	mu      sync.Mutex
	running int
	waiting []chan *openRun[T]
}

// openRun is guarded by Slots.mu until ready is closed.
type openRun[T any] struct {
	absent      int
	items       []T
	closed      bool
	timer       *time.Timer
	ready, done chan struct{}
}

// Slot is a place in an open run. It must be ended by one call of Bring or Leave.
type Slot[T any] struct {
	slots *Slots[T]
	run   *openRun[T]
}

// Join waits for a run to open. An idle Slots opens one at once.
func (r *Slots[T]) Join() *Slot[T] {
	opened := make(chan *openRun[T], 1)
	r.mu.Lock()
	r.waiting = append(r.waiting, opened)
	r.open()
	r.mu.Unlock()
	return &Slot[T]{r, <-opened}
}

// open starts a run if it may. It and close need the lock.
func (r *Slots[T]) open() {
	count := min(len(r.waiting), r.Size)
	if count == 0 || r.running == r.Runs {
		return
	}
	r.running++
	next := &openRun[T]{absent: count, ready: make(chan struct{}), done: make(chan struct{})}
	next.timer = time.AfterFunc(r.MaxWait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.close(next)
	})
	for _, opened := range r.waiting[:count] {
		opened <- next
	}
	r.waiting = slices.Delete(r.waiting, 0, count)
}

func (r *Slots[T]) close(one *openRun[T]) {
	if one.closed {
		return
	}
	one.closed = true
	one.timer.Stop()
	close(one.ready)
	if len(one.items) == 0 {
		r.running--
		r.open()
	}
}

// Bring returns once a run has had the item: this one, or a later one if it has come too late.
func (s *Slot[T]) Bring(item T) {
	switch s.arrive(item) {
	case 0:
		s.slots.Join().Bring(item)
	case 1:
		s.lead()
	default:
		<-s.run.done
	}
}

// Leave gives the slot up.
func (s *Slot[T]) Leave() { s.arrive() }

// arrive returns how many items the run has now, or 0 if it takes no more.
func (s *Slot[T]) arrive(items ...T) int {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	if s.run.closed {
		return 0
	}
	s.run.items = append(s.run.items, items...)
	s.run.absent--
	if s.run.absent == 0 {
		s.slots.close(s.run)
	}
	return len(s.run.items)
}

func (s *Slot[T]) lead() {
	r := s.slots
	defer func() {
		close(s.run.done)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
		r.open()
	}()
	<-s.run.ready
	r.Work(s.run.items)
}
