package iceberg

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

// Codec converts the files of one table to and from the entries of manifests.
type Codec struct {
	table *table.Table
	// layout has the physical names, as statistics do.
	layout *packed.Field
	schema *ice.Schema
	specs  []specCodec
}

// specCodec describes one partition spec. ids, fields, sources and results have an item for each of its fields.
type specCodec struct {
	spec    ice.PartitionSpec
	ids     []int
	fields  []transform.Field
	sources []*packed.Field
	results []ice.NestedField
}

// NewCodec makes one for a table with a schema.
func NewCodec(t *table.Table) (*Codec, error) {
	c := &Codec{table: t, layout: packed.Layout(t.Schemas.Physical(t.Schema)), schema: schemaOf(t, t.Schemas.CurrentID)}
	for _, known := range specsOf(t) {
		s := specCodec{fields: t.FieldsOfSpec(known.ID)}
		var fields []ice.PartitionField
		for _, field := range known.Fields {
			parsed, err := ice.ParseTransform(field.Transform)
			if err != nil {
				return nil, err
			}
			if !avroName.MatchString(field.Name) {
				field.Name = fmt.Sprint("_field_", field.FieldID) // readers go by the id
			}
			fields = append(fields, ice.PartitionField{SourceIDs: []int{field.SourceID}, FieldID: field.FieldID, Name: field.Name, Transform: parsed})
			at := slices.IndexFunc(c.layout.Fields, func(f *packed.Field) bool { return f.ID == field.SourceID })
			s.ids, s.sources = append(s.ids, field.FieldID), append(s.sources, c.layout.Fields[at])
		}
		s.spec = ice.NewPartitionSpecID(known.ID, fields...)
		s.results = s.spec.PartitionType(c.schema).FieldList
		c.specs = append(c.specs, s)
	}
	return c, nil
}

// PlainURL gives Hadoop's s3a:// and its kin as s3://.
func PlainURL(objectURL string) string {
	scheme, rest, _ := strings.Cut(objectURL, "://")
	if !strings.HasPrefix(scheme, "s3") {
		return objectURL
	}
	return "s3://" + rest
}

// PathOf gives the path below the table's location of an object that a client has named. It refuses any other.
func PathOf(t *table.Table, objectURL string) (string, error) {
	path, inside := strings.CutPrefix(PlainURL(objectURL), t.Location.String())
	if !inside {
		return "", fault.Invalidf("%.300q lies outside the table's location %s: write or copy it there", objectURL, t.Location)
	}
	if err := t.Location.CheckPath(path); err != nil {
		return "", fault.Invalidf("the path of %.300q %v", objectURL, err)
	}
	return path, nil
}

// dataFile describes a file for a manifest.
func (c *Codec) dataFile(file *datafile.File, texts datafile.Partition, s *specCodec) (ice.DataFile, error) {
	partition := map[int]any{}
	m := columnMetrics{values: map[int]int64{}, nulls: map[int]int64{}, lower: map[int][]byte{}, upper: map[int][]byte{}}
	var stats datafile.Stats
	if json.Unmarshal(file.Stats, &stats) == nil {
		m.add(c.layout, stats, file.Rows)
	}
	for i, field := range s.fields {
		text, source := texts[field.Name], s.sources[i]
		partition[s.ids[i]] = nil
		if field.Kind == transform.Identity {
			m.addConstant(source, text, file.Rows)
		}
		if text == nil {
			continue
		}
		value, err := partitionValue(field, source.Type, s.results[i].Type, *text)
		if err != nil {
			return nil, err
		}
		partition[s.ids[i]] = value
	}
	builder, err := ice.NewDataFileBuilder(s.spec, ice.EntryContentData, url(c.table, file.Path), ice.ParquetFile, partition, nil, nil, file.Rows, file.Size)
	if err != nil {
		return nil, err
	}
	return builder.ValueCounts(m.values).NullValueCounts(m.nulls).LowerBoundValues(m.lower).UpperBoundValues(m.upper).Build(), nil
}

// file is the inverse of dataFile, without the statistics.
func (c *Codec) file(given ice.DataFile) (datafile.File, error) {
	path, err := PathOf(c.table, given.FilePath())
	if err != nil {
		return datafile.File{}, err
	}
	if !strings.EqualFold(string(given.FileFormat()), string(ice.ParquetFile)) {
		return datafile.File{}, fault.Invalidf("%q is %.20s, and Weir takes only Parquet: set write.format.default to parquet", path, given.FileFormat())
	}
	file := datafile.File{Path: path, Size: given.FileSizeBytes(), Rows: given.Count()}
	values, texts := given.Partition(), datafile.Partition{}
	ids := slices.Sorted(maps.Keys(values))
	at := slices.IndexFunc(c.specs, func(s specCodec) bool { return slices.Equal(slices.Sorted(slices.Values(s.ids)), ids) })
	if at < 0 {
		return file, fault.Invalidf("%q was written for another partition spec than the table has had", path)
	}
	s := &c.specs[at]
	for i, field := range s.fields {
		texts[field.Name] = nil
		value := values[s.ids[i]]
		if value == nil {
			continue
		}
		text, err := partitionText(field, s.sources[i].Type, value)
		if err != nil {
			return file, fault.Invalidf("%q: %v", path, err)
		}
		texts[field.Name] = &text
	}
	if texts, err = c.table.NormalizePartition(texts); err != nil {
		return file, fault.Invalidf("the partition of %q: %v", path, err)
	}
	file.Partition = texts.Key()
	return file, nil
}

// CheckPartitions refuses a table whose manifests the library cannot write: it gives all decimals in them one Avro name.
func CheckPartitions(t *table.Table) error {
	decimals := map[string]bool{}
	for _, field := range t.PartitionFields() {
		column, _ := t.Schema.Column(field.Source)
		if column.Type.Kind == schema.Decimal && field.Kind != transform.Bucket {
			decimals[column.Type.Name()] = true
		}
	}
	if len(decimals) > 1 {
		return fault.Invalidf("the catalog cannot serve a table that is partitioned by decimals of different types: read it as Delta")
	}
	return nil
}
