package parquet

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/rules/rowcost"
)

const (
	// MaxFields and MaxPathBytes bound a file's schema. Every field has its own copy of the names above it.
	MaxFields    = 20_000
	MaxPathBytes = 4 << 20
	// FieldBytes is about what a field takes once its footer is decoded.
	FieldBytes = 1024
)

// These refuse a schema beyond the limits.
var (
	ErrLargeSchema = fmt.Errorf("its schema is over the limit of %d fields, or of %d MiB for their full names", MaxFields, MaxPathBytes>>20)
	ErrDeepSchema  = errors.New("the schema is nested too deeply")
)

// CheckWidth bounds the columns that are read or written together, each of which has buffers of its own.
func CheckWidth(leaves int) error {
	if leaves > rowcost.MaxFileColumns {
		return fmt.Errorf("%d columns, counting the fields of nested ones, are over the limit of %d", leaves, rowcost.MaxFileColumns)
	}
	return nil
}
