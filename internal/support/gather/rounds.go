package gather

import (
	"slices"
	"sync"
	"time"
)

// Rounds is like Group, but its callers fetch their items only once their round has opened, so that each brings all it has.
type Rounds[T any] struct {
	// Runs bounds the rounds at once, and Size the seats in one.
	Runs, Size int
	// MaxWait is how long a round waits for its items.
	MaxWait time.Duration
	Work    func(items []T)

	mu      sync.Mutex
	running int
	waiting []chan *round[T]
}

// round is guarded by Rounds.mu until ready is closed.
type round[T any] struct {
	absent      int
	items       []T
	closed      bool
	timer       *time.Timer
	ready, done chan struct{}
}

// Seat is a place in an open round. It must be ended by one call of Bring or Leave.
type Seat[T any] struct {
	rounds *Rounds[T]
	round  *round[T]
}

// Join waits for a round to open. An idle Rounds opens one at once.
func (r *Rounds[T]) Join() *Seat[T] {
	opened := make(chan *round[T], 1)
	r.mu.Lock()
	r.waiting = append(r.waiting, opened)
	r.open()
	r.mu.Unlock()
	return &Seat[T]{r, <-opened}
}

// open starts a round if it may. It and close need the lock.
func (r *Rounds[T]) open() {
	seats := min(len(r.waiting), r.Size)
	if seats == 0 || r.running == r.Runs {
		return
	}
	r.running++
	next := &round[T]{absent: seats, ready: make(chan struct{}), done: make(chan struct{})}
	next.timer = time.AfterFunc(r.MaxWait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.close(next)
	})
	for _, opened := range r.waiting[:seats] {
		opened <- next
	}
	r.waiting = slices.Delete(r.waiting, 0, seats)
}

func (r *Rounds[T]) close(one *round[T]) {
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

// Bring returns once a round has had the item: this one, or a later one if it has come too late.
func (s *Seat[T]) Bring(item T) {
	switch s.arrive(item) {
	case 0:
		s.rounds.Join().Bring(item)
	case 1:
		s.lead()
	default:
		<-s.round.done
	}
}

// Leave gives the seat up.
func (s *Seat[T]) Leave() { s.arrive() }

// arrive returns how many items the round has now, or 0 if it takes no more.
func (s *Seat[T]) arrive(items ...T) int {
	s.rounds.mu.Lock()
	defer s.rounds.mu.Unlock()
	if s.round.closed {
		return 0
	}
	s.round.items = append(s.round.items, items...)
	s.round.absent--
	if s.round.absent == 0 {
		s.rounds.close(s.round)
	}
	return len(s.round.items)
}

func (s *Seat[T]) lead() {
	r := s.rounds
	defer func() {
		close(s.round.done)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
		r.open()
	}()
	<-s.round.ready
	r.Work(s.round.items)
}
