package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
)

// checkValues holds a file whose columns fit the table against what types cannot tell: that it has no null where none is
// allowed, and that its copies of partition columns agree with its partition. It reads only the columns in doubt.
func (f *File) checkValues(ctx context.Context, columns schema.Schema, partition datafile.Partition) error {
	out := parquet.TableTree(slices.DeleteFunc(slices.Clone(columns), func(c schema.Field) bool {
		_, inPartition := partition[c.Name]
		return inPartition && f.Root.Child(c.Name) == nil
	}))
	routes, err := findRoutes(f, out, nil)
	if err != nil {
		return err
	}
	var faults []error
	for i, leaf := range out.Leaves() {
		r := routes[i]
		value, inPartition := partition[r.path]
		switch {
		case r.source == nil:
		case inPartition && out.Child(r.path) == leaf:
			faults = append(faults, f.checkConstant(ctx, r, leaf, value))
		case slices.Contains(r.def, -1) && f.mayHaveNulls(r.source):
			faults = append(faults, f.checkNulls(ctx, r))
		}
	}
	return errors.Join(faults...)
}

// CheckValues refuses a file, which must fit the table but for narrower types, if it has a null in a field that is not
// nullable, or a partition column that disagrees with its partition.
func CheckValues(ctx context.Context, in parquet.Input, columns schema.Schema, partition datafile.Partition) error {
	f, err := OpenFooter(ctx, in)
	if err != nil {
		return err
	}
	defer f.Close()
	err = parquet.Guarded(func() error { return f.checkValues(ctx, columns, partition) })
	return cmp.Or(ctx.Err(), f.Blame(err))
}

// NeedsValueCheck reports whether [CheckValues] could refuse a file that fits.
func NeedsValueCheck(file, columns schema.Schema, partitionBy []string) bool {
	return columns.RequiredFields() > 0 || slices.ContainsFunc(partitionBy, file.Has)
}

func (f *File) mayHaveNulls(leaf *parquet.Field) bool {
	if leaf.Repeats > 0 {
		return true // writers disagree on what they count in a list
	}
	nulls, known := parquet.NullCount(f.Footer.MetaData(), leaf)
	return !known || nulls > 0
}

func (f *File) checkNulls(ctx context.Context, r route) error {
	found, err := f.search(ctx, r.source, func(c *parquet.Column) bool {
		return slices.ContainsFunc(c.Def, func(def int16) bool { return r.def[def] < 0 })
	})
	if found {
		return fmt.Errorf("column %q: %w", r.path, errNull)
	}
	return err
}

func (f *File) checkConstant(ctx context.Context, r route, leaf *parquet.Field, value *string) error {
	want, err := newConstant(leaf, value)
	if err != nil {
		return err
	}
	got, same := parquet.NewValues(leaf.Stored.Physical), parquet.NewValues(leaf.Stored.Physical)
	differs, err := f.search(ctx, r.source, func(c *parquet.Column) bool {
		count := c.Values.Len()
		if value == nil {
			return count > 0
		}
		if count < len(c.Def) {
			return true
		}
		got.Drop(got.Len())
		same.Drop(same.Len())
		want.repeat(same, count)
		return r.convert(got, c.Values, count) != nil || !reflect.DeepEqual(got, same)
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
