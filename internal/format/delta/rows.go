package delta

import (
	"errors"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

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

// level appends the definition and repetition levels of an item. index is its place in its row's list or map.
func (l *leaf) level(definition int16, index int) *leaf {
	l.definitions = append(l.definitions, definition)
	l.repetitions = append(l.repetitions, int16(min(index, 1)))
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
	keys := r.next()
	values := r.next()
	if len(names) == 0 {
		keys.level(levelAction, 0)
		values.level(levelAction, 0)
	}
	for i, name := range names {
		keys.level(levelEntry, i).text(name)
		value := entries[name]
		if value != nil {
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

// vector writes a struct that may be null, whose fields are as deep as a map's keys.
func (r *row) vector(v *deletionVector) {
	const fields = 5
	if v == nil {
		for range fields {
			r.next().level(levelAction, 0)
		}
		return
	}
	field := func() *leaf { return r.next().level(levelEntry, 0) }
	field().text(v.StorageType)
	field().text(v.Path)
	offset, size, rows := field(), field(), field()
	offset.integers, size.integers, rows.longs = append(offset.integers, v.Offset), append(size.integers, v.Bytes), append(rows.longs, v.Rows)
}
