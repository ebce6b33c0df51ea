package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// TooWideForStats is the [Info.Unbounded] of a file of a wide table.
var TooWideForStats = fmt.Sprintf("there are more than %d columns", packed.MaxStatsColumns)

// statsTree holds one statistic of a field: a value, or those of a struct's fields.
type statsTree struct {
	value  jsontext.Value
	fields map[string]*statsTree
}

func (t *statsTree) set(path []string, value jsontext.Value) {
	for _, name := range path {
		if t.fields == nil {
			t.fields = map[string]*statsTree{}
		}
		if t.fields[name] == nil {
			t.fields[name] = &statsTree{}
		}
		t = t.fields[name]
	}
	t.value = value
}

func (t *statsTree) MarshalJSONTo(enc *jsontext.Encoder) error {
	if t.value != nil {
		return enc.WriteValue(t.value)
	}
	return json.MarshalEncode(enc, t.fields)
}

// fileStats turns a footer's statistics into Delta's. Readers skip files by them, so what is not sure is left out.
//
// Bounds are given for all columns that can have them, or for none: once a file has any, delta-rs takes a missing
// bound to mean that no value matches a filter on that column.
type fileStats struct {
	Min   *statsTree `json:"minValues,omitzero"`
	Max   *statsTree `json:"maxValues,omitzero"`
	Nulls *statsTree `json:"nullCount"`

	footer  *metadata.FileMetaData
	hasNaN  []bool // by column, or nil if unknown
	columns int
	// unbounded says why the file can have no bounds, if so.
	unbounded string
}

// DeltaStats gives a file's [Info.Stats] and [Info.Unbounded]. hasNaN is by column, or nil if unknown.
func DeltaStats(footer *metadata.FileMetaData, root *Field, hasNaN []bool) (stats []byte, unbounded string, err error) {
	s := &fileStats{Min: &statsTree{}, Max: &statsTree{}, Nulls: &statsTree{}, footer: footer, hasNaN: hasNaN}
	s.add(root, nil)
	if s.columns > packed.MaxStatsColumns {
		return nil, TooWideForStats, nil
	}
	if s.Nulls.fields == nil {
		return nil, s.unbounded, nil
	}
	if s.unbounded != "" || s.Min.fields == nil {
		s.Min = nil
		s.Max = nil
	}
	stats, err = json.Marshal(s, json.Deterministic(true))
	return stats, s.unbounded, err
}

func (s *fileStats) giveUp(path []string, reason string) {
	s.unbounded = cmp.Or(s.unbounded, fmt.Sprintf("column %q %s", strings.Join(path, "."), reason))
}

func (s *fileStats) add(f *Field, path []string) {
	switch {
	case !utf8.ValidString(f.Name):
		s.giveUp(path, "has a name that is not UTF-8")
	case f.Stored.Kind == schema.Struct:
		for _, child := range f.Children {
			s.add(child, append(path, child.Name))
		}
	case !f.Stored.Nested():
		s.columns++
		s.addLeaf(f, path)
	}
}

func (s *fileStats) addLeaf(f *Field, path []string) {
	nulls, ok := NullCount(s.footer, f)
	if !ok {
		s.giveUp(path, "has no statistics in the footer")
		return
	}
	s.Nulls.set(path, strconv.AppendInt(nil, nulls, 10))
	if nulls == s.footer.NumRows || f.Stored.Kind == schema.Boolean || f.Stored.Kind == schema.Binary {
		return
	}
	low, high := bounds(s.footer, f, s.hasNaN != nil && !s.hasNaN[f.Column])
	if low == nil || high == nil {
		s.giveUp(path, s.doubt(f))
	}
	s.Min.set(path, low)
	s.Max.set(path, high)
}

// doubt says why a column's bounds are not sure.
func (s *fileStats) doubt(f *Field) string {
	switch {
	case f.Stored.Kind != schema.Float:
		return "has no exact bounds in the footer, or ones that Delta cannot spell"
	case s.hasNaN == nil:
		return "may hold NaN, and the file is too large to look"
	}
	return "holds NaN or infinity, or has no bounds in the footer"
}

// NullCount adds up a leaf's nulls, if the footer counts them in every row group.
func NullCount(footer *metadata.FileMetaData, f *Field) (nulls int64, ok bool) {
	for _, group := range footer.RowGroups {
		if f.Present == 0 || group.NumRows == 0 {
			continue
		}
		stats := group.Columns[f.Column].MetaData.Statistics
		if stats == nil || stats.NullCount == nil || *stats.NullCount < 0 || *stats.NullCount > group.NumRows {
			return 0, false
		}
		nulls += *stats.NullCount
	}
	return nulls, true
}

// StatsIn gives the file's statistics as a table with these columns should keep them. They leave out the partition
// columns, and count the columns that the file lacks as null: those have no bounds, and readers must know why.
func (info Info) StatsIn(columns schema.Schema, partitionBy []string) jsontext.Value {
	var stats datafile.Stats
	if columns == nil || json.Unmarshal(info.Stats, &stats) != nil {
		return info.Stats
	}
	for _, column := range columns {
		switch {
		case slices.Contains(partitionBy, column.Name):
			delete(stats.MinValues, column.Name)
			delete(stats.MaxValues, column.Name)
			delete(stats.NullCount, column.Name)
		case !info.Schema.Has(column.Name) && !column.Type.Nested() && len(stats.NullCount) < packed.MaxStatsColumns:
			stats.NullCount[column.Name] = strconv.AppendInt(nil, info.Rows, 10)
		}
	}
	encoded, _ := json.Marshal(stats, json.Deterministic(true)) // it was JSON a moment ago
	return encoded
}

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
