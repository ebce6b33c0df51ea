package table

import "slices"

// RescuedColumn has, as a JSON object, what did not fit an event's row.
const RescuedColumn = "_rescued"

// MaxCountedFields bounds a list of FieldCount. Further fields are counted together as OtherFields.
const (
	MaxCountedFields = 50
	OtherFields      = "*"
)

// FieldCount counts the rescued values of one field.
type FieldCount struct {
	Field string `json:"field"`
	Count int64  `json:"count"`
}

// AddCount changes counts in place.
func AddCount(counts []FieldCount, more FieldCount) []FieldCount {
	at := slices.IndexFunc(counts, func(c FieldCount) bool { return c.Field == more.Field })
	switch {
	case at >= 0:
		counts[at].Count += more.Count
		return counts
	case len(counts) >= MaxCountedFields && more.Field != OtherFields:
		return AddCount(counts, FieldCount{OtherFields, more.Count})
	}
	return append(counts, more)
}
