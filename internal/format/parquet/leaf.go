package parquet

import (
	"fmt"
	"math"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/internal/model/schema"
)

// StoredType is a type, with the way in which a file stores it. A primitive of the kind Unknown can only be copied as it is.
type StoredType struct {
	// The Bits of an unsigned integer are those of the signed one that holds it.
	schema.Type
	Physical pq.Type
	Length   int // of a fixed-length byte array
	Logical  pqschema.LogicalType
	Unsigned bool
	Unit     time.Duration // of a timestamp, or of a duration, whose kind is Unknown
}

var timeUnits = map[pqschema.TimeUnitType]time.Duration{
	pqschema.TimeUnitMillis: time.Millisecond,
	pqschema.TimeUnitMicros: time.Microsecond,
	pqschema.TimeUnitNanos:  time.Nanosecond,
}

func newLeafType(physical pq.Type, length int, logical pqschema.LogicalType) StoredType {
	t := StoredType{Physical: physical, Logical: logical}
	if physical == pq.Types.FixedLenByteArray {
		t.Length = length
	}
	switch logical := logical.(type) {
	case pqschema.NoLogicalType:
		t.classifyBare()
	case pqschema.NullLogicalType:
		t.Kind = schema.Void
	case pqschema.IntLogicalType:
		t.Kind = schema.Integer
		t.Bits = int(logical.BitWidth())
		t.Unsigned = !logical.IsSigned()
		if t.Unsigned {
			t.Bits *= 2
		}
	case pqschema.Float16LogicalType:
		t.Kind = schema.Float
		t.Bits = 16
	case pqschema.DecimalLogicalType:
		t.Type = schema.DecimalOf(int(logical.Precision()), int(logical.Scale()))
	case pqschema.DateLogicalType:
		t.Kind = schema.Date
	case pqschema.TimestampLogicalType:
		t.Kind = schema.Timestamp
		t.Unit = timeUnits[logical.TimeUnit()]
		t.Zoned = logical.IsAdjustedToUTC()
		// A type read from the legacy annotation would not be written back.
		t.Logical = pqschema.NewTimestampLogicalType(t.Zoned, logical.TimeUnit())
	case pqschema.StringLogicalType, pqschema.EnumLogicalType, pqschema.JSONLogicalType:
		t.Kind = schema.String
	case pqschema.UUIDLogicalType, pqschema.BSONLogicalType:
		t.Kind = schema.Binary
	}
	return t
}

func (t *StoredType) classifyBare() {
	switch t.Physical {
	case pq.Types.Boolean:
		t.Kind = schema.Boolean
	case pq.Types.Int32, pq.Types.Int64:
		t.Kind = schema.Integer
		t.Bits = 8 * t.Physical.ByteSize()
	case pq.Types.Float, pq.Types.Double:
		t.Kind = schema.Float
		t.Bits = 8 * t.Physical.ByteSize()
	case pq.Types.Int96:
		t.Kind = schema.Timestamp
		t.Unit = time.Nanosecond
		t.Zoned = true
	default:
		t.Kind = schema.Binary
	}
}

func bareType(physical pq.Type) StoredType { return newLeafType(physical, 0, pqschema.NoLogicalType{}) }

