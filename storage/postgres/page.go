package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
)

// readPage reads rows until it has limit of them or they weigh too much. The query must ask for one more than limit.
func readPage[T any](ctx context.Context, doing string, q querier, limit int, scan pgx.RowToFunc[T], sql string, args ...any) (page.Of[T], error) {
	rows, _ := q.Query(ctx, sql, args...) // the rows report the error
	defer rows.Close()
	var p page.Of[T]
	for size := 0; rows.Next(); {
		p.More = len(p.Items) == limit || size >= page.MaxBytes
		if p.More {
			break
		}
		item, err := scan(rows)
		if err != nil {
			return p, explain(doing, err)
		}
		p.Items = append(p.Items, item)
		for _, value := range rows.RawValues() {
			size += len(value)
		}
	}
	return p, explain(doing, rows.Err())
}
