package delta

import (
	"bufio"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/netting"
)

// Rules numbers the ways in which releases have encoded a step. A step is finished by the rules that it began with.
type Rules int

// SecondRules keep appends apart from removals, and widen the bounds of long decimals. ThirdRules declare required
// columns in the protocol.
const (
	FirstRules Rules = iota + 1
	SecondRules
	ThirdRules
)

// Netting says how the rules group commits into versions. A Spark stream that is told to skip changes skips a whole version. In a
// keyed table no append may go ahead of a removal, which may be of the same key.
func (r Rules) Netting(t *table.Table) netting.Options {
	const maxRuns = 8
	return netting.Options{MixAppends: r == FirstRules || t.Keyed(), MaxRuns: maxRuns}
}

// Step describes one publish step, which writes one or more Delta versions. Their bytes depend only on it, the
// commits and what never changes in a table.
type Step struct {
	// Through is the log version that the table shows once the whole step is written.
	Through int64
	// At is the time of the step, and CreatedAt that of the Delta log.
	At, CreatedAt time.Time
	// ColumnsAfter has, for each column that the table has had, in the order in which they came, the last log version that was
	// published without it.
	ColumnsAfter []int64
	SchemaID     int
	Rules        Rules
	// Codec is that of a checkpoint.
	Codec table.Codec
	// Zoned gives the zone of a timestamp in a partition.
	Zoned bool
}

// Encoder encodes the objects of one step. The same step always gives the same bytes.
type Encoder struct {
	table *table.Table
	step  Step
	// physical is columns with the names that statistics and partitionValues have.
	columns, physical schema.Schema
	features          []string
	specs             []table.Spec
	// common are the fields of the partition columns, and partitionKeys their physical names.
	common        []table.SpecField
	partitionKeys []string
	stats         statsFilter
	// Unbounded, if set, is told of a file whose bounds are left out because of a column.
	Unbounded func(path, column string)
	// VectorsBefore returns those that some paths had before the step. vectors has those that the step has given since.
	VectorsBefore func(paths []string) (map[string]datafile.Vector, error)
	vectors       map[string]datafile.Vector
	// Files of one partition come together, so its values are decoded once.
	lastKey    datafile.PartitionKey
	lastValues datafile.Partition
	lastBeyond datafile.Stats
}

// NewEncoder makes an encoder.
func NewEncoder(t *table.Table, step Step) *Encoder {
	e := &Encoder{table: t, step: step, columns: t.SchemaAt(step.SchemaID), features: t.FeaturesAt(step.SchemaID, step.Through), common: t.CommonFields(step.Through)}
	e.physical, e.specs, e.vectors = t.Schemas.Physical(e.columns), t.AllSpecs(), map[string]datafile.Vector{}
	for _, field := range e.common {
		column, _ := e.physical.ColumnByID(field.SourceID)
		e.partitionKeys = append(e.partitionKeys, column.Name)
	}
	after := map[int]int64{}
	for i, column := range t.Schemas.Until(step.SchemaID).AllFields(e.columns)[:len(step.ColumnsAfter)] {
		after[column.ID] = step.ColumnsAfter[i]
	}
	e.stats = newStatsFilter(e.physical, e.partitionKeys, after)
	for i := range e.stats {
		e.stats[i].widens = e.stats[i].widens && step.Rules >= SecondRules
	}
	return e
}

// HasInvariants reports whether the protocol declares that columns are required. Without that, Spark refuses to read them.
func (r Rules) HasInvariants(columns schema.Schema) bool {
	return r >= ThirdRules && slices.ContainsFunc(columns, func(f schema.Field) bool {
		return f.Required || f.Type.Kind == schema.Struct && r.HasInvariants(f.Type.Fields)
	})
}

func (e *Encoder) writerFeatures() (features []string) {
	if e.step.Rules.HasInvariants(e.columns) {
		features = append(features, invariantsFeature)
	}
	return append(features, e.features...)
}

func (e *Encoder) protocol() *protocol {
	features := append(e.writerFeatures(), privateFeature)
	if e.features != nil {
		return &protocol{3, 7, e.features, features}
	}
	return &protocol{1, 7, nil, features}
}

func (e *Encoder) metaData() (*metaData, error) {
	columns, err := e.schemaString()
	m := &metaData{
		ID: uuid.NewSHA1(uuid.NameSpaceURL, []byte("weir:"+e.table.ID)).String(), Name: e.table.Name,
		SchemaString: columns, Configuration: map[string]*string{}, CreatedTime: e.step.CreatedAt.UnixMilli(),
	}
	m.Format.Provider = "parquet"
	for _, field := range e.common {
		column, _ := e.columns.ColumnByID(field.SourceID)
		m.PartitionColumns = append(m.PartitionColumns, column.Name)
	}
	if slices.Contains(e.features, table.MappingFeature) {
		m.Configuration["delta.columnMapping.mode"] = new("id")
		m.Configuration["delta.columnMapping.maxColumnId"] = new(strconv.Itoa(e.table.Schemas.LastFieldIDs[e.step.SchemaID]))
	}
	if slices.Contains(e.features, table.WideningFeature) {
		m.Configuration["delta.enableTypeWidening"] = new("true")
	}
	if e.hasVectors() {
		m.Configuration["delta.enableDeletionVectors"] = new("true")
	}
	return m, err
}

