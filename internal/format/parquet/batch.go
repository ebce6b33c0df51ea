package parquet

import (
	"runtime"
	"slices"
	"unsafe"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"golang.org/x/sync/errgroup"
)

// batch is some whole rows, held by leaf column.
type batch struct {
	rows    int
	columns []*column
}

// column is a stretch of a leaf column as Parquet keeps it: levels for every slot, values for those that are not null.
type column struct {
	leaf   *field
	def    []int16
	rep    []int16 // empty outside lists and maps
	values values

	// Where each row starts, and where the last ends. Only sorting needs these; see index.
	levelAt, valueAt []int32
}

// A batch aims for batchBytes, and has at most maxBatchRows.
const (
	batchBytes   = 4 << 20
	maxBatchRows = 1 << 13
)

// rowRef points at a row in a list of batches.
type rowRef struct{ batch, row int32 }

func newBatch(leaves []*field) *batch {
	b := &batch{columns: make([]*column, len(leaves))}
	for i, leaf := range leaves {
		b.columns[i] = newColumn(leaf)
	}
	return b
}

func newColumn(leaf *field) *column {
	return &column{leaf: leaf, values: newValues(leaf.leaf.physical)}
}

// sizeBytes is about the memory that the rows take.
func (b *batch) sizeBytes() int {
	size := 0
	for _, c := range b.columns {
		size += c.sizeBytes()
	}
	return size
}

// unpackedBytes is about what the rows take in Arrow, where levels are a few bits.
func (b *batch) unpackedBytes() int {
	size := 0
	for _, c := range b.columns {
		size += c.values.bytesFrom(0) + len(c.def)/2
	}
	return size
}

// gather fills the batch with rows of indexed batches.
func (b *batch) gather(from []*batch, refs []rowRef) error {
	b.rows = len(refs)
	return eachColumn(len(b.columns), b.rows, func(i int) error {
		sources := make([]*column, len(from))
		for j, source := range from {
			sources[j] = source.columns[i]
		}
		b.columns[i].values.gather(b.columns[i], sources, refs)
		return nil
	})
}

