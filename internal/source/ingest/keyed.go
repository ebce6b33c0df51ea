package ingest

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/upsert"
)

// Truncates reports whether a request's op is a truncation.
func Truncates(name string) bool {
	op, known := rows.ParseOp(name)
	return known && op == packed.Truncate
}

func (r *Request) readOp(t *table.Table) error {
	if r.Op == "" {
		return nil
	}
	op, known := rows.ParseOp(r.Op)
	switch {
	case !t.Keyed():
		return fault.Invalidf("the table %q has no key, so rows can only be appended: leave out op", t.Name)
	case !known:
		return fault.Invalidf("op is %.40q, which is none of %s", r.Op, strings.Join(packed.OpNames, ", "))
	}
	r.op = op
	return nil
}

// collapse keeps one row of each key, since files in several partitions have no order.
func (d *decoded) collapse() error {
	changes := upsert.Read(nil, &d.table.Settings, d.table.Schema, d.splitter.Changes)
	if slices.ContainsFunc(changes, func(c upsert.Row) bool { return c.Op != packed.Upsert }) {
		code := fault.TooLarge
		if d.fitStream {
			code = fault.InvalidRequest // files have been asked for
		}
		return fault.Errorf(code, "deletes and patches must come in a request of rows with at most %d bytes as Weir holds them, which is about 100,000 integer keys: "+
			"send them in several", smallLimits.packedBytes)
	}
	d.splitter = rows.NewSplitter(d.table)
	for _, winner := range (upsert.Table{}).Collapse(changes) {
		if err := d.splitter.Add(changes[winner].Row); err != nil {
			return err
		}
	}
	return nil
}
