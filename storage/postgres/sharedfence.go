package postgres

import (
	"context"

	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// SharedGeneration reads the shared fence's generation.
func (db *DB) SharedGeneration(ctx context.Context) (generation int64, err error) {
	err = db.pool.QueryRow(ctx, pgrow.ReadSharedFence).Scan(&generation)
	return generation, pgpool.Explain("reading the shared fence", err)
}

// RaiseSharedFence starts the next generation, once the changes that have been admitted under this one have ended. New
// ones wait meanwhile, so it soon gives up, and clean-up tries again.
func (db *DB) RaiseSharedFence(ctx context.Context) error {
	_, err := db.exec(ctx, "raising the shared fence", `
		DO $$ BEGIN
			SET LOCAL lock_timeout = '200ms';
			LOCK TABLE shared_fence IN EXCLUSIVE MODE;
			UPDATE shared_fence SET generation = generation + 1 WHERE only_row;
		EXCEPTION WHEN lock_not_available THEN NULL;
		END $$`)
	return err
}
