package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/publish/deltalog"
)

// rewindLimit is how long one table may take. Its hold keeps publishers away for twice as long.
const rewindLimit = time.Minute

var errPublishing = errors.New("a replica is publishing it; stop all replicas, and run this again")

// Rewound says what Rewind has done for a table.
type Rewound struct {
	// DeltaObjects were deleted, and the rows objects of so many Rows were made again.
	DeltaObjects int
	Rows         int64
}

// Rewind takes every table's Delta log and rows objects back to where the database has them. tell hears of each that was ahead.
func Rewind(ctx context.Context, stores Stores, tell func(name string, done Rewound)) error {
	read := func(r page.Range) (page.Of[*table.Table], error) { return stores.DB.Tables(ctx, r) }
	var failures error
	for t, err := range page.All(page.Range{Limit: 1000}, func(t *table.Table) string { return t.Name }, read) {
		if err != nil {
			return errors.Join(failures, err)
		}
		rows, rowsErr := recoverRows(ctx, stores, t)
		deleted, deltaErr := rewind(ctx, stores, t)
		if err := errors.Join(rowsErr, deltaErr); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s is not rewound: %w", t.Name, err))
		} else if deleted > 0 || rows > 0 {
			tell(t.Name, Rewound{DeltaObjects: deleted, Rows: rows})
		}
	}
	return failures
}

func rewind(ctx context.Context, stores Stores, t *table.Table) (deleted int, err error) {
	row, surplus, err := findSurplus(ctx, stores, t)
	if err != nil || len(surplus.Keys) == 0 {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, rewindLimit)
	defer cancel()
	// Saving the same state again fails if a publisher has moved on, and stops one that is at work.
	hold := table.PublicationLease{TableID: t.ID, Name: table.DeltaCursor, Revision: row.Revision, Holder: "rewind", For: 2 * rewindLimit}
	granted, err := stores.DB.LeasePublication(ctx, hold, row.State)
	if err != nil {
		return 0, err
	}
	if !granted {
		return 0, errPublishing
	}
	deleteErr := surplus.Delete(ctx, stores.Objects)
	hold.Revision++
	hold.For = 0
	_, err = stores.DB.LeasePublication(ctx, hold, nil)
	return len(surplus.Keys), cmp.Or(deleteErr, err)
}

func findSurplus(ctx context.Context, stores Stores, t *table.Table) (table.Publication, deltalog.Surplus, error) {
	// Without a schema Weir publishes nothing, and a Delta log there is someone else's.
	if t.Schema == nil {
		return table.Publication{}, deltalog.Surplus{}, nil
	}
	row, err := stores.DB.Publication(ctx, t.ID, table.DeltaCursor)
	if err != nil {
		return row, deltalog.Surplus{}, err
	}
	surplus, err := deltalog.FindSurplus(ctx, stores.Objects, t, row.State)
	return row, surplus, err
}
