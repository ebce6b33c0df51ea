// Package gather lets calls that come together share one piece of work.
package gather

import (
	"slices"
	"sync"
)

// Group does its work on the items that have gathered while earlier runs were under way. An item that finds it idle is worked
// on at once, in its caller's goroutine.
type Group[T any] struct {
	// Runs bounds the runs at once, and Size the items in one.
	Runs, Size int
	Work       func(items []T)

	mu      sync.Mutex
	running int
	waiting []*caller[T]
}

type caller[T any] struct {
	item T
	// next gets the callers of the run that this one must lead, or nil once another has led its own.
	next chan []*caller[T]
}

// Do returns once a run has had the item.
func (g *Group[T]) Do(item T) {
	self := &caller[T]{item: item, next: make(chan []*caller[T], 1)}
	g.mu.Lock()
	if g.running < g.Runs {
		g.running++
		self.next <- []*caller[T]{self}
	} else {
		g.waiting = append(g.waiting, self)
	}
	g.mu.Unlock()
	run := <-self.next
	if run == nil {
		return
	}
	defer g.end(run)
	items := make([]T, len(run))
	for i, c := range run {
		items[i] = c.item
	}
	g.Work(items)
}

// end lets the callers of a run go, and hands its place to those who wait.
func (g *Group[T]) end(run []*caller[T]) {
	for _, c := range run[1:] {
		c.next <- nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	count := min(len(g.waiting), g.Size)
	if count == 0 {
		g.running--
		return
	}
	g.waiting[0].next <- slices.Clone(g.waiting[:count])
	g.waiting = slices.Delete(g.waiting, 0, count)
}
