package delta

import (
	"io"
	"maps"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
)

const (
	rowGroupBytes = 8 << 20
	// rowBytes is about what a row takes in memory beside its text.
	rowBytes = 150
)

var (
	required = pq.Repetitions.Required
	optional = pq.Repetitions.Optional
	repeated = pq.Repetitions.Repeated
)

func group(name string, repetition pq.Repetition, fields ...schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNode(name, repetition, fields, -1))
}

func text(name string, repetition pq.Repetition) schema.Node {
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, repetition, schema.StringLogicalType{}, pq.Types.ByteArray, -1, -1))
}

func textMap(name string) schema.Node {
	entries := group("key_value", repeated, text("key", required), text("value", optional))
	return schema.MustGroup(schema.NewGroupNodeLogical(name, required, schema.FieldList{entries}, schema.MapLogicalType{}, -1))
}

func textList(name string) schema.Node {
	items := group("list", repeated, text("element", required))
	return schema.MustGroup(schema.NewGroupNodeLogical(name, optional, schema.FieldList{items}, schema.NewListLogicalType(), -1))
}

// checkpointSchema has a column for removals because some readers expect one. It stays empty: tombstones serve only
// VACUUM, and Weir cleans up by its own records.
func checkpointSchema(hasVectors bool) *schema.GroupNode {
	long := func(name string) schema.Node { return schema.NewInt64Node(name, required, -1) }
	dataChange := func() schema.Node { return schema.NewBooleanNode("dataChange", required, -1) }
	add := []schema.Node{text("path", required), textMap("partitionValues"), long("size"), long("modificationTime"), dataChange(), text("stats", required)}
	if hasVectors {
		add = append(add, group("deletionVector", optional, text("storageType", required), text("pathOrInlineDv", required),
			schema.NewInt32Node("offset", required, -1), schema.NewInt32Node("sizeInBytes", required, -1), long("cardinality")))
	}
	return group("checkpoint", required,
		group("add", optional, add...),
		group("remove", optional, text("path", required), long("deletionTimestamp"), dataChange()),
		group("metaData", optional,
			text("id", required), text("name", required), group("format", required, text("provider", required), textMap("options")),
			text("schemaString", required), textList("partitionColumns"), long("createdTime"), textMap("configuration")),
		group("protocol", optional,
			schema.NewInt32Node("minReaderVersion", required, -1), schema.NewInt32Node("minWriterVersion", required, -1),
			textList("readerFeatures"), textList("writerFeatures")))
}

// Checkpoint writes a checkpoint a row group at a time.
type Checkpoint struct {
	file    *file.Writer
	encoder *Encoder
	leaves  []leaf
	// actions names the action that each leaf belongs to.
	actions  []string
	rows     int64
	buffered int
}

// NewCheckpoint starts a checkpoint of the table as the step leaves it.
func (e *Encoder) NewCheckpoint(w io.Writer) (*Checkpoint, error) {
	p := e.protocol()
	m, err := e.metaData()
	if err != nil {
		return nil, err
	}
	properties := pq.NewWriterProperties(pq.WithCompression(parquet.Compression(e.step.Codec)), pq.WithDictionaryDefault(false), pq.WithStats(false))
	out, err := file.NewParquetWriterWithError(w, checkpointSchema(e.hasVectors()), file.WithWriterProps(properties))
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{file: out, encoder: e, leaves: make([]leaf, out.Schema.NumColumns())}
	for i := range c.leaves {
		c.actions = append(c.actions, out.Schema.ColumnRoot(i).Name())
	}

	r := c.row("protocol")
	r.integer(p.MinReaderVersion)
	r.integer(p.MinWriterVersion)
	r.textList(p.ReaderFeatures)
	r.textList(p.WriterFeatures)

	r = c.row("metaData")
	r.text(m.ID)
	r.text(m.Name)
	r.text(m.Format.Provider)
	r.textMap(nil, nil)
	r.text(m.SchemaString)
	r.textList(append([]string{}, m.PartitionColumns...))
	r.long(m.CreatedTime)
	r.textMap(slices.Sorted(maps.Keys(m.Configuration)), m.Configuration)
	return c, nil
}

// row starts a row in which every other action is null.
func (c *Checkpoint) row(action string) (r row) {
	for i, owner := range c.actions {
		if owner != action {
			c.leaves[i].level(levelOtherAction, 0)
		} else if r.leaves == nil {
			r.leaves = c.leaves[i:]
		}
	}
	c.rows++
	return r
}

// Add lists one live file.
func (c *Checkpoint) Add(live *datafile.Live) error {
	if c.buffered >= rowGroupBytes {
		if err := c.flush(); err != nil {
			return err
		}
	}
	a := c.encoder.add(&live.File, live.AddedVersion, false)
	r := c.row("add")
	r.text(a.Path)
	r.textMap(c.encoder.partitionKeys, a.PartitionValues)
	r.long(a.Size)
	r.long(a.ModificationTime)
	r.boolean(a.DataChange)
	r.text(a.Stats)
	if c.encoder.hasVectors() {
		r.vector(a.Vector)
	}
	c.buffered += rowBytes + len(a.Path) + len(a.Stats)
	return nil
}

func (c *Checkpoint) flush() error {
	rowGroup, err := c.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range c.leaves {
		column, err := rowGroup.NextColumn()
		if err != nil {
			return err
		}
		if err := c.leaves[i].writeTo(column); err != nil {
			return err
		}
	}
	clear(c.leaves)
	c.buffered = 0
	return rowGroup.Close()
}

// Close ends the checkpoint, and returns how many actions it holds.
func (c *Checkpoint) Close() (actions int64, err error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.rows, c.file.Close()
}
