package postgres

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"
)

// MaxPageBytes is the size from which a page takes no more items.
const MaxPageBytes = 8 << 20

// Range asks for up to Limit items that come after the one named After.
type Range struct {
	After string
	Limit int
}

// Page is a part of a list, bounded in count and in bytes.
type Page[T any] struct {
	Items []T
	More  bool
}

// page reads rows until it has limit of them or they weigh too much. The query must ask for one more than limit.
func page[T any](ctx context.Context, q querier, limit int, scan pgx.RowToFunc[T], sql string, args ...any) (Page[T], error) {
	rows, _ := q.Query(ctx, sql, args...) // the rows report the error
	defer rows.Close()
	var p Page[T]
	for size := 0; rows.Next(); {
		if p.More = len(p.Items) == limit || size >= MaxPageBytes; p.More {
			break
		}
		item, err := scan(rows)
		if err != nil {
			return p, explain(err)
		}
		p.Items = append(p.Items, item)
		for _, value := range rows.RawValues() {
			size += len(value)
		}
	}
	return p, explain(rows.Err())
}

// paged yields a whole list, read in pages that grow. It holds no connection between them.
func paged[T any](r Range, name func(T) string, read func(Range) (Page[T], error)) iter.Seq2[T, error] {
	const maxLimit = 10_000
	return func(yield func(T, error) bool) {
		for r := r; ; r.Limit = min(4*r.Limit, maxLimit) {
			p, err := read(r)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range p.Items {
				if r.After = name(item); !yield(item, nil) {
					return
				}
			}
			if !p.More {
				return
			}
		}
	}
}
