package catalog

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// HeadRows runs a change while holding a table's head row.
type HeadRows interface {
	Change(ctx context.Context, tableID string, need table.Need, decide func(*postgres.Tx) error) (*table.State, error)
	ChangeTogether(ctx context.Context, joints []*postgres.Joint, admit func(generation int64)) error
}

// Gate is the way of every change to a table. It keeps the view up to date, and tells its listeners.
type Gate struct {
	rows      HeadRows
	view      *View
	listeners []func(*table.State)
	// turns queue a table's changes here, where they hold no connection while they wait.
	turns *PerTable[*semaphore.Weighted]
}

// NewGate makes a gate. Its listeners hear of each change that this replica has committed.
func NewGate(rows HeadRows, view *View) *Gate {
	g := &Gate{rows: rows, view: view}
	g.turns = NewPerTable(func(*table.Table) *semaphore.Weighted { return semaphore.NewWeighted(1) })
	view.OnUpdate(func(u table.Update) { g.turns.Follow(u) })
	return g
}

// OnChange adds a listener. It must be called before the gate is used.
func (g *Gate) OnChange(listener func(*table.State)) { g.listeners = append(g.listeners, listener) }

// Change loads what need names, lets decide change it and load more, and saves it. If the error is fault.Unavailable,
// the change may have been saved all the same.
func (g *Gate) Change(ctx context.Context, tableID string, need table.Need, decide func(*postgres.Tx) error) (*table.State, error) {
	turn := g.turns.Get(tableID)
	if turn != nil {
		if err := turn.Acquire(ctx, 1); err != nil {
			return nil, fault.Outage("Postgres", fmt.Errorf("waiting for the table's other changes: %w", err))
		}
		defer turn.Release(1)
	}
	state, err := g.rows.Change(ctx, tableID, need, decide)
	if fault.Is(err, fault.TableNotFound) {
		g.view.Forget(tableID)
	}
	if err != nil {
		return nil, err
	}
	g.changed(state)
	return state, nil
}

// ChangeTogether changes several tables at once. It waits for none that is busy.
func (g *Gate) ChangeTogether(ctx context.Context, joints []*postgres.Joint, admit func(generation int64)) error {
	err := g.rows.ChangeTogether(ctx, joints, admit)
	for _, joint := range joints {
		if joint.Saved != nil {
			g.changed(joint.Saved)
		}
	}
	return err
}

func (g *Gate) changed(state *table.State) {
	g.view.put(state.Table, true)
	for _, listener := range g.listeners {
		listener(state)
	}
}

// Decide is Change for a decision that needs nothing but the loaded state.
func (g *Gate) Decide(ctx context.Context, tableID string, need table.Need, decide func(*table.State) error) (*table.State, error) {
	return g.Change(ctx, tableID, need, func(tx *postgres.Tx) error { return decide(tx.State) })
}
