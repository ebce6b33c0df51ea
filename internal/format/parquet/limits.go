package parquet

import (
	"errors"
	"fmt"
)

const (
	// maxFields and maxPathBytes bound a file's schema. Every field has its own copy of the names above it.
	maxFields    = 20_000
	maxPathBytes = 4 << 20
	// fieldBytes is about what a field takes once its footer is decoded.
	fieldBytes = 1024
)

// These refuse a schema beyond the limits.
var (
	errLargeSchema = fmt.Errorf("its schema is over the limit of %d fields, or of %d MiB for their full names", maxFields, maxPathBytes>>20)
	errDeepSchema  = errors.New("the schema is nested too deeply")
)
