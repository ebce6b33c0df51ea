package parquet

import (
	"math"
	"runtime"
	"slices"
	"unsafe"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/model/packed"
)

// Batch is some whole rows, held by leaf column.
type Batch struct {
	Rows    int
	Columns []*Column
}

// Column is a stretch of a leaf column as Parquet keeps it: levels for every slot, values for those that are not null.
type Column struct {
	Leaf   *Field
	Def    []int16
	Rep    []int16 // empty outside lists and maps
	Values Values

	// Where each row starts, and where the last ends. Only sorting needs these; see Index.
	levelAt, ValueAt []int32
}

// A batch aims for BatchBytes, and has at most MaxBatchRows.
const (
	BatchBytes   = 4 << 20
	MaxBatchRows = 1 << 13
)

// RowRef points at a row in a list of batches.
type RowRef struct{ Batch, Row int32 }

func NewBatch(leaves []*Field) *Batch {
	b := &Batch{Columns: make([]*Column, len(leaves))}
	for i, leaf := range leaves {
		b.Columns[i] = NewColumn(leaf)
	}
	return b
}

func NewColumn(leaf *Field) *Column {
	return &Column{Leaf: leaf, Values: NewValues(leaf.Stored.Physical)}
}

// SizeBytes is about the memory that the rows take.
func (b *Batch) SizeBytes() int {
	size := 0
	for _, c := range b.Columns {
		size += c.SizeBytes()
	}
	return size
}

// UnpackedBytes is about what the rows take in Arrow, where levels are a few bits.
func (b *Batch) UnpackedBytes() int {
	size := 0
	for _, c := range b.Columns {
		size += c.Values.BytesFrom(0) + len(c.Def)/2
	}
	return size
}

// Gather fills the batch with rows of indexed batches.
func (b *Batch) Gather(from []*Batch, refs []RowRef) error {
	b.Rows = len(refs)
	return EachColumn(len(b.Columns), b.Rows, func(i int) error {
		sources := make([]*Column, len(from))
		for j, source := range from {
			sources[j] = source.Columns[i]
		}
		b.Columns[i].Values.gather(b.Columns[i], sources, refs)
		return nil
	})
}

