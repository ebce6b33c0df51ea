package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
)

// checkValues holds a file whose columns fit the table against what types cannot tell: that it has no null where none is
// allowed, and that its copies of partition columns agree with its partition. It reads only the columns in doubt.
func (f *inputFile) checkValues(ctx context.Context, columns schema.Schema, partition datafile.Partition) error {
	out := tableTree(slices.DeleteFunc(slices.Clone(columns), func(c schema.Field) bool {
		_, inPartition := partition[c.Name]
		return inPartition && f.root.child(c.Name) == nil
	}))
	routes, err := findRoutes(f.root, out, nil)
	if err != nil {
		return err
	}
	var faults []error
	for i, leaf := range out.leaves() {
		r := routes[i]
		value, inPartition := partition[r.path]
		switch {
		case r.source == nil:
		case inPartition && out.child(r.path) == leaf:
			faults = append(faults, f.checkConstant(ctx, r, leaf, value))
		case slices.Contains(r.def, -1) && f.mayHaveNulls(r.source):
			faults = append(faults, f.checkNulls(ctx, r))
		}
	}
	return errors.Join(faults...)
}

// CheckValues refuses a file, which must fit the table but for narrower types, if it has a null in a field that is not
// nullable, or a partition column that disagrees with its partition.
func CheckValues(ctx context.Context, in Input, columns schema.Schema, partition datafile.Partition) error {
	f, err := openFooter(ctx, in)
	if err != nil {
		return err
	}
	defer f.close()
	err = guarded(func() error { return f.checkValues(ctx, columns, partition) })
	return cmp.Or(ctx.Err(), f.blame(err))
}

// NeedsValueCheck reports whether [CheckValues] could refuse a file that fits.
func NeedsValueCheck(file, columns schema.Schema, partitionBy []string) bool {
	return columns.RequiredFields() > 0 || len(withoutColumns(file, partitionBy)) < len(file)
}

func (f *inputFile) mayHaveNulls(leaf *field) bool {
	if leaf.repeats > 0 {
		return true // writers disagree on what they count in a list
	}
	nulls, known := nullCount(f.footer.MetaData(), leaf)
	return !known || nulls > 0
}

func (f *inputFile) checkNulls(ctx context.Context, r route) error {
	found, err := f.search(ctx, r.source, func(c *column) bool {
		return slices.ContainsFunc(c.def, func(def int16) bool { return r.def[def] < 0 })
	})
	if found {
		return fmt.Errorf("column %q: %w", r.path, errNull)
	}
	return err
}

func (f *inputFile) checkConstant(ctx context.Context, r route, leaf *field, value *string) error {
	want, err := newConstant(leaf, value)
	if err != nil {
		return err
	}
	got, same := newValues(leaf.leaf.physical), newValues(leaf.leaf.physical)
	differs, err := f.search(ctx, r.source, func(c *column) bool {
		count := c.values.len()
		if value == nil {
			return count > 0
		}
		if count < len(c.def) {
			return true
		}
		got.drop(got.len())
		same.drop(same.len())
		want.repeat(same, count)
		return r.convert(got, c.values, count) != nil || !reflect.DeepEqual(got, same)
	})
	if differs {
		return fmt.Errorf("column %q has other values than its partition, in which it is %s", r.path, showValue(value))
	}
	return err
}

func showValue(value *string) string {
	if value == nil {
		return "null"
	}
	return fmt.Sprintf("%q", *value)
}
