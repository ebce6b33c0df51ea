package merge

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
)

// schemaKeys are footer keys in which a writer describes the file's columns, so they hold only while those stay the same.
var schemaKeys = []string{"pandas", "org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema", "iceberg.schema"}

// Survey gathers from the footers of a merge's inputs what its output should keep. The zero Survey knows of no input.
// The order in which inputs are added does not matter, and they may be added concurrently.
type Survey struct {
	mu     sync.Mutex
	files  int
	inputs write.Inputs
	// topLevel has the names of their top-level columns. columnsBytes is the memory of both.
	topLevel     map[string]bool
	columnsBytes int
	// keys are the footer's keys on which all inputs agree. Likewise, layout is empty unless all have the same columns.
	keys   map[string]string
	layout string
	// newestSpark is the highest version of Spark among the writers. anyLegacy is set if one used the legacy calendar.
	newestSpark string
	anyLegacy   bool
}

// Add reads an input's footer, and returns its number of rows.
func (s *Survey) Add(ctx context.Context, in parquet.Input) (rows int64, err error) {
	f, err := read.OpenFooter(ctx, in)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addKeys(f)
	for _, column := range f.Root.Children {
		(&parquet.Field{Children: []*parquet.Field{column}}).EachLeaf("", func(path string, leaf *parquet.Field) { s.addLeaf(f, column.Name, path, leaf) })
	}
	s.files++
	s.inputs.Rows += f.Footer.NumRows()
	return f.Footer.NumRows(), nil
}

func (s *Survey) addKeys(f *read.File) {
	keys := f.Keys()
	if s.files == 0 {
		s.keys = keys
		s.layout = layout(f.Root)
		s.inputs.Columns = map[string]*write.ColumnUse{}
		s.topLevel = map[string]bool{}
	}
	maps.DeleteFunc(s.keys, func(key, value string) bool {
		other, ok := keys[key]
		return !ok || other != value
	})
	if f.Renamed || s.layout != layout(f.Root) {
		s.layout = ""
	}
	s.newestSpark = max(s.newestSpark, keys[sparkVersionKey])
	s.anyLegacy = s.anyLegacy || usesLegacyCalendar(keys, true) || usesLegacyCalendar(keys, false)
}

func (s *Survey) addLeaf(f *read.File, column, path string, leaf *parquet.Field) {
	use := s.inputs.Columns[path]
	if use == nil {
		// Inputs with more columns than this cannot all be merged.
		s.columnsBytes += len(path) + parquet.FieldBytes
		if s.columnsBytes > parquet.MaxPathBytes+parquet.MaxFields*parquet.FieldBytes {
			return
		}
		use = &write.ColumnUse{DeltaLevels: map[pq.Encoding]int64{}}
		s.inputs.Columns[path] = use
		s.topLevel[column] = true
	}
	for _, group := range f.Footer.MetaData().RowGroups {
		chunk := group.Columns[leaf.Column].MetaData
		use.Levels += chunk.NumValues
		use.EncodedBytes += chunk.TotalUncompressedSize
		use.BloomFilter = use.BloomFilter || chunk.IsSetBloomFilterOffset()
		for _, encoding := range chunk.Encodings {
			if slices.Contains(parquet.DeltaEncodings, pq.Encoding(encoding)) {
				use.DeltaLevels[pq.Encoding(encoding)] += chunk.NumValues
			}
		}
	}
}

// has reports whether any input has a top-level column.
func (s *Survey) has(column string) bool { return s.topLevel[column] }

// keysFor gives the footer keys that an output with these columns takes over.
func (s *Survey) keysFor(root *parquet.Field) map[string]string {
	keys := map[string]string{}
	maps.Copy(keys, s.keys)
	delete(keys, parquet.ArrowSchemaKey)
	if s.layout != layout(root) {
		maps.DeleteFunc(keys, func(key, _ string) bool { return slices.Contains(schemaKeys, key) })
	}
	return keys
}

// layout lists the names and types of the columns.
func layout(f *parquet.Field) string {
	var text strings.Builder
	f.EachLeaf("", func(path string, leaf *parquet.Field) { text.WriteString(path + " " + leaf.String() + "\n") })
	return text.String()
}