// add describes a file that came with the given log version, or with another of the same step.
func (e *Encoder) add(file *datafile.File, version int64, dataChange bool) *add {
	e.readPartition(file.Partition)
	stats, unbounded := e.stats.apply(file, version, e.lastBeyond)
	if unbounded != "" && e.Unbounded != nil {
		e.Unbounded(file.Path, unbounded)
	}
	return &add{
		Path: escapePath(file.Path), PartitionValues: e.lastValues, Size: file.Size,
		ModificationTime: e.step.At.UnixMilli(), DataChange: dataChange, Stats: stats, Vector: e.describe(file.Vector),
	}
}

// readPartition finds a partition's values for the partition columns. It gives each timestamp its zone, without which Spark takes
// it to be in that of its session. What it says of other columns becomes their statistics.
func (e *Encoder) readPartition(key datafile.PartitionKey) {
	if key == e.lastKey && e.lastValues != nil {
		return
	}
	given := key.Values()
	e.lastKey, e.lastValues, e.lastBeyond = key, datafile.Partition{}, datafile.Stats{MinValues: values{}, MaxValues: values{}}
	for _, field := range e.specs[e.table.SpecOf(given)].Fields {
		column, _ := e.physical.ColumnByID(field.SourceID)
		value := given[field.Name]
		switch {
		case field.Kind != transform.Identity:
		case !slices.Contains(e.partitionKeys, column.Name):
			e.lastBeyond.MinValues[column.Name] = constantBound(column.Type, value, false)
			e.lastBeyond.MaxValues[column.Name] = constantBound(column.Type, value, true)
		case value != nil && column.Type.Zoned && e.step.Zoned:
			at, _ := time.Parse(time.DateTime, *value) // it is in canonical form
			e.lastValues[column.Name] = new(at.Format("2006-01-02T15:04:05.000000Z"))
		default:
			e.lastValues[column.Name] = value
		}
	}
}

// The operations of a version that has a table's protocol and schema.
const CreateTable, AddColumns, ChangeColumn, UpgradeProtocol = "CREATE TABLE", "ADD COLUMNS", "CHANGE COLUMN", "UPGRADE PROTOCOL"

// WriteSchema writes such a version. If the partition columns change, again must list the files so far, which it describes anew.
func (e *Encoder) WriteSchema(w io.Writer, operation string, again iter.Seq2[*datafile.Live, error]) error {
	meta, err := e.metaData()
	if err != nil {
		return err
	}
	out := e.begin(w, operation)
	out.write(action{Protocol: e.protocol()})
	out.write(action{MetaData: meta})
	if again == nil {
		return out.end()
	}
	for live, err := range again {
		if err != nil {
			return err
		}
		out.write(action{Add: e.add(&live.File, live.AddedVersion, false)})
	}
	return out.end()
}

// WriteRelease writes the version after which any writer may change the table.
func (e *Encoder) WriteRelease(w io.Writer) error {
	plain := &protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	if e.features != nil {
		plain = &protocol{3, 7, e.features, e.writerFeatures()}
	}
	out := e.begin(w, releaseOperation)
	out.write(action{Protocol: plain})
	return out.end()
}

// WriteChange writes a change as one version. parts reads those of a large commit.
func (e *Encoder) WriteChange(w io.Writer, change *netting.Change, parts func(*txlog.Applied) iter.Seq2[txlog.Part, error]) error {
	operation := "WRITE"
	if change.Compaction {
		operation = "OPTIMIZE"
	}
	out := e.begin(w, operation)
	removed, changed := slices.Clip(change.Removed), change.Changed()
	for _, file := range changed {
		removed = append(removed, file.Path)
	}
	e.removeAll(out, removed, !change.Compaction)
	for _, file := range slices.Concat(changed, change.Added()) {
		out.write(action{Add: e.add(file, e.step.Through, !change.Compaction)})
		if e.hasVectors() {
			e.vectors[file.Path] = file.Vector
		}
	}
	for _, commit := range change.Large {
		for part, err := range parts(commit) {
			if err != nil {
				return err
			}
			e.writePart(out, part)
		}
	}
	return out.end()
}

func (e *Encoder) writePart(out *lines, part txlog.Part) {
	removed, added := slices.Clip(part.Removed), slices.Clip(part.Added)
	for _, deletion := range part.Deletions {
		removed, added = append(removed, deletion.File.Path), append(added, deletion.File)
	}
	e.removeAll(out, removed, true)
	for i := range added {
		out.write(action{Add: e.add(&added[i], e.step.Through, true)})
	}
}

// lines writes a version's actions, and keeps the first error for the end.
type lines struct {
	buffer  *bufio.Writer
	encoder *jsontext.Encoder
	err     error
}

func (e *Encoder) begin(w io.Writer, operation string) *lines {
	out := &lines{buffer: bufio.NewWriterSize(w, 32<<10)}
	out.encoder = jsontext.NewEncoder(out.buffer, json.Deterministic(true))
	out.write(action{CommitInfo: &commitInfo{
		Timestamp: e.step.At.UnixMilli(), Operation: operation, EngineInfo: engineInfo, WeirVersion: e.step.Through,
	}})
	return out
}

func (l *lines) write(a action) {
	if l.err == nil {
		l.err = json.MarshalEncode(l.encoder, &a)
	}
}

func (l *lines) end() error {
	if l.err != nil {
		return l.err
	}
	return l.buffer.Flush()
}
