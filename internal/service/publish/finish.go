package publish

import (
	"context"
	"errors"
	"fmt"
)

// DeletedTables is what the finisher asks of Postgres.
type DeletedTables interface {
	MarkDrained(ctx context.Context, tableID string) error
}

// Finisher publishes what was committed to a table before it was deleted.
type Finisher struct {
	DB         DeletedTables
	Publishers []*Publisher
	// OnDemand does the same for Iceberg, which has no Publisher of this package.
	OnDemand func(ctx context.Context, tableID string) error
}

// Finish brings every format up to a deleted table's last version, after which clean-up may purge it.
func (f *Finisher) Finish(ctx context.Context, tableID string) error {
	for _, p := range f.Publishers {
		if err := p.finish(ctx, tableID); err != nil {
			return fmt.Errorf("%s a deleted table: %w", p.work(), err)
		}
	}
	if err := f.OnDemand(ctx, tableID); err != nil {
		return err
	}
	return f.DB.MarkDrained(ctx, tableID)
}

// finish ignores the lease, since the replica that has it no longer knows the table.
func (p *Publisher) finish(ctx context.Context, tableID string) error {
	if err := p.Hook.Pass(Started); err != nil {
		return err
	}
	for {
		pass := &Pass{publisher: p, deleted: true}
		_, err := pass.open(ctx, tableID)
		if err != nil || pass.publication == nil || !pass.publication.Behind() {
			return err
		}
		err = pass.step(ctx)
		if err != nil && !errors.Is(err, errTaken) {
			return err
		}
	}
}
