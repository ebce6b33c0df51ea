package iceberg

import (
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// columnMetrics are a file's statistics by field id.
type columnMetrics struct {
	values, nulls map[int]int64
	lower, upper  map[int][]byte
}

func (m columnMetrics) add(parent *packed.Field, stats datafile.Stats, rowCount int64) {
	for _, f := range parent.Fields {
		low, high, nulls := stats.MinValues[f.Name], stats.MaxValues[f.Name], stats.NullCount[f.Name]
		if f.Type.Kind == schema.Struct {
			m.add(f, datafile.Stats{MinValues: members(low), MaxValues: members(high), NullCount: members(nulls)}, rowCount)
		}
		if f.Type.Nested() {
			continue
		}
		count, err := strconv.ParseInt(string(nulls), 10, 64)
		// Given bounds without a count, PyIceberg deletes a whole file that they match, with its nulls.
		if err != nil || count < 0 || count > rowCount {
			continue
		}
		m.values[f.ID] = rowCount
		m.nulls[f.ID] = count
		least, hasLeast := rows.ParseJSON(f, low)
		greatest, hasGreatest := rows.ParseJSON(f, high)
		if hasLeast && hasGreatest {
			m.addBounds(f, least, greatest)
		}
	}
}

func members(object jsontext.Value) (values map[string]jsontext.Value) {
	_ = json.Unmarshal(object, &values) // anything else tells nothing
	return values
}

func (m columnMetrics) addBounds(f *packed.Field, least, greatest packed.Reader) {
	lower := boundBytes(f.Type, least, false)
	if lower != nil {
		m.lower[f.ID] = lower
		m.upper[f.ID] = boundBytes(f.Type, greatest, true)
	}
}

// addConstant lets a client see that a whole file matches a filter on a partition column.
func (m columnMetrics) addConstant(f *packed.Field, text *string, rowCount int64) {
	m.values[f.ID] = rowCount
	m.nulls[f.ID] = rowCount
	delete(m.lower, f.ID)
	delete(m.upper, f.ID)
	if text != nil {
		m.nulls[f.ID] = 0
		value, ok := packed.Parse(f.Type, *text)
		if ok {
			m.addBounds(f, value, value)
		}
	}
}

// stats encodes a client's statistics as a commit has them.
func (c *Codec) stats(given ice.DataFile) jsontext.Value {
	m := columnMetrics{nulls: given.NullValueCounts(), lower: given.LowerBoundValues(), upper: given.UpperBoundValues()}
	columns := slices.DeleteFunc(slices.Clone(c.layout.Fields), func(f *packed.Field) bool { return slices.Contains(c.table.PartitionBy, f.Name) })
	stats := m.stats(columns[:min(len(columns), packed.MaxStatsColumns)], given.NaNValueCounts())
	encoded, _ := json.Marshal(stats, json.Deterministic(true)) // its values are valid JSON
	return datafile.FitStats(encoded)
}

func (m columnMetrics) stats(fields []*packed.Field, nans map[int]int64) datafile.Stats {
	stats := datafile.Stats{MinValues: map[string]jsontext.Value{}, MaxValues: map[string]jsontext.Value{}, NullCount: map[string]jsontext.Value{}}
	set := func(into map[string]jsontext.Value, name string, values map[string]jsontext.Value) {
		if len(values) > 0 {
			into[name], _ = json.Marshal(values, json.Deterministic(true))
		}
	}
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			inner := m.stats(f.Fields, nans)
			set(stats.MinValues, f.Name, inner.MinValues)
			set(stats.MaxValues, f.Name, inner.MaxValues)
			set(stats.NullCount, f.Name, inner.NullCount)
		}
		nulls, counted := m.nulls[f.ID]
		if counted && !f.Type.Nested() {
			stats.NullCount[f.Name] = strconv.AppendInt(nil, nulls, 10)
		}
		// Iceberg's bounds leave NaN out, where Delta's readers take them to hold for every row.
		nanCount, knowsNaN := nans[f.ID]
		mayHaveNaN := f.Type.Kind == schema.Float && (!knowsNaN || nanCount > 0)
		low, high := boundJSON(f.Type, m.lower[f.ID], false), boundJSON(f.Type, m.upper[f.ID], true)
		if low != nil && high != nil && !mayHaveNaN {
			stats.MinValues[f.Name] = low
			stats.MaxValues[f.Name] = high
		}
	}
	return stats
}