// eachColumn runs do for all columns, in parallel where there are rows enough to pay for it.
func eachColumn(columns, rows int, do func(i int) error) error {
	const minParallelRows = 256
	if rows < minParallelRows {
		return guarded(func() (err error) {
			for i := 0; i < columns && err == nil; i++ {
				err = do(i)
			}
			return err
		})
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i := range columns {
		group.Go(func() error { return guarded(func() error { return do(i) }) })
	}
	return group.Wait()
}

func (c *column) sizeBytes() int {
	return 2*(len(c.def)+len(c.rep)) + 4*(len(c.levelAt)+len(c.valueAt)) + c.values.bytesFrom(0)
}

func (c *column) reset() { c.drop(len(c.def), c.values.len()) }

// drop removes the first levels and values.
func (c *column) drop(levels, values int) {
	c.def = dropFirst(c.def, levels)
	c.rep = dropFirst(c.rep, min(levels, len(c.rep)))
	c.values.drop(values)
}

// dropFirst gives up room that has gone mostly unused. Otherwise every column would keep that of its longest row.
func dropFirst[T int16 | physicalValue](items []T, n int) []T {
	const keptItems = 1024
	if cap(items) > keptItems && len(items) < cap(items)/8 {
		return append([]T(nil), items[n:]...)
	}
	return slices.Delete(items, 0, n)
}

// index finds the rows. It leaves levelAt and valueAt empty where they would only count up from zero.
func (c *column) index() {
	c.levelAt = nil
	c.valueAt = nil
	repeated := len(c.rep) > 0
	if !repeated && c.values.len() == len(c.def) {
		return
	}
	var seen int32
	for i, def := range c.def {
		if !repeated || c.rep[i] == 0 {
			c.valueAt = append(c.valueAt, seen)
			if repeated {
				c.levelAt = append(c.levelAt, int32(i))
			}
		}
		if def == c.leaf.present {
			seen++
		}
	}
	c.valueAt = append(c.valueAt, seen)
	if repeated {
		c.levelAt = append(c.levelAt, int32(len(c.def)))
	}
}

// values is a vector of any physical type.
type values interface {
	len() int
	// bytesFrom is about the memory that the values take, but for the first n.
	bytesFrom(n int) int
	bytesAt(i int) int
	// drop removes the first n values.
	drop(n int)
	// appendFrom appends the first n values of a vector of the same type.
	appendFrom(src values, n int)
	// read appends the values of the next len(def) slots, whose levels it puts in def and rep.
	read(from file.ColumnChunkReader, def, rep []int16) (levels int, err error)
	write(to file.ColumnChunkWriter, def, rep []int16) error
	// gather replaces the contents of dst, whose values these are.
	gather(dst *column, from []*column, refs []rowRef)
}

type physicalValue interface {
	bool | int32 | int64 | pq.Int96 | float32 | float64 | pq.ByteArray | pq.FixedLenByteArray
}

type vector[T physicalValue] struct{ items []T }

func newValues(physical pq.Type) values {
	switch physical {
	case pq.Types.Boolean:
		return &vector[bool]{}
	case pq.Types.Int32:
		return &vector[int32]{}
	case pq.Types.Int64:
		return &vector[int64]{}
	case pq.Types.Int96:
		return &vector[pq.Int96]{}
	case pq.Types.Float:
		return &vector[float32]{}
	case pq.Types.Double:
		return &vector[float64]{}
	case pq.Types.FixedLenByteArray:
		return &vector[pq.FixedLenByteArray]{}
	}
	return &vector[pq.ByteArray]{}
}

func itemsOf[T physicalValue](v values) []T { return v.(*vector[T]).items }

func (v *vector[T]) len() int { return len(v.items) }

func (v *vector[T]) bytesFrom(n int) int {
	var item T
	size := (len(v.items) - n) * int(unsafe.Sizeof(item))
	switch v := values(v).(type) {
	case *vector[pq.ByteArray]:
		size += totalLength(v.items[n:])
	case *vector[pq.FixedLenByteArray]:
		size += totalLength(v.items[n:])
	}
	return size
}

func (v *vector[T]) bytesAt(i int) int { return (&vector[T]{v.items[i : i+1]}).bytesFrom(0) }

// longestBytes is the length of the column's longest value, or 0 if they are numbers.
func (c *column) longestBytes() (longest int) {
	v, ok := c.values.(*vector[pq.ByteArray])
	if !ok {
		return min(c.values.len(), 1) * c.leaf.leaf.length
	}
	for _, item := range v.items {
		longest = max(longest, len(item))
	}
	return longest
}

func totalLength[T ~[]byte](items []T) int {
	total := 0
	for _, item := range items {
		total += len(item)
	}
	return total
}

func (v *vector[T]) drop(n int) { v.items = dropFirst(v.items, n) }

func (v *vector[T]) appendFrom(src values, n int) { v.items = append(v.items, itemsOf[T](src)[:n]...) }

func (v *vector[T]) read(from file.ColumnChunkReader, def, rep []int16) (int, error) {
	reader := from.(interface {
		ReadBatch(size int64, values []T, def, rep []int16) (int64, int, error)
	})
	held := len(v.items)
	v.items = slices.Grow(v.items, len(def))
	levels, read, err := reader.ReadBatch(int64(len(def)), v.items[held:held+len(def)], def, rep)
	v.items = v.items[:held+read]
	return int(levels), err
}

func (v *vector[T]) write(to file.ColumnChunkWriter, def, rep []int16) error {
	writer := to.(interface {
		WriteBatch(values []T, def, rep []int16) (int64, error)
	})
	if len(rep) == 0 {
		rep = nil
	}
	_, err := writer.WriteBatch(v.items, def, rep)
	return err
}

func (v *vector[T]) gather(dst *column, from []*column, refs []rowRef) {
	dst.reset()
	for _, ref := range refs {
		src, row := from[ref.batch], ref.row
		items := src.values.(*vector[T]).items
		if src.levelAt == nil {
			dst.def = append(dst.def, src.def[row])
		} else {
			dst.def = append(dst.def, src.def[src.levelAt[row]:src.levelAt[row+1]]...)
			dst.rep = append(dst.rep, src.rep[src.levelAt[row]:src.levelAt[row+1]]...)
		}
		if src.valueAt == nil {
			v.items = append(v.items, items[row])
		} else {
			v.items = append(v.items, items[src.valueAt[row]:src.valueAt[row+1]]...)
		}
	}
}
