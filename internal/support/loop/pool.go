package loop

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Pool works on keys in parallel, but never on one key twice at once. Keys take turns for its workers in order of
// arrival, so a busy key cannot starve a quiet one. An idle pool has no goroutines.
type Pool struct {
	turn    func(ctx context.Context, key string) (again bool)
	workers *semaphore.Weighted
	ctx     context.Context // ends when Run does; Kick comes from callers with shorter ones
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// kicked has an entry for each key that has a goroutine: true if it is owed another turn.
	kicked map[string]bool
}

// NewPool makes a pool that calls turn for a kicked key, and again for as long as turn asks.
func NewPool(workers int, turn func(ctx context.Context, key string) (again bool)) *Pool {
	ctx, stop := context.WithCancel(context.Background())
	return &Pool{turn: turn, workers: semaphore.NewWeighted(int64(workers)), ctx: ctx, stop: stop, kicked: map[string]bool{}}
}

// NewGuardedPool is NewPool for turns that do not guard against panics themselves. A panic is logged, and ends the turn.
func NewGuardedPool(workers int, log *slog.Logger, turn func(ctx context.Context, key string) (again bool)) *Pool {
	return NewPool(workers, func(ctx context.Context, key string) (again bool) {
		_ = Guard(log, func() error {
			again = turn(ctx, key)
			return nil
		})
		return again
	})
}

// Run owns the pool's goroutines: when ctx ends, it cancels their turns and waits for them.
func (p *Pool) Run(ctx context.Context) {
	<-ctx.Done()
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}

// Kick makes sure that a turn for key starts after this call, or looks for work again. It reports false once the pool has stopped.
func (p *Pool) Kick(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	_, running := p.kicked[key]
	if !running {
		p.running.Go(func() { p.work(key) })
	}
	p.kicked[key] = true
	return true
}

// ForgetKicks is for a turn that is about to look for work again, and so owes none for the kicks until now.
func (p *Pool) ForgetKicks(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kicked[key] = false
}

func (p *Pool) work(key string) {
	for p.workers.Acquire(p.ctx, 1) == nil {
		p.ForgetKicks(key)
		again := p.turn(p.ctx, key)
		p.workers.Release(1)

		p.mu.Lock()
		again = again || p.kicked[key]
		if !again {
			delete(p.kicked, key)
		}
		p.mu.Unlock()
		if !again {
			return
		}
	}
}

// Alarm kicks a key later. While it is set, it is not set again.
type Alarm struct{ set atomic.Bool }

// KickIn sets the alarm.
func (a *Alarm) KickIn(wait time.Duration, pool *Pool, key string) {
	if a.set.CompareAndSwap(false, true) {
		time.AfterFunc(wait, func() {
			a.set.Store(false)
			pool.Kick(key)
		})
	}
}