// StoredAs gives the way in which Weir writes a type.
func StoredAs(t schema.Type) StoredType {
	switch {
	case t.Clock:
		return StoredType{Type: t, Physical: pq.Types.Int64, Logical: pqschema.NewTimeLogicalType(false, pqschema.TimeUnitMicros)}
	case t.UUID:
		return StoredType{Type: t, Physical: pq.Types.FixedLenByteArray, Length: t.Length, Logical: pqschema.UUIDLogicalType{}}
	case t.Length > 0:
		return StoredType{Type: t, Physical: pq.Types.FixedLenByteArray, Length: t.Length, Logical: pqschema.NoLogicalType{}}
	case t.Kind == schema.Boolean:
		return bareType(pq.Types.Boolean)
	case t.Kind == schema.Integer && t.Bits < 32:
		return newLeafType(pq.Types.Int32, 0, pqschema.NewIntLogicalType(int8(t.Bits), true))
	case t.Kind == schema.Integer && t.Bits == 32:
		return bareType(pq.Types.Int32)
	case t.Kind == schema.Integer:
		return bareType(pq.Types.Int64)
	case t.Kind == schema.Float && t.Bits == 32:
		return bareType(pq.Types.Float)
	case t.Kind == schema.Float:
		return bareType(pq.Types.Double)
	case t.Kind == schema.Date:
		return newLeafType(pq.Types.Int32, 0, pqschema.DateLogicalType{})
	case t.Kind == schema.Timestamp:
		return newLeafType(pq.Types.Int64, 0, pqschema.NewTimestampLogicalType(t.Zoned, pqschema.TimeUnitMicros))
	case t.Kind == schema.Decimal:
		return decimalType(t.Precision, t.Scale)
	case t.Kind == schema.String:
		return newLeafType(pq.Types.ByteArray, 0, pqschema.StringLogicalType{})
	case t.Kind == schema.Binary:
		return bareType(pq.Types.ByteArray)
	}
	return StoredType{Type: schema.Type{Kind: t.Kind}}
}

func decimalType(precision, scale int) StoredType {
	logical := pqschema.NewDecimalLogicalType(int32(precision), int32(scale))
	switch {
	case precision <= 9:
		return newLeafType(pq.Types.Int32, 0, logical)
	case precision <= 18:
		return newLeafType(pq.Types.Int64, 0, logical)
	}
	length := math.Ceil((float64(precision)*math.Log2(10) + 1) / 8)
	return newLeafType(pq.Types.FixedLenByteArray, int(length), logical)
}

// stores reports whether these are the values of a time, uuid or fixed. Only a table's column says that they are meant so.
func (t StoredType) stores(column schema.Type) bool {
	clock, isTime := t.Logical.(pqschema.TimeLogicalType)
	return column.Clock && isTime && clock.TimeUnit() == pqschema.TimeUnitMicros ||
		column.Length > 0 && t.Kind == schema.Binary && t.Length == column.Length
}

func (t StoredType) IsInt96() bool { return t.Physical == pq.Types.Int96 }

// Same reports whether two primitive types are stored alike, so that values can be copied.
func (t StoredType) Same(other StoredType) bool {
	return t.Kind == other.Kind && t.Physical == other.Physical && t.Length == other.Length &&
		t.Unit == other.Unit && t.Logical.Equals(other.Logical)
}

func (t StoredType) String() string {
	switch {
	case t.Unsigned && t.Kind == schema.Integer:
		return fmt.Sprintf("uint%d", t.Bits/2)
	case t.Kind == schema.Integer:
		return fmt.Sprintf("int%d", t.Bits)
	case t.Kind == schema.Float:
		return fmt.Sprintf("float%d", t.Bits)
	case t.Kind > schema.Void:
		return t.Name()
	case t.Unit != 0:
		return fmt.Sprintf("duration(%v)", t.Unit)
	}
	return t.Logical.String()
}

// widen finds a way to store the values of both a and b. It keeps a decimal's scale and the finer unit of time.
func widen(a, b StoredType) (StoredType, bool) {
	// INT96 does not say whether it has a zone, and Spark fills it with microseconds.
	switch {
	case a.Same(b):
		return a, true
	case a.IsInt96():
		a = StoredAs(schema.Type{Kind: schema.Timestamp, Zoned: b.Zoned})
	case b.IsInt96():
		b = StoredAs(schema.Type{Kind: schema.Timestamp, Zoned: a.Zoned})
	}
	wider, ok := schema.Widen(a.Type, b.Type)
	switch {
	case !ok || a.Kind == schema.Unknown || a.Scale != b.Scale:
		return a, false
	case a.Unsigned != b.Unsigned:
		return StoredAs(wider), wider.Bits <= 64
	case a.Kind == schema.Decimal || a.Kind == schema.String || a.Kind == schema.Binary:
		return StoredAs(wider), true
	case b.Bits > a.Bits || b.Unit < a.Unit:
		return b, true
	}
	return a, true
}
