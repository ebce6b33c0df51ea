package parquet

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// Below the lengths at which writers cut strings, some without saying so.
const maxBoundBytes = 48

// bounds encodes a column's least and greatest value as Delta does. Either is nil if it is not sure.
func bounds(footer *metadata.FileMetaData, f *Field, withoutNaN bool) (low, high jsontext.Value) {
	t := f.Stored
	switch {
	case t.Kind == schema.String:
		if strings.HasPrefix(footer.GetCreatedBy(), "parquet-go") { // See startGroup in the package write.
			return nil, nil
		}
		low, high, ok := extremes(footer, f, decodeText, strings.Compare)
		if ok {
			return lowerText(low), upperText(high)
		}
	case t.Kind == schema.Float && t.Bits > 16 && withoutNaN:
		low, high, ok := extremes(footer, f, decodeFloat, cmp.Compare)
		if ok {
			return strconv.AppendFloat(nil, low, 'g', -1, 64), strconv.AppendFloat(nil, high, 'g', -1, 64)
		}
	case t.Kind == schema.Decimal && t.Precision <= schema.MaxPrecision:
		low, high, ok := extremes(footer, f, t.decodeDecimal, (*big.Rat).Cmp)
		if ok {
			return jsontext.Value(low.FloatString(t.Scale)), jsontext.Value(high.FloatString(t.Scale))
		}
	case t.StoredAsInteger() && !t.Unsigned:
		low, high, ok := extremes(footer, f, decodeInteger, cmp.Compare)
		if ok {
			return datafile.IntegerBound(t.Type, low, t.Unit, false), datafile.IntegerBound(t.Type, high, t.Unit, true)
		}
	}
	return nil, nil
}

// extremes finds a column's bounds over all row groups.
func extremes[T string | int64 | float64 | *big.Rat](
	footer *metadata.FileMetaData, f *Field, decode func([]byte) (T, bool), compare func(a, b T) int,
) (low, high T, ok bool) {
	for i, group := range footer.RowGroups {
		stats := group.Columns[f.Column].MetaData.Statistics
		if group.NumRows == 0 ||
			stats != nil && stats.GetNullCount() == group.NumRows {
			continue
		}
		rawLow, rawHigh := chunkBounds(footer, i, f)
		if rawLow == nil || rawHigh == nil {
			return low, high, false
		}
		groupLow, lowOK := decode(rawLow)
		groupHigh, highOK := decode(rawHigh)
		if !lowOK || !highOK || compare(groupLow, groupHigh) > 0 {
			return low, high, false
		}
		if !ok || compare(groupLow, low) < 0 {
			low = groupLow
		}
		if !ok || compare(groupHigh, high) > 0 {
			high = groupHigh
		}
		ok = true
	}
	return low, high, ok
}

// chunkBounds gives the encoded bounds of a column in one row group, if they are in the order of its type.
func chunkBounds(footer *metadata.FileMetaData, group int, f *Field) (low, high []byte) {
	stats := footer.RowGroups[group].Columns[f.Column].MetaData.Statistics
	orders := footer.ColumnOrders
	if stats == nil || f.Column < len(orders) && !orders[f.Column].IsSetTYPE_ORDER() {
		return nil, nil
	}
	if f.Stored.StoredAsInteger() && stats.MinValue == nil { // The old fields are in signed order.
		return stats.Min, stats.Max
	}
	exact := stats.IsMaxValueExact
	if exact != nil && !*exact && len(stats.MaxValue) <= maxBoundBytes {
		return nil, nil
	}
	if f.Stored.Kind == schema.Decimal && !f.Stored.StoredAsInteger() { // Several old writers got their order wrong.
		version := footer.WriterVersion()
		if !version.HasCorrectStatistics(f.Stored.Physical, f.Stored.Logical, metadata.EncodedStatistics{}, f.Stored.Logical.SortOrder()) {
			return nil, nil
		}
	}
	return stats.MinValue, stats.MaxValue
}

// StoredAsInteger reports whether the physical type is INT32 or INT64.
func (t StoredType) StoredAsInteger() bool {
	return t.Physical == pq.Types.Int32 || t.Physical == pq.Types.Int64
}

func decodeText(raw []byte) (string, bool) { return string(raw), true }

// textPrefix gives as much of the text as a bound may hold. It stops at a NUL, which Postgres would refuse.
func textPrefix(text string) string {
	for at, r := range text {
		if r == 0 || r == utf8.RuneError || at+utf8.RuneLen(r) > maxBoundBytes {
			return text[:at]
		}
	}
	return text
}

func lowerText(text string) jsontext.Value { return quote(textPrefix(text)) }

// upperText raises the last character of a text that had to be cut, so that it is still an upper bound.
func upperText(text string) jsontext.Value {
	prefix := textPrefix(text)
	if prefix == text {
		return quote(text)
	}
	last, size := utf8.DecodeLastRuneInString(prefix)
	if prefix == "" || last == unicode.MaxRune || !utf8.ValidRune(last+1) {
		return nil
	}
	return quote(prefix[:len(prefix)-size] + string(last+1))
}

func decodeInteger(raw []byte) (int64, bool) {
	switch len(raw) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(raw))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(raw)), true
	}
	return 0, false
}

func decodeFloat(raw []byte) (float64, bool) {
	bits, ok := decodeInteger(raw)
	value := math.Float64frombits(uint64(bits))
	if len(raw) == 4 {
		value = float64(math.Float32frombits(uint32(bits)))
	}
	return value, ok && !math.IsInf(value, 0) && !math.IsNaN(value)
}

func (t StoredType) decodeDecimal(raw []byte) (*big.Rat, bool) {
	digits := packed.SignedInteger(raw)
	ok := len(raw) > 0
	if t.StoredAsInteger() {
		var small int64
		small, ok = decodeInteger(raw)
		digits.SetInt64(small)
	}
	return new(big.Rat).SetFrac(digits, packed.PowerOfTen(t.Scale)), ok
}

func quote(text string) jsontext.Value {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return nil
	}
	return quoted
}
