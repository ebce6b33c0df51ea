package parquet

import (
	"fmt"
	"math"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// kind is what a leaf's values mean.
type kind int

const (
	kindOther kind = iota // can only be copied as it is
	kindNull              // holds only nulls, so it fits any type
	kindBoolean
	kindInteger
	kindFloat
	kindDecimal
	kindDate
	kindTimestamp
	kindDuration
	kindString
	kindBinary
)

// leafType is the type of a primitive column.
type leafType struct {
	kind     kind
	physical pq.Type
	length   int // of a fixed-length byte array
	logical  schema.LogicalType

	bits             int // of an integer or float
	unsigned         bool
	precision, scale int
	unit             time.Duration // of a timestamp or duration
	utc              bool
}

var timeUnits = map[schema.TimeUnitType]time.Duration{
	schema.TimeUnitMillis: time.Millisecond,
	schema.TimeUnitMicros: time.Microsecond,
	schema.TimeUnitNanos:  time.Nanosecond,
}

func newLeafType(physical pq.Type, length int, logical schema.LogicalType) leafType {
	t := leafType{physical: physical, logical: logical}
	if physical == pq.Types.FixedLenByteArray {
		t.length = length
	}
	switch logical := logical.(type) {
	case schema.NoLogicalType:
		t.classifyBare()
	case schema.NullLogicalType:
		t.kind = kindNull
	case schema.IntLogicalType:
		t.kind = kindInteger
		t.bits = int(logical.BitWidth())
		t.unsigned = !logical.IsSigned()
	case schema.Float16LogicalType:
		t.kind = kindFloat
		t.bits = 16
	case schema.DecimalLogicalType:
		t.kind = kindDecimal
		t.precision = int(logical.Precision())
		t.scale = int(logical.Scale())
	case schema.DateLogicalType:
		t.kind = kindDate
	case schema.TimestampLogicalType:
		t.kind = kindTimestamp
		t.unit = timeUnits[logical.TimeUnit()]
		t.utc = logical.IsAdjustedToUTC()
		// A type read from the legacy annotation would not be written back.
		t.logical = schema.NewTimestampLogicalType(t.utc, logical.TimeUnit())
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		t.kind = kindString
	case schema.UUIDLogicalType, schema.BSONLogicalType:
		t.kind = kindBinary
	}
	return t
}

func (t *leafType) classifyBare() {
	switch t.physical {
	case pq.Types.Boolean:
		t.kind = kindBoolean
	case pq.Types.Int32, pq.Types.Int64:
		t.kind = kindInteger
		t.bits = 8 * t.physical.ByteSize()
	case pq.Types.Float, pq.Types.Double:
		t.kind = kindFloat
		t.bits = 8 * t.physical.ByteSize()
	case pq.Types.Int96:
		t.kind = kindTimestamp
		t.unit = time.Nanosecond
		t.utc = true
	default:
		t.kind = kindBinary
	}
}

func bareType(physical pq.Type) leafType { return newLeafType(physical, 0, schema.NoLogicalType{}) }

func stringType() leafType { return newLeafType(pq.Types.ByteArray, 0, schema.StringLogicalType{}) }

func signedType(bits int) leafType {
	switch bits {
	case 64:
		return bareType(pq.Types.Int64)
	case 32:
		return bareType(pq.Types.Int32)
	}
	return newLeafType(pq.Types.Int32, 0, schema.NewIntLogicalType(int8(bits), true))
}

func microsType(utc bool) leafType {
	return newLeafType(pq.Types.Int64, 0, schema.NewTimestampLogicalType(utc, schema.TimeUnitMicros))
}

func decimalType(precision, scale int) leafType {
	logical := schema.NewDecimalLogicalType(int32(precision), int32(scale))
	switch {
	case precision <= 9:
		return newLeafType(pq.Types.Int32, 0, logical)
	case precision <= 18:
		return newLeafType(pq.Types.Int64, 0, logical)
	}
	length := math.Ceil((float64(precision)*math.Log2(10) + 1) / 8)
	return newLeafType(pq.Types.FixedLenByteArray, int(length), logical)
}

func (t leafType) isInt96() bool { return t.physical == pq.Types.Int96 }

func (t leafType) same(other leafType) bool {
	return t.kind == other.kind && t.physical == other.physical && t.length == other.length &&
		t.unit == other.unit && t.logical.Equals(other.logical)
}

// signedBits is the width of the narrowest signed integer that holds every value of an integer type.
func (t leafType) signedBits() int {
	if t.unsigned {
		return 2 * t.bits
	}
	return t.bits
}

func (t leafType) String() string {
	switch t.kind {
	case kindInteger:
		if t.unsigned {
			return fmt.Sprintf("uint%d", t.bits)
		}
		return fmt.Sprintf("int%d", t.bits)
	case kindFloat:
		return fmt.Sprintf("float%d", t.bits)
	case kindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.precision, t.scale)
	case kindTimestamp:
		if t.utc {
			return "timestamp"
		}
		return "timestamp_ntz"
	case kindDuration:
		return fmt.Sprintf("duration(%v)", t.unit)
	case kindBoolean:
		return "boolean"
	case kindDate:
		return "date"
	case kindString:
		return "string"
	case kindBinary:
		return "binary"
	}
	return t.logical.String()
}

// widen finds a type for the values of both a and b.
func widen(a, b leafType) (leafType, bool) {
	switch {
	case a.same(b):
		return a, true
	case a.kind != b.kind:
		return a, false
	}
	switch a.kind {
	case kindInteger:
		if a.unsigned != b.unsigned {
			bits := max(a.signedBits(), b.signedBits())
			if bits > 64 {
				return a, false
			}
			return signedType(bits), true
		}
		fallthrough
	case kindFloat:
		if b.bits > a.bits {
			return b, true
		}
		return a, true
	case kindDecimal:
		return decimalType(max(a.precision, b.precision), a.scale), a.scale == b.scale
	case kindTimestamp:
		return widenTimestamps(a, b)
	case kindString:
		return stringType(), true
	case kindBinary:
		return bareType(pq.Types.ByteArray), true
	}
	return a, false
}

func widenTimestamps(a, b leafType) (leafType, bool) {
	// INT96 does not say whether it has a zone, and Spark fills it with microseconds.
	if a.isInt96() {
		a = microsType(b.utc)
	} else if b.isInt96() {
		b = microsType(a.utc)
	}
	if b.unit < a.unit {
		return b, a.utc == b.utc
	}
	return a, a.utc == b.utc
}
