// Package pgrow maps between the model and rows of Postgres. It has what packages postgres and pgtx both need.
package pgrow

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// QueueByKeys queues a query, unless its list of keys is empty, and calls scan for every row.
func QueueByKeys(batch *pgx.Batch, sql string, keys []string, scan func(pgx.CollectableRow) error) {
	if len(keys) == 0 {
		return
	}
	// Postgres sorts them before it searches an index, and takes far longer to if they are out of order.
	batch.Queue(sql, slices.Sorted(slices.Values(keys))).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// ReadPage reads rows until it has limit of them or they weigh too much. The query must ask for one more than limit.
func ReadPage[T any](ctx context.Context, doing string, q pgpool.Querier, limit int, scan pgx.RowToFunc[T], sql string, args ...any) (page.Of[T], error) {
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
			return p, pgpool.Explain(doing, err)
		}
		p.Items = append(p.Items, item)
		for _, value := range rows.RawValues() {
			size += len(value)
		}
	}
	return p, pgpool.Explain(doing, rows.Err())
}

// Keys puts a table's id before each name.
func Keys[T ~string](tableID string, names []T) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = tableID + string(name)
	}
	return keys
}

// KeysOrNull is keys for a filter in which nil stands for all.
func KeysOrNull[T ~string](tableID string, names []T) []string {
	if names == nil {
		return nil
	}
	return Keys(tableID, names)
}

// TrimTableID takes the table's id off a key.
func TrimTableID(key string) string { return key[ident.IDLength:] }

// PrefixEnd is the first key after all that start with prefix, which itself starts with a table's id.
func PrefixEnd(prefix string) string {
	last, size := utf8.DecodeLastRuneInString(prefix)
	rest := prefix[:len(prefix)-size]
	if last == utf8.MaxRune {
		return PrefixEnd(rest)
	}
	next := last + 1
	for !utf8.ValidRune(next) {
		next++
	}
	return rest + string(next)
}

type Timestamp = pgtype.Timestamptz

// NullTime stores the zero time as NULL.
func NullTime(t time.Time) Timestamp { return Timestamp{Time: t, Valid: !t.IsZero()} }

// TimeOrZero scans NULL as the zero time.
type TimeOrZero struct{ Into *time.Time }

func (t TimeOrZero) ScanTimestamptz(value Timestamp) error {
	*t.Into = value.Time.UTC()
	return nil
}

// Column makes one array for a set-wise statement.
func Column[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
