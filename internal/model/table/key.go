package table

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/schema"
)

// OpField says what a row does to a keyed table.
const OpField = "_op"

// Keyed reports whether the table has at most one live row for each key.
func (s *Settings) Keyed() bool { return len(s.Key) > 0 }

// HasVectors reports whether any file has ever had a deletion vector.
func (h *Head) HasVectors() bool { return h.VectorsFrom > 0 }

// KeyIDs gives the field ids of the key's columns, and that of the sequence or 0. They hold in all of the table's schemas.
func (s *Settings) KeyIDs() (key []int, sequence int) {
	for _, name := range s.Key {
		column, _ := s.Schema.Column(name)
		key = append(key, column.ID)
	}
	column, _ := s.Schema.Column(s.SequenceBy)
	return key, column.ID
}

// IsKeyOrSequence reports whether every row and every delete must give a column.
func (s *Settings) IsKeyOrSequence(column string) bool {
	return column == s.SequenceBy || slices.Contains(s.Key, column)
}

// requireKey is for a new table.
func (s *Settings) requireKey() {
	for i, column := range s.Schema {
		s.Schema[i].Required = column.Required || s.Keyed() && s.IsKeyOrSequence(column.Name)
	}
}

// followKey gives the key and the sequence the names that their columns now have.
func (s *Settings) followKey(before schema.Schema) {
	follow := func(name string) string {
		old, _ := before.Column(name)
		column, _ := s.Schema.ColumnByID(old.ID)
		return cmp.Or(column.Name, name)
	}
	s.Key, s.SequenceBy = slices.Clone(s.Key), follow(s.SequenceBy)
	for i, name := range s.Key {
		s.Key[i] = follow(name)
	}
}

// checkKeyStays refuses columns in which stored keys and sequences would not compare as before.
func (s *Settings) checkKeyStays(columns schema.Schema) error {
	for _, was := range s.Schema {
		is, _ := columns.ColumnByID(was.ID)
		if s.Keyed() && s.IsKeyOrSequence(was.Name) && (!is.Required || is.Type.Kind == schema.Decimal && !is.Type.Is(was.Type)) {
			return fault.Invalidf("the column %q is the key or its sequence, so it can only be renamed, or widened if it is an integer", was.Name)
		}
	}
	return nil
}

func (s *Settings) sameKey(other *Settings) bool {
	key, sequence := s.KeyIDs()
	otherKey, otherSequence := other.KeyIDs()
	return slices.Equal(key, otherKey) && sequence == otherSequence
}

func (s *Settings) keyedFaults() (faults []string) {
	switch {
	case !s.Keyed() && s.SequenceBy != "":
		return []string{"sequenceBy needs a key"}
	case !s.Keyed():
		return nil
	case s.Schema == nil:
		return []string{"key needs a schema"}
	}
	faults = s.keyFaults("key", s.Key)
	refuseIf := func(broken bool, words ...string) {
		if broken {
			faults = append(faults, strings.Join(words, ""))
		}
	}
	for _, column := range s.Schema {
		name := strconv.Quote(column.Name)
		refuseIf(column.Type.Kind == schema.Float && slices.Contains(s.Key, column.Name), "key cannot have a float or a double, such as ", name)
		refuseIf(strings.EqualFold(column.Name, OpField), "a keyed table cannot have a column named ", name)
	}
	sequence, _ := s.Schema.Column(s.SequenceBy)
	isOrdered := slices.Contains([]schema.Kind{schema.Integer, schema.Date, schema.Timestamp, schema.Decimal, schema.String}, sequence.Type.Kind)
	refuseIf(s.SequenceBy != "" && (!isOrdered || slices.Contains(s.Key, s.SequenceBy)),
		"sequenceBy must name a column outside the key that is an integer, a decimal, a date, a timestamp or a string")
	refuseIf(!s.VerifyFiles, "a keyed table needs verifyFiles")
	refuseIf(s.Compaction.AllowRowChange, "a keyed table cannot have compaction.allowRowChange")
	refuseIf(s.Delta.Features == Basic, "a keyed table needs deletion vectors, so delta.features cannot be basic")
	return faults
}

// FeaturesAt lists what Delta's readers must know to read a version with one of the table's schemas.
func (t *Table) FeaturesAt(schemaID int, version int64) []string {
	features := t.DeltaFeatures(schemaID)
	if t.HasVectors() && version >= t.VectorsFrom {
		features = append(features, VectorsFeature)
	}
	return features
}
