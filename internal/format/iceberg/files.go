package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/packed"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/core/transform"
	"github.com/weir/weir/internal/format/rows"
)

// maxStatsColumns keeps a wide table's statistics within what a commit may have.
const maxStatsColumns = 100

// Codec converts the files of one table to and from the entries of manifests.
type Codec struct {
	table  *table.Table
	layout *packed.Field
	schema *ice.Schema
	spec   ice.PartitionSpec
	// fields, sources and results describe each field of the partitions.
	fields  []transform.Field
	sources []*packed.Field
	results []ice.NestedField
}

// NewCodec makes one for a table with a schema, which has an id in its metadata.
func NewCodec(t *table.Table, schemaID int) (*Codec, error) {
	c := &Codec{table: t, layout: packed.Layout(t.Schema), schema: schemaOf(t, schemaID, LastFieldID(t.Schema)), fields: t.PartitionFields()}
	var fields []ice.PartitionField
	for _, field := range specOf(t).Fields {
		parsed, err := ice.ParseTransform(field.Transform)
		if err != nil {
			return nil, err
		}
		if !avroName.MatchString(field.Name) {
			field.Name = fmt.Sprint("_field_", field.FieldID) // readers go by the id
		}
		fields = append(fields, ice.PartitionField{SourceIDs: []int{field.SourceID}, FieldID: field.FieldID, Name: field.Name, Transform: parsed})
		at := slices.IndexFunc(c.layout.Fields, func(f *packed.Field) bool { return f.ID == field.SourceID })
		c.sources = append(c.sources, c.layout.Fields[at])
	}
	c.spec = ice.NewPartitionSpec(fields...)
	c.results = c.spec.PartitionType(c.schema).FieldList
	return c, nil
}

// PathOf gives the path below the table's location of an object that a client has named. It refuses any other.
func PathOf(t *table.Table, objectURL string) (string, error) {
	_, rest, _ := strings.Cut(objectURL, "://")
	path, inside := strings.CutPrefix("s3://"+rest, t.Location.String())
	if !inside || !strings.HasPrefix(objectURL, "s3") {
		return "", fault.Invalidf("%.300q lies outside the table's location %s: write or copy it there", objectURL, t.Location)
	}
	if err := t.Location.CheckPath(path); err != nil {
		return "", fault.Invalidf("the path of %.300q %v", objectURL, err)
	}
	return path, nil
}

// dataFile describes a file for a manifest.
func (c *Codec) dataFile(file *table.File) (ice.DataFile, error) {
	partition := map[int]any{}
	m := columnMetrics{values: map[int]int64{}, nulls: map[int]int64{}, lower: map[int][]byte{}, upper: map[int][]byte{}}
	var stats table.Stats
	if json.Unmarshal(file.Stats, &stats) == nil {
		m.add(c.layout, stats, file.Rows)
	}
	for i, field := range c.fields {
		text, source := file.Partition[field.Name], c.sources[i]
		partition[firstPartitionID+i] = nil
		if field.Kind == transform.Identity {
			m.addConstant(source, text, file.Rows)
		}
		if text == nil {
			continue
		}
		value, err := partitionValue(field, source, c.results[i].Type, *text)
		if err != nil {
			return nil, err
		}
		partition[firstPartitionID+i] = value
	}
	builder, err := ice.NewDataFileBuilder(c.spec, ice.EntryContentData, url(c.table, file.Path), ice.ParquetFile, partition, nil, nil, file.Rows, file.Size)
	if err != nil {
		return nil, err
	}
	return builder.ValueCounts(m.values).NullValueCounts(m.nulls).LowerBoundValues(m.lower).UpperBoundValues(m.upper).Build(), nil
}

// columnMetrics are a file's statistics by field id.
type columnMetrics struct {
	values, nulls map[int]int64
	lower, upper  map[int][]byte
}

func (m columnMetrics) add(parent *packed.Field, stats table.Stats, rowCount int64) {
	for _, f := range parent.Fields {
		low, high, nulls := stats.MinValues[f.Name], stats.MaxValues[f.Name], stats.NullCount[f.Name]
		if f.Kind == packed.Struct {
			m.add(f, table.Stats{MinValues: members(low), MaxValues: members(high), NullCount: members(nulls)}, rowCount)
		}
		if f.Type.Nested() {
			continue
		}
		count, err := strconv.ParseInt(string(nulls), 10, 64)
		if err == nil && count >= 0 && count <= rowCount {
			m.values[f.ID] = rowCount
			m.nulls[f.ID] = count
		}
		least, hasLeast := rows.ParseJSON(f, low)
		greatest, hasGreatest := rows.ParseJSON(f, high)
		if hasLeast && hasGreatest {
			m.addBounds(f, least, greatest)
		}
	}
}

func members(object jsontext.Value) (values map[string]jsontext.Value) {
	_ = json.Unmarshal(object, &values) // anything else tells nothing
	return values
}

func (m columnMetrics) addBounds(f *packed.Field, least, greatest packed.Reader) {
	lower := boundBytes(f, least, false)
	if lower != nil {
		m.lower[f.ID] = lower
		m.upper[f.ID] = boundBytes(f, greatest, true)
	}
}

// addConstant lets a client see that a whole file matches a filter on a partition column.
func (m columnMetrics) addConstant(f *packed.Field, text *string, rowCount int64) {
	m.values[f.ID] = rowCount
	m.nulls[f.ID] = rowCount
	delete(m.lower, f.ID)
	delete(m.upper, f.ID)
	if text != nil {
		m.nulls[f.ID] = 0
		value, ok := rows.ParseText(f, *text)
		if ok {
			m.addBounds(f, value, value)
		}
	}
}

