package parquet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"
)

// schemaKeys are footer keys in which a writer describes the file's columns, so they hold only while those stay the same.
var schemaKeys = []string{"pandas", "org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema", "iceberg.schema"}

// Survey gathers from the footers of a merge's inputs what its output should keep. The zero Survey knows of no input.
// The order in which inputs are added does not matter, and they may be added concurrently.
type Survey struct {
	mu     sync.Mutex
	files  int
	inputs inputUse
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

// inputUse is what a writer learns from the inputs of a merge.
type inputUse struct {
	rows    int64
	columns map[string]*columnUse // by the path of a leaf
}

// columnUse is how the inputs store one leaf column.
type columnUse struct {
	levels, encodedBytes int64
	// deltaLevels counts the levels in chunks with each delta encoding.
	deltaLevels map[pq.Encoding]int64
	bloomFilter bool
}

// Add reads an input's footer, and returns its number of rows.
func (s *Survey) Add(ctx context.Context, in Input) (rows int64, err error) {
	f, err := openFooter(ctx, in)
	if err != nil {
		return 0, err
	}
	defer f.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addKeys(f)
	for _, column := range f.root.children {
		(&field{children: []*field{column}}).eachLeaf("", func(path string, leaf *field) { s.addLeaf(f, column.name, path, leaf) })
	}
	s.files++
	s.inputs.rows += f.footer.NumRows()
	return f.footer.NumRows(), nil
}

func (s *Survey) addKeys(f *inputFile) {
	keys := f.keys()
	if s.files == 0 {
		s.keys = keys
		s.layout = f.root.layout()
		s.inputs.columns = map[string]*columnUse{}
		s.topLevel = map[string]bool{}
	}
	maps.DeleteFunc(s.keys, func(key, value string) bool {
		other, ok := keys[key]
		return !ok || other != value
	})
	if f.renamed || s.layout != f.root.layout() {
		s.layout = ""
	}
	s.newestSpark = newerVersion(s.newestSpark, keys[sparkVersionKey])
	s.anyLegacy = s.anyLegacy || usesLegacyCalendar(keys, true) || usesLegacyCalendar(keys, false)
}

func (s *Survey) addLeaf(f *inputFile, column, path string, leaf *field) {
	use := s.inputs.columns[path]
	if use == nil {
		// Inputs with more columns than this cannot all be merged.
		s.columnsBytes += len(path) + fieldBytes
		if s.columnsBytes > maxPathBytes+maxFields*fieldBytes {
			return
		}
		use = &columnUse{deltaLevels: map[pq.Encoding]int64{}}
		s.inputs.columns[path] = use
		s.topLevel[column] = true
	}
	for _, group := range f.footer.MetaData().RowGroups {
		chunk := group.Columns[leaf.column].MetaData
		use.levels += chunk.NumValues
		use.encodedBytes += chunk.TotalUncompressedSize
		use.bloomFilter = use.bloomFilter || chunk.IsSetBloomFilterOffset()
		for _, encoding := range chunk.Encodings {
			if slices.Contains(deltaEncodings, pq.Encoding(encoding)) {
				use.deltaLevels[pq.Encoding(encoding)] += chunk.NumValues
			}
		}
	}
}

// has reports whether any input has a top-level column.
func (s *Survey) has(column string) bool { return s.topLevel[column] }

// keysFor gives the footer keys that an output with these columns takes over.
func (s *Survey) keysFor(root *field) map[string]string {
	keys := map[string]string{}
	maps.Copy(keys, s.keys)
	delete(keys, arrowSchemaKey)
	if s.layout != root.layout() {
		maps.DeleteFunc(keys, func(key, _ string) bool { return slices.Contains(schemaKeys, key) })
	}
	return keys
}

// keys gives the file's own footer keys.
func (f *inputFile) keys() map[string]string {
	keys := map[string]string{}
	for _, pair := range f.footer.MetaData().KeyValueMetadata() {
		keys[pair.Key] = pair.GetValue()
	}
	return keys
}

// layout lists the names and types of the columns.
func (f *field) layout() string {
	var text strings.Builder
	f.eachLeaf("", func(path string, leaf *field) { text.WriteString(path + " " + leaf.String() + "\n") })
	return text.String()
}
