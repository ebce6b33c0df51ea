package parquet

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/model/packed"
)

// constant is a partition's value, as a column of the table's type holds it.
type constant struct {
	one values // nil for null
}

// repeat appends the value, unless it is null.
func (c constant) repeat(to values, times int) {
	for i := 0; c.one != nil && i < times; i++ {
		to.appendFrom(c.one, 1)
	}
}

// fill makes a top-level column of so many rows.
func (c constant) fill(to *column, rows int) {
	to.reset()
	to.def = appendZeros(to.def, rows)
	for i := 0; c.one != nil && i < rows; i++ {
		to.def[i] = to.leaf.present
	}
	c.repeat(to.values, rows)
}

// newConstant reads a partition value in its canonical spelling.
func newConstant(leaf *field, text *string) (constant, error) {
	if text == nil {
		return constant{}, nil
	}
	one, err := parseValue(leaf.leaf, *text)
	if err != nil {
		return constant{}, fmt.Errorf("the partition's value %q is no %v: %w", *text, leaf, err)
	}
	return constant{one}, nil
}

func parseValue(t leafType, text string) (values, error) {
	switch t.kind {
	case kindBoolean:
		return single(text == "true"), nil
	case kindInteger:
		n, err := strconv.ParseInt(text, 10, 64)
		return singleInteger(t, n), err
	case kindFloat:
		number, err := strconv.ParseFloat(text, t.bits)
		if t.bits == 32 {
			return single(float32(number)), err
		}
		return single(number), err
	case kindDate:
		at, err := time.Parse(time.DateOnly, text)
		return singleInteger(t, at.Unix()/int64(day.Seconds())), err
	case kindTimestamp:
		at, err := time.Parse(time.DateTime, text)
		return single(at.UnixMicro()), err
	case kindDecimal:
		return parseDecimal(t, text)
	}
	return single(pq.ByteArray(text)), nil
}

func parseDecimal(t leafType, text string) (values, error) {
	digits, ok := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10)
	switch {
	case !ok:
		return nil, strconv.ErrSyntax
	case t.storedAsInteger():
		return singleInteger(t, digits.Int64()), nil
	}
	return single(pq.FixedLenByteArray(packed.TwosComplement(digits, t.length))), nil
}

func single[T physicalValue](value T) values { return &vector[T]{items: []T{value}} }

func singleInteger(t leafType, n int64) values {
	if t.physical == pq.Types.Int32 {
		return single(int32(n))
	}
	return single(n)
}
