package pgrow

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// CheckNotErased fails with fault.Erased if any of the paths is that of a removed file with erased rows.
func CheckNotErased(ctx context.Context, q pgpool.Querier, tableID string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	ids, err := pgpool.Collect(ctx, "looking for erased files", q, pgx.RowTo[string], `
		SELECT erased_by[1] FROM removed_files WHERE key = ANY($1) AND erased_by IS NOT NULL LIMIT 1`, Keys(tableID, paths))
	if len(ids) > 0 {
		return fault.Errorf(fault.Erased, "the undo needs a file that has rows of the erasure %s, and those never come back", ids[0])
	}
	return err
}
