package parquet

import (
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every file's statistics are kept in the log, so wider files get none.
const maxStatsColumns = 100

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

	footer     *metadata.FileMetaData
	hasNaN     []bool // by column, or nil if unknown
	columns    int
	incomplete bool
}

func deltaStats(footer *metadata.FileMetaData, root *field, hasNaN []bool) ([]byte, error) {
	s := &fileStats{Min: &statsTree{}, Max: &statsTree{}, Nulls: &statsTree{}, footer: footer, hasNaN: hasNaN}
	s.add(root, nil)
	if s.Nulls.fields == nil || s.columns > maxStatsColumns {
		return nil, nil
	}
	if s.incomplete || s.Min.fields == nil {
		s.Min = nil
		s.Max = nil
	}
	return json.Marshal(s, json.Deterministic(true))
}

func (s *fileStats) add(f *field, path []string) {
	switch {
	case !utf8.ValidString(f.name):
		s.incomplete = true
	case f.shape == shapeStruct:
		for _, child := range f.children {
			s.add(child, append(path, child.name))
		}
	case f.shape == shapeLeaf:
		s.columns++
		s.addLeaf(f, path)
	}
}

func (s *fileStats) addLeaf(f *field, path []string) {
	nulls, ok := s.nullCount(f)
	if !ok {
		s.incomplete = true
		return
	}
	s.Nulls.set(path, strconv.AppendInt(nil, nulls, 10))
	if nulls == s.footer.NumRows || f.leaf.kind == kindBoolean || f.leaf.kind == kindBinary {
		return
	}
	low, high := bounds(s.footer, f, s.hasNaN != nil && !s.hasNaN[f.column])
	s.incomplete = s.incomplete || low == nil || high == nil
	s.Min.set(path, low)
	s.Max.set(path, high)
}

func (s *fileStats) nullCount(f *field) (nulls int64, ok bool) {
	for _, group := range s.footer.RowGroups {
		if f.present == 0 || group.NumRows == 0 {
			continue
		}
		stats := group.Columns[f.column].MetaData.Statistics
		if stats == nil || stats.NullCount == nil || *stats.NullCount < 0 || *stats.NullCount > group.NumRows {
			return 0, false
		}
		nulls += *stats.NullCount
	}
	return nulls, true
}