// EachColumn runs do for all columns, in parallel where there are rows enough to pay for it.
func EachColumn(columns, rows int, do func(i int) error) error {
	const minParallelRows = 256
	if rows < minParallelRows {
		return Guarded(func() (err error) {
			for i := 0; i < columns && err == nil; i++ {
				err = do(i)
			}
			return err
		})
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i := range columns {
		group.Go(func() error { return Guarded(func() error { return do(i) }) })
	}
	return group.Wait()
}

func (c *Column) SizeBytes() int {
	return 2*(len(c.Def)+len(c.Rep)) + 4*(len(c.levelAt)+len(c.ValueAt)) + c.Values.BytesFrom(0)
}

func (c *Column) Reset() { c.Drop(len(c.Def), c.Values.Len()) }

// Drop removes the first levels and values.
func (c *Column) Drop(levels, values int) {
	c.Def = dropFirst(c.Def, levels)
	c.Rep = dropFirst(c.Rep, min(levels, len(c.Rep)))
	c.Values.Drop(values)
}

// dropFirst gives up room that has gone mostly unused. Otherwise every column would keep that of its longest row.
func dropFirst[T int16 | PhysicalValue](items []T, n int) []T {
	const keptItems = 1024
	if cap(items) > keptItems && len(items) < cap(items)/8 {
		return append([]T(nil), items[n:]...)
	}
	return slices.Delete(items, 0, n)
}

// Index finds the rows. It leaves levelAt and valueAt empty where they would only count up from zero.
func (c *Column) Index() {
	c.levelAt = nil
	c.ValueAt = nil
	repeated := len(c.Rep) > 0
	if !repeated && c.Values.Len() == len(c.Def) {
		return
	}
	var seen int32
	for i, def := range c.Def {
		if !repeated || c.Rep[i] == 0 {
			c.ValueAt = append(c.ValueAt, seen)
			if repeated {
				c.levelAt = append(c.levelAt, int32(i))
			}
		}
		if def == c.Leaf.Present {
			seen++
		}
	}
	c.ValueAt = append(c.ValueAt, seen)
	if repeated {
		c.levelAt = append(c.levelAt, int32(len(c.Def)))
	}
}

// Values is a vector of any physical type.
type Values interface {
	Len() int
	// BytesFrom is about the memory that the values take, but for the first n.
	BytesFrom(n int) int
	BytesAt(i int) int
	// Drop removes the first n values.
	Drop(n int)
	// AppendFrom appends the first n values of a vector of the same type.
	AppendFrom(src Values, n int)
	// Read appends the values of the next len(def) slots, whose levels it puts in def and rep.
	Read(from file.ColumnChunkReader, def, rep []int16) (levels int, err error)
	Write(to file.ColumnChunkWriter, def, rep []int16) error
	// gather replaces the contents of dst, whose values these are.
	gather(dst *Column, from []*Column, refs []RowRef)
}

// PhysicalValue is a value as Parquet stores it.
type PhysicalValue interface {
	bool | int32 | int64 | pq.Int96 | float32 | float64 | pq.ByteArray | pq.FixedLenByteArray
}

// Vector is the [Values] of one physical type.
type Vector[T PhysicalValue] struct{ Items []T }

func NewValues(physical pq.Type) Values {
	switch physical {
	case pq.Types.Boolean:
		return &Vector[bool]{}
	case pq.Types.Int32:
		return &Vector[int32]{}
	case pq.Types.Int64:
		return &Vector[int64]{}
	case pq.Types.Int96:
		return &Vector[pq.Int96]{}
	case pq.Types.Float:
		return &Vector[float32]{}
	case pq.Types.Double:
		return &Vector[float64]{}
	case pq.Types.FixedLenByteArray:
		return &Vector[pq.FixedLenByteArray]{}
	}
	return &Vector[pq.ByteArray]{}
}

// ItemsOf gives the values, whose type must be T.
func ItemsOf[T PhysicalValue](v Values) []T { return v.(*Vector[T]).Items }

func (v *Vector[T]) Len() int { return len(v.Items) }

func (v *Vector[T]) BytesFrom(n int) int {
	var item T
	size := (len(v.Items) - n) * int(unsafe.Sizeof(item))
	switch v := Values(v).(type) {
	case *Vector[pq.ByteArray]:
		size += TotalLength(v.Items[n:])
	case *Vector[pq.FixedLenByteArray]:
		size += TotalLength(v.Items[n:])
	}
	return size
}

func (v *Vector[T]) BytesAt(i int) int { return (&Vector[T]{v.Items[i : i+1]}).BytesFrom(0) }

// LongestBytes is the length of the column's longest value, or 0 if they are numbers.
func (c *Column) LongestBytes() (longest int) {
	v, ok := c.Values.(*Vector[pq.ByteArray])
	if !ok {
		return min(c.Values.Len(), 1) * c.Leaf.Stored.Length
	}
	for _, item := range v.Items {
		longest = max(longest, len(item))
	}
	return longest
}

// TotalLength adds up the lengths of byte arrays.
func TotalLength[T ~[]byte](items []T) int {
	total := 0
	for _, item := range items {
		total += len(item)
	}
	return total
}

func (v *Vector[T]) Drop(n int) { v.Items = dropFirst(v.Items, n) }

func (v *Vector[T]) AppendFrom(src Values, n int) { v.Items = append(v.Items, ItemsOf[T](src)[:n]...) }

func (v *Vector[T]) Read(from file.ColumnChunkReader, def, rep []int16) (int, error) {
	reader := from.(interface {
		ReadBatch(size int64, values []T, def, rep []int16) (int64, int, error)
	})
	held := len(v.Items)
	v.Items = slices.Grow(v.Items, len(def))
	levels, read, err := reader.ReadBatch(int64(len(def)), v.Items[held:held+len(def)], def, rep)
	v.Items = v.Items[:held+read]
	return int(levels), err
}

func (v *Vector[T]) Write(to file.ColumnChunkWriter, def, rep []int16) error {
	writer := to.(interface {
		WriteBatch(values []T, def, rep []int16) (int64, error)
	})
	if len(rep) == 0 {
		rep = nil
	}
	_, err := writer.WriteBatch(v.Items, def, rep)
	return err
}

func (v *Vector[T]) gather(dst *Column, from []*Column, refs []RowRef) {
	dst.Reset()
	for _, ref := range refs {
		src, row := from[ref.Batch], ref.Row
		items := src.Values.(*Vector[T]).Items
		if src.levelAt == nil {
			dst.Def = append(dst.Def, src.Def[row])
		} else {
			dst.Def = append(dst.Def, src.Def[src.levelAt[row]:src.levelAt[row+1]]...)
			dst.Rep = append(dst.Rep, src.Rep[src.levelAt[row]:src.levelAt[row+1]]...)
		}
		if src.ValueAt == nil {
			v.Items = append(v.Items, items[row])
		} else {
			v.Items = append(v.Items, items[src.ValueAt[row]:src.ValueAt[row+1]]...)
		}
	}
}

// RowsWithin says how many rows make a batch of the wanted size, given the size of some rows.
func RowsWithin(wantedBytes, rows, sizeBytes int) int {
	return min(max(wantedBytes/(sizeBytes/rows+1), 1), MaxBatchRows)
}

func (b *Batch) Reset() {
	b.Rows = 0
	for _, c := range b.Columns {
		c.Reset()
	}
}

// AppendPacked takes a value of the column's type off the front of rows. A string still points into them.
func (c *Column) AppendPacked(rows *packed.Reader) {
	switch v := c.Values.(type) {
	case *Vector[pq.ByteArray]:
		v.Items = append(v.Items, rows.Bytes())
	case *Vector[int64]:
		v.Items = append(v.Items, rows.Integer())
	case *Vector[float64]:
		v.Items = append(v.Items, rows.Double())
	case *Vector[int32]:
		v.Items = append(v.Items, int32(rows.Integer()))
	case *Vector[bool]:
		v.Items = append(v.Items, rows.Integer() != 0)
	case *Vector[float32]:
		v.Items = append(v.Items, rows.Float())
	case *Vector[pq.FixedLenByteArray]:
		digits := rows.Bytes()
		v.Items = append(v.Items, digits[len(digits)-c.Leaf.Stored.Length:])
	}
}

func (c *Column) HasNaN() bool {
	switch v := c.Values.(type) {
	case *Vector[float32]:
		return slices.ContainsFunc(v.Items, isNaN)
	case *Vector[float64]:
		return slices.ContainsFunc(v.Items, isNaN)
	}
	return false
}

func isNaN[T float32 | float64](v T) bool { return math.IsNaN(float64(v)) }