// file is the inverse of dataFile, without the statistics.
func (c *Codec) file(given ice.DataFile) (table.File, error) {
	path, err := PathOf(c.table, given.FilePath())
	if err != nil {
		return table.File{}, err
	}
	if !strings.EqualFold(string(given.FileFormat()), string(ice.ParquetFile)) {
		return table.File{}, fault.Invalidf("%q is %.20s, and Weir takes only Parquet: set write.format.default to parquet", path, given.FileFormat())
	}
	file := table.File{Path: path, Size: given.FileSizeBytes(), Rows: given.Count(), Partition: table.Partition{}}
	values := given.Partition()
	if len(values) != len(c.fields) {
		return file, fault.Invalidf("%q was written for another partition spec than the table's, which cannot change", path)
	}
	for i, field := range c.fields {
		file.Partition[field.Name] = nil
		value, has := values[firstPartitionID+i]
		if !has {
			return file, fault.Invalidf("%q lacks the partition field %q", path, field.Name)
		}
		if value == nil {
			continue
		}
		text, err := partitionText(field, c.sources[i], value)
		if err != nil {
			return file, fault.Invalidf("%q: %v", path, err)
		}
		file.Partition[field.Name] = &text
	}
	if file.Partition, err = c.table.NormalizePartition(file.Partition); err != nil {
		return file, fault.Invalidf("the partition of %q: %v", path, err)
	}
	return file, nil
}

// stats spells a client's statistics as a commit has them.
func (c *Codec) stats(given ice.DataFile) jsontext.Value {
	m := columnMetrics{nulls: given.NullValueCounts(), lower: given.LowerBoundValues(), upper: given.UpperBoundValues()}
	columns := slices.DeleteFunc(slices.Clone(c.layout.Fields), func(f *packed.Field) bool { return slices.Contains(c.table.PartitionBy, f.Name) })
	stats := m.stats(columns[:min(len(columns), maxStatsColumns)], given.NaNValueCounts())
	encoded, _ := json.Marshal(stats, json.Deterministic(true)) // its values are valid JSON
	return table.FitStats(encoded)
}

func (m columnMetrics) stats(fields []*packed.Field, nans map[int]int64) table.Stats {
	stats := table.Stats{MinValues: map[string]jsontext.Value{}, MaxValues: map[string]jsontext.Value{}, NullCount: map[string]jsontext.Value{}}
	set := func(into map[string]jsontext.Value, name string, values map[string]jsontext.Value) {
		if len(values) > 0 {
			into[name], _ = json.Marshal(values, json.Deterministic(true))
		}
	}
	for _, f := range fields {
		if f.Kind == packed.Struct {
			inner := m.stats(f.Fields, nans)
			set(stats.MinValues, f.Name, inner.MinValues)
			set(stats.MaxValues, f.Name, inner.MaxValues)
			set(stats.NullCount, f.Name, inner.NullCount)
		}
		nulls, counted := m.nulls[f.ID]
		if counted && !f.Type.Nested() {
			stats.NullCount[f.Name] = strconv.AppendInt(nil, nulls, 10)
		}
		// Iceberg's bounds leave NaN out, where Delta's readers take them to hold for every row.
		nanCount, knowsNaN := nans[f.ID]
		mayHaveNaN := (f.Kind == packed.Float || f.Kind == packed.Double) && (!knowsNaN || nanCount > 0)
		low, high := boundJSON(f, m.lower[f.ID], false), boundJSON(f, m.upper[f.ID], true)
		if low != nil && high != nil && !mayHaveNaN {
			stats.MinValues[f.Name] = low
			stats.MaxValues[f.Name] = high
		}
	}
	return stats
}

// Entry is a file in one of Weir's manifests.
type Entry struct {
	Path       string
	Rows, Size int64
	status     ice.ManifestEntryStatus
	snapshotID int64
	sequence   int64
	data       ice.DataFile
}

// Added makes the entry of a file that a snapshot adds.
func (c *Codec) Added(file *table.File, by *Snapshot) (Entry, error) {
	data, err := c.dataFile(file)
	return Entry{Path: file.Path, Rows: file.Rows, Size: file.Size, status: ice.EntryStatusADDED, snapshotID: by.ID, sequence: by.Sequence, data: data}, err
}

// Existing gives the entry as a later snapshot carries it on.
func (e Entry) Existing() Entry {
	e.status = ice.EntryStatusEXISTING
	return e
}

// Deleted gives the entry as the snapshot that removes it has it: without bounds, which would outlive the rows.
func (c *Codec) Deleted(e Entry) (Entry, error) {
	builder, err := ice.NewDataFileBuilder(c.spec, ice.EntryContentData, e.data.FilePath(), ice.ParquetFile, e.data.Partition(), nil, nil, e.Rows, e.Size)
	if err != nil {
		return e, err
	}
	e.status = ice.EntryStatusDELETED
	e.data = builder.Build()
	return e, nil
}

func comparePaths(a, b Entry) int { return cmp.Compare(a.Path, b.Path) }

// CheckPartitions refuses a table whose manifests the library cannot write: it gives all decimals in them one Avro name.
func CheckPartitions(t *table.Table) error {
	decimals := map[string]bool{}
	for _, field := range t.PartitionFields() {
		column, _ := t.Schema.Column(field.Source)
		_, _, isDecimal := column.Type.Decimal()
		if isDecimal && field.Kind != transform.Bucket {
			decimals[column.Type.Name] = true
		}
	}
	if len(decimals) > 1 {
		return fault.Invalidf("the catalog cannot serve a table that is partitioned by decimals of different types: read it as Delta")
	}
	return nil
}
