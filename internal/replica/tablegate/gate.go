// Package tablegate is the way of every change that a replica makes to a table.
package tablegate

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgtx"
)

// HeadRows runs changes while holding tables' head rows.
type HeadRows interface {
	Change(ctx context.Context, tableID string, need tablestate.Need, decide func(*pgtx.Tx) error) (*tablestate.State, error)
	ChangeTogether(ctx context.Context, members []*tablestate.GroupMember[*pgtx.Tx], admit func(generation int64)) error
}

// Gate is the way of every change to a table. It keeps the table cache up to date, and tells its listeners.
type Gate struct {
	rows      HeadRows
	cache     *tablecache.Cache
	listeners []func(*tablestate.State)
	// turns queue a table's changes here, where they hold no connection while they wait.
	turns *tablecache.PerTable[*semaphore.Weighted]
}

// New makes a gate. Its listeners hear of each change that this replica has committed.
func New(rows HeadRows, cache *tablecache.Cache) *Gate {
	g := &Gate{rows: rows, cache: cache}
	g.turns = tablecache.NewPerTable(func(*table.Table) *semaphore.Weighted { return semaphore.NewWeighted(1) })
	cache.OnUpdate(func(u table.Update) { g.turns.Follow(u) })
	return g
}

// OnChange adds a listener. It must be called before the gate is used.
func (g *Gate) OnChange(listener func(*tablestate.State)) {
	g.listeners = append(g.listeners, listener)
}

// Decide is Changer.Change for a decision that needs nothing but the loaded state.
func (g *Gate) Decide(ctx context.Context, tableID string, need tablestate.Need, decide func(*tablestate.State) error) (*tablestate.State, error) {
	return g.change(ctx, tableID, need, func(tx *pgtx.Tx) error { return decide(tx.State()) })
}

func (g *Gate) change(ctx context.Context, tableID string, need tablestate.Need, decide func(*pgtx.Tx) error) (*tablestate.State, error) {
	turn := g.turns.Get(tableID)
	if turn != nil {
		if err := turn.Acquire(ctx, 1); err != nil {
			return nil, fault.Outage("Postgres", fmt.Errorf("waiting for the table's other changes: %w", err))
		}
		defer turn.Release(1)
	}
	state, err := g.rows.Change(ctx, tableID, need, decide)
	if fault.Is(err, fault.TableNotFound) {
		g.cache.Forget(tableID)
	}
	if err != nil {
		return nil, err
	}
	g.changed(state)
	return state, nil
}

func (g *Gate) changed(state *tablestate.State) {
	g.cache.PutChanged(state.Table, true)
	for _, listener := range g.listeners {
		listener(state)
	}
}

// Changer is the gate for a service that has named in Tx what it needs of a transaction.
type Changer[Tx any] interface {
	// Change loads what need names, lets decide change it and load more, and saves it. If the error is fault.Unavailable,
	// the change may have been saved all the same.
	Change(ctx context.Context, tableID string, need tablestate.Need, decide func(Tx) error) (*tablestate.State, error)
	// ChangeTogether changes several tables in one transaction, and leaves out those that are busy. admit, if set, is told the
	// generation of the shared fence.
	ChangeTogether(ctx context.Context, members []*tablestate.GroupMember[Tx], admit func(generation int64)) error
	Decide(ctx context.Context, tableID string, need tablestate.Need, decide func(*tablestate.State) error) (*tablestate.State, error)
}

// ChangerFor makes a service's Changer. Given the identity as narrow, the compiler checks that a transaction is a Tx.
func ChangerFor[Tx any](g *Gate, narrow func(*pgtx.Tx) Tx) Changer[Tx] {
	return changer[Tx]{g, narrow}
}

type changer[Tx any] struct {
	*Gate
	narrow func(*pgtx.Tx) Tx
}

func (c changer[Tx]) Change(ctx context.Context, tableID string, need tablestate.Need, decide func(Tx) error) (*tablestate.State, error) {
	return c.change(ctx, tableID, need, func(tx *pgtx.Tx) error { return decide(c.narrow(tx)) })
}

func (c changer[Tx]) ChangeTogether(ctx context.Context, members []*tablestate.GroupMember[Tx], admit func(generation int64)) error {
	group := make([]*tablestate.GroupMember[*pgtx.Tx], len(members))
	for i, m := range members {
		decide := func(tx *pgtx.Tx) error { return m.Decide(c.narrow(tx)) }
		group[i] = &tablestate.GroupMember[*pgtx.Tx]{Table: m.Table, Need: m.Need, Decide: decide}
	}
	err := c.rows.ChangeTogether(ctx, group, admit)
	for i, m := range group {
		members[i].Saved = m.Saved
		if m.Saved != nil {
			c.changed(m.Saved)
		}
	}
	return err
}
