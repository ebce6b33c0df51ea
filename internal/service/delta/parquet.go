package delta

import (
	"errors"
	"io"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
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
func checkpointSchema() *schema.GroupNode {
	long := func(name string) schema.Node { return schema.NewInt64Node(name, required, -1) }
	dataChange := func() schema.Node { return schema.NewBooleanNode("dataChange", required, -1) }
	return group("checkpoint", required,
		group("add", optional,
			text("path", required), textMap("partitionValues"), long("size"), long("modificationTime"), dataChange(), text("stats", required)),
		group("remove", optional, text("path", required), long("deletionTimestamp"), dataChange()),
		group("metaData", optional,
			text("id", required), text("name", required), group("format", required, text("provider", required), textMap("options")),
			text("schemaString", required), textList("partitionColumns"), long("createdTime"), textMap("configuration")),
		group("protocol", optional,
			schema.NewInt32Node("minReaderVersion", required, -1), schema.NewInt32Node("minWriterVersion", required, -1),
			textList("readerFeatures"), textList("writerFeatures")))
}

// Definition levels in checkpointSchema.
const (
	levelOtherAction = iota
	levelAction      // a plain field, an empty map or a null list
	levelEntry       // a map's key, a null value or an empty list
	levelValue       // a map's value or a list's element
)

// leaf holds one column of a row group, in the list of values that its type uses.
type leaf struct {
	definitions, repetitions []int16
	texts                    []pq.ByteArray
	longs                    []int64
	integers                 []int32
	booleans                 []bool
}

// level notes how much is present of the item with this index in its row.
func (l *leaf) level(definition int16, index int) *leaf {
	l.definitions, l.repetitions = append(l.definitions, definition), append(l.repetitions, int16(min(index, 1)))
	return l
}

func (l *leaf) text(value string) { l.texts = append(l.texts, pq.ByteArray(value)) }

func (l *leaf) writeTo(column file.ColumnChunkWriter) (err error) {
	switch column := column.(type) {
	case *file.ByteArrayColumnChunkWriter:
		_, err = column.WriteBatch(l.texts, l.definitions, l.repetitions)
	case *file.Int64ColumnChunkWriter:
		_, err = column.WriteBatch(l.longs, l.definitions, l.repetitions)
	case *file.Int32ColumnChunkWriter:
		_, err = column.WriteBatch(l.integers, l.definitions, l.repetitions)
	case *file.BooleanColumnChunkWriter:
		_, err = column.WriteBatch(l.booleans, l.definitions, l.repetitions)
	}
	return errors.Join(err, column.Close())
}

// row takes the fields of one action, in the order of checkpointSchema.
type row struct{ leaves []leaf }

func (r *row) next() *leaf {
	l := &r.leaves[0]
	r.leaves = r.leaves[1:]
	return l
}

func (r *row) text(value string) { r.next().level(levelAction, 0).text(value) }

func (r *row) long(value int64) {
	l := r.next().level(levelAction, 0)
	l.longs = append(l.longs, value)
}

func (r *row) integer(value int32) {
	l := r.next().level(levelAction, 0)
	l.integers = append(l.integers, value)
}

func (r *row) boolean(value bool) {
	l := r.next().level(levelAction, 0)
	l.booleans = append(l.booleans, value)
}

func (r *row) textMap(names []string, entries map[string]*string) {
	keys, values := r.next(), r.next()
	if len(names) == 0 {
		keys.level(levelAction, 0)
		values.level(levelAction, 0)
	}
	for i, name := range names {
		keys.level(levelEntry, i).text(name)
		if value := entries[name]; value != nil {
			values.level(levelValue, i).text(*value)
		} else {
			values.level(levelEntry, i)
		}
	}
}

func (r *row) textList(items []string) {
	l := r.next()
	if items == nil {
		l.level(levelAction, 0)
	} else if len(items) == 0 {
		l.level(levelEntry, 0)
	}
	for i, item := range items {
		l.level(levelValue, i).text(item)
	}
}

// checkpointWriter writes a checkpoint a row group at a time.
type checkpointWriter struct {
	file        *file.Writer
	partitionBy []string
	leaves      []leaf
	// actions names the action that each leaf belongs to.
	actions  []string
	rows     int64
	buffered int
}

func newCheckpointWriter(w io.Writer, p *protocol, m *metaData) (*checkpointWriter, error) {
	properties := pq.NewWriterProperties(pq.WithCompression(compress.Codecs.Snappy), pq.WithDictionaryDefault(false), pq.WithStats(false))
	out, err := file.NewParquetWriterWithError(w, checkpointSchema(), file.WithWriterProps(properties))
	if err != nil {
		return nil, err
	}
	c := &checkpointWriter{file: out, partitionBy: m.PartitionColumns, leaves: make([]leaf, out.Schema.NumColumns())}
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
	r.textMap(nil, nil)
	return c, nil
}

// row starts a row in which every other action is null.
func (c *checkpointWriter) row(action string) (r row) {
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

func (c *checkpointWriter) add(a *add) error {
	if c.buffered >= rowGroupBytes {
		if err := c.flush(); err != nil {
			return err
		}
	}
	r := c.row("add")
	r.text(a.Path)
	r.textMap(c.partitionBy, a.PartitionValues)
	r.long(a.Size)
	r.long(a.ModificationTime)
	r.boolean(a.DataChange)
	r.text(a.Stats)
	c.buffered += rowBytes + len(a.Path) + len(a.Stats)
	return nil
}

func (c *checkpointWriter) flush() error {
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

func (c *checkpointWriter) close() error {
	if err := c.flush(); err != nil {
		return err
	}
	return c.file.Close()
}
