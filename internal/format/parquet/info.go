package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/model/schema"
)

// CreatedBy names Weir in the footers that it writes.
const CreatedBy = "weir version 1.0.0"

// ErrNoDeltaSchema is wrapped by the error of read.Inspect for a sound file that only an opaque table can take.
var ErrNoDeltaSchema = errors.New("the file has no Delta schema")

// Info describes a file.
type Info struct {
	// Schema gives each column the narrowest Delta type that holds it, or Void.
	Schema     schema.Schema
	Rows, Size int64
	// Stats is a JSON object with Delta's minValues, maxValues and nullCount, or nil if nothing is sure.
	// It has bounds for every column that has values and is not boolean, binary, array or map; or for none.
	Stats []byte
	// Unbounded says why Stats has no bounds, if so.
	Unbounded string
	// Quirks name the columns that a Delta reader may misread or refuse until the file has been through a merge.
	Quirks []string

	Root *Field
}

// DeltaSchema gives a file's columns with a table's types, or fails with [ErrNoDeltaSchema].
func DeltaSchema(root *Field) (schema.Schema, error) {
	t, err := root.deltaType("")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDeltaSchema, err)
	}
	faults := t.Fields.Faults("columns", schema.Void)
	if faults != nil {
		return nil, fmt.Errorf("%w: %s", ErrNoDeltaSchema, strings.Join(faults, "; "))
	}
	return t.Fields, nil
}
