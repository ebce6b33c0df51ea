package delta

import (
	"bufio"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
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

// Netting says how the rules group commits into versions. A Spark stream that is told to skip changes skips a whole version.
func (r Rules) Netting() netting.Options {
	const maxRuns = 8
	return netting.Options{MixAppends: r == FirstRules, MaxRuns: maxRuns}
}

// Step describes one publish step, which writes one or more Delta versions. Their bytes depend only on it, the
// commits and what never changes in a table.
type Step struct {
	// Through is the log version that the table shows once the whole step is written.
	Through int64
	// At is the time of the step, and CreatedAt that of the Delta log.
	At, CreatedAt time.Time
	// ColumnsAfter has, for each column that the step shows, the last log version that was published without it.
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
	table            *table.Table
	step             Step
	columns          schema.Schema
	partitionColumns []string
	stats            statsFilter
	// Unbounded, if set, is told of a file whose bounds are left out because of a column.
	Unbounded func(path, column string)
	// Files of one partition come together, so its values are decoded once.
	lastKey    datafile.PartitionKey
	lastValues datafile.Partition
}

// NewEncoder makes an encoder.
func NewEncoder(t *table.Table, step Step) *Encoder {
	columns := t.SchemaAt(step.SchemaID)
	stats := newStatsFilter(columns, t.PartitionColumns(), step.ColumnsAfter)
	for i := range stats {
		stats[i].widens = stats[i].widens && step.Rules >= SecondRules
	}
	return &Encoder{table: t, step: step, columns: columns, partitionColumns: t.PartitionColumns(), stats: stats}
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
	if usesNTZ(e.columns) {
		features = append(features, ntzFeature)
	}
	return features
}

func (e *Encoder) protocol() *protocol {
	features := append(e.writerFeatures(), privateFeature)
	if usesNTZ(e.columns) {
		return &protocol{3, 7, []string{ntzFeature}, features}
	}
	return &protocol{1, 7, nil, features}
}

func (e *Encoder) metaData() (*metaData, error) {
	columns, err := schemaString(e.columns)
	m := &metaData{
		ID: uuid.NewSHA1(uuid.NameSpaceURL, []byte("weir:"+e.table.ID)).String(), Name: e.table.Name,
		SchemaString: columns, PartitionColumns: e.partitionColumns, CreatedTime: e.step.CreatedAt.UnixMilli(),
	}
	m.Format.Provider = "parquet"
	return m, err
}

// add describes a file that came with the given log version, or with another of the same step.
func (e *Encoder) add(file *datafile.File, version int64, dataChange bool) *add {
	stats, unbounded := e.stats.apply(file, version)
	if unbounded != "" && e.Unbounded != nil {
		e.Unbounded(file.Path, unbounded)
	}
	return &add{
		Path: escapePath(file.Path), PartitionValues: e.partitionValues(file.Partition), Size: file.Size,
		ModificationTime: e.step.At.UnixMilli(), DataChange: dataChange, Stats: stats,
	}
}

// partitionValues leaves out transforms, which Delta lacks. It gives each timestamp its zone, without which Spark takes
// it to be in that of its session.
func (e *Encoder) partitionValues(key datafile.PartitionKey) datafile.Partition {
	if key == e.lastKey && e.lastValues != nil {
		return e.lastValues
	}
	values := key.Values()
	for name, value := range values {
		column, isColumn := e.columns.Column(name)
		switch {
		case !isColumn:
			delete(values, name)
		case value != nil && column.Type.Zoned && e.step.Zoned:
			at, _ := time.Parse(time.DateTime, *value) // it is in canonical form
			values[name] = new(at.Format("2006-01-02T15:04:05.000000Z"))
		}
	}
	e.lastKey, e.lastValues = key, values
	return values
}

// The operations of a version that has a table's protocol and schema.
const CreateTable, AddColumns, UpgradeProtocol = "CREATE TABLE", "ADD COLUMNS", "UPGRADE PROTOCOL"

// WriteSchema writes such a version.
func (e *Encoder) WriteSchema(w io.Writer, operation string) error {
	meta, err := e.metaData()
	if err != nil {
		return err
	}
	out := e.begin(w, operation)
	out.write(action{Protocol: e.protocol()})
	out.write(action{MetaData: meta})
	return out.end()
}

// WriteRelease writes the version after which any writer may change the table.
func (e *Encoder) WriteRelease(w io.Writer) error {
	plain := &protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	if usesNTZ(e.columns) {
		plain = &protocol{3, 7, []string{ntzFeature}, e.writerFeatures()}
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
	for _, path := range change.Removed {
		out.write(action{Remove: e.remove(path, !change.Compaction)})
	}
	for _, file := range change.Added() {
		out.write(action{Add: e.add(file, e.step.Through, !change.Compaction)})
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
	for _, path := range part.Removed {
		out.write(action{Remove: e.remove(path, true)})
	}
	for i := range part.Added {
		out.write(action{Add: e.add(&part.Added[i], e.step.Through, true)})
	}
}

func (e *Encoder) remove(path string, dataChange bool) *remove {
	return &remove{Path: escapePath(path), DeletionTimestamp: e.step.At.UnixMilli(), DataChange: dataChange}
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
