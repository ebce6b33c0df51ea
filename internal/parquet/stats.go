package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxStatsColumns = 32 // as in Delta; every file's statistics are kept in the log
	maxBoundBytes   = 48 // below the lengths at which writers cut strings, some without saying so
	maxBoundDigits  = 15 // some readers parse a decimal bound as a double
)

// statsTree holds one statistic of a field: a value, or those of a struct's fields.
type statsTree struct {
	value  jsontext.Value
	fields map[string]*statsTree
}

func (t *statsTree) set(path []string, value jsontext.Value) {
	if value == nil {
		return
	}
	for _, name := range path {
		if t.fields == nil {
			t.fields = map[string]*statsTree{}
		}
		if t.fields[name] == nil {
			t.fields[name] = &statsTree{}
		}
		t = t.fields[name]
	}
	t.value = value
}

func (t *statsTree) MarshalJSONTo(enc *jsontext.Encoder) error {
	if t.value != nil {
		return enc.WriteValue(t.value)
	}
	return json.MarshalEncode(enc, t.fields)
}

// fileStats turns a footer's statistics into Delta's. Readers skip files by them, so what is not sure is left out.
type fileStats struct {
	Min   statsTree `json:"minValues"`
	Max   statsTree `json:"maxValues"`
	Nulls statsTree `json:"nullCount"`

	footer  *metadata.FileMetaData
	hasNaN  []bool // by column, or nil if unknown
	columns int
}

func deltaStats(footer *metadata.FileMetaData, root *field, hasNaN []bool) ([]byte, error) {
	s := &fileStats{footer: footer, hasNaN: hasNaN}
	s.add(root, nil)
	if s.Min.fields == nil && s.Nulls.fields == nil {
		return nil, nil
	}
	return json.Marshal(s, json.Deterministic(true))
}

func (s *fileStats) add(f *field, path []string) {
	switch {
	case !utf8.ValidString(f.name):
	case f.shape == shapeStruct:
		for _, child := range f.children {
			s.add(child, append(path, child.name))
		}
	case f.shape == shapeLeaf && s.columns < maxStatsColumns:
		s.columns++
		s.Nulls.set(path, s.nullCount(f))
		if low, high := s.bounds(f); low != nil && high != nil {
			s.Min.set(path, low)
			s.Max.set(path, high)
		}
	}
}

func (s *fileStats) nullCount(f *field) jsontext.Value {
	var nulls int64
	for _, group := range s.footer.RowGroups {
		if f.present == 0 || group.NumRows == 0 {
			continue
		}
		stats := group.Columns[f.column].MetaData.Statistics
		if stats == nil || stats.NullCount == nil || *stats.NullCount < 0 || *stats.NullCount > group.NumRows {
			return nil
		}
		nulls += *stats.NullCount
	}
	return strconv.AppendInt(nil, nulls, 10)
}

func (s *fileStats) bounds(f *field) (low, high jsontext.Value) {
	t := f.leaf
	switch {
	case t.kind == kindString && s.ordersStrings(f):
		if low, high, ok := extremes(s.footer, f, decodeText); ok {
			return quote(low), quote(high)
		}
	case t.kind == kindFloat && t.bits > 16 && s.hasNaN != nil && !s.hasNaN[f.column]:
		if low, high, ok := extremes(s.footer, f, decodeFloat); ok {
			return strconv.AppendFloat(nil, low, 'g', -1, 64), strconv.AppendFloat(nil, high, 'g', -1, 64)
		}
	case (t.physical == pq.Types.Int32 || t.physical == pq.Types.Int64) && !t.unsigned:
		if low, high, ok := extremes(s.footer, f, decodeInteger); ok {
			return formatBound(t, low, false), formatBound(t, high, true)
		}
	}
	return nil, nil
}

// ordersStrings reports whether the file's string bounds can be believed.
func (s *fileStats) ordersStrings(f *field) bool {
	if strings.HasPrefix(s.footer.GetCreatedBy(), "parquet-go") { // See writer.startGroup.
		return false
	}
	orders := s.footer.ColumnOrders
	return f.column < len(orders) && orders[f.column].IsSetTYPE_ORDER()
}

// extremes finds a column's bounds over all row groups.
func extremes[T cmp.Ordered](footer *metadata.FileMetaData, f *field, decode func([]byte) (T, bool)) (low, high T, ok bool) {
	for _, group := range footer.RowGroups {
		stats := group.Columns[f.column].MetaData.Statistics
		if group.NumRows == 0 || stats != nil && stats.GetNullCount() == group.NumRows {
			continue
		}
		if stats == nil || isFalse(stats.IsMinValueExact) || isFalse(stats.IsMaxValueExact) {
			return low, high, false
		}
		rawLow, rawHigh := stats.MinValue, stats.MaxValue
		if rawLow == nil && rawHigh == nil && f.leaf.kind != kindString { // The old fields are in signed order.
			rawLow, rawHigh = stats.Min, stats.Max
		}
		groupLow, lowOK := decode(rawLow)
		groupHigh, highOK := decode(rawHigh)
		if !lowOK || !highOK || groupLow > groupHigh {
			return low, high, false
		}
		if !ok {
			low, high, ok = groupLow, groupHigh, true
		}
		low, high = min(low, groupLow), max(high, groupHigh)
	}
	return low, high, ok
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func decodeText(raw []byte) (string, bool) {
	return string(raw), raw != nil && len(raw) <= maxBoundBytes && utf8.Valid(raw) && !bytes.Contains(raw, []byte{0})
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

// formatBound spells a bound that is stored as an integer, or returns nil.
func formatBound(t leafType, bound int64, upper bool) jsontext.Value {
	switch {
	case t.kind == kindInteger:
		return strconv.AppendInt(nil, bound, 10)
	case t.kind == kindDecimal && t.precision <= maxBoundDigits:
		return jsontext.Value(new(big.Rat).SetFrac64(bound, int64(math.Pow10(t.scale))).FloatString(t.scale))
	case t.kind == kindDate:
		return formatTime(time.Unix(bound*int64(day/time.Second), 0), time.DateOnly)
	case t.kind == kindTimestamp:
		perMilli := int64(time.Millisecond / t.unit)
		millis, rest := bound/perMilli, bound%perMilli
		if upper && rest > 0 {
			millis++
		} else if !upper && rest < 0 {
			millis--
		}
		if t.utc {
			return formatTime(time.UnixMilli(millis), "2006-01-02T15:04:05.000Z07:00")
		}
		return formatTime(time.UnixMilli(millis), "2006-01-02T15:04:05.000")
	}
	return nil
}

func formatTime(t time.Time, layout string) jsontext.Value {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return nil
	}
	return quote(t.Format(layout))
}

func quote(text string) jsontext.Value {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return nil
	}
	return quoted
}
