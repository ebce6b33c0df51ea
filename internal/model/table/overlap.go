package table

import (
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// Overlap says how many of one partition's rows belong to another, which may be of another spec.
type Overlap int

// With Some, only the rows can tell.
const (
	None Overlap = iota
	Some
	All
)

// Overlap tells how many of the rows of part lie in whole.
func (s *Settings) Overlap(part, whole datafile.Partition) Overlap {
	overlap, partFields := All, s.FieldsOf(part)
	for _, wanted := range s.FieldsOf(whole) {
		column, _ := s.Schema.Column(wanted.Source)
		known := Some
		for _, given := range partFields {
			if given.Source != wanted.Source {
				continue
			}
			switch overlapOf(column.Type, given, part[given.Name], wanted, whole[wanted.Name]) {
			case None:
				return None
			case All:
				known = All
			}
		}
		overlap = min(overlap, known)
	}
	return overlap
}

// overlapOf compares the values of two fields of one column.
func overlapOf(source schema.Type, given transform.Field, value *string, wanted transform.Field, wantedValue *string) Overlap {
	allIf := func(holds bool) Overlap {
		if holds {
			return All
		}
		return None
	}
	switch {
	case value == nil || wantedValue == nil:
		return allIf(value == nil && wantedValue == nil)
	case given == wanted:
		return allIf(*value == *wantedValue)
	case given.Kind == transform.Identity:
		return allIf(applied(wanted, source, *value) == *wantedValue)
	case wanted.Kind == transform.Identity && source.Kind == schema.Date && given.Kind == transform.Day:
		return allIf(*value == *wantedValue)
	case wanted.Kind == transform.Identity:
		return min(Some, allIf(applied(given, source, *wantedValue) == *value))
	case !given.Temporal() || !wanted.Temporal():
		return Some
	}
	start, end := span(given, *value)
	wantedStart, wantedEnd := span(wanted, *wantedValue)
	if !start.Before(wantedStart) && !end.After(wantedEnd) {
		return All
	}
	return min(Some, allIf(start.Before(wantedEnd) && wantedStart.Before(end)))
}

func applied(field transform.Field, source schema.Type, text string) string {
	value, _ := packed.Parse(source, text) // it is in canonical form
	return field.Text(source, field.Apply(nil, source, value))
}

func span(field transform.Field, value string) (start, end time.Time) {
	start, _ = field.Start(value)
	return start, field.StartOf(field.Ordinal(start) + 1)
}

// Within returns some partitions, and those of the live ones that lie wholly in them. mixed is the refusal for the first that may
// have other rows too.
func (s *Settings) Within(wanted []datafile.Partition, live iter.Seq[datafile.PartitionKey]) (within []datafile.Partition, mixed *fault.Error) {
	within = slices.Clone(wanted)
	specs := make([]int, len(wanted))
	for i, whole := range wanted {
		specs[i] = s.SpecOf(whole)
	}
	for _, key := range slices.Sorted(live) {
		part, most, with := key.Values(), None, 0
		own := s.SpecOf(part)
		for i := 0; i < len(wanted) && most < All; i++ {
			overlap := None
			if specs[i] != own {
				overlap = s.Overlap(part, wanted[i])
			}
			if overlap > most {
				most, with = overlap, i
			}
		}
		isWanted := func(whole datafile.Partition) bool { return whole.Key() == key }
		switch {
		case most == None || slices.ContainsFunc(wanted, isWanted):
		case most == All:
			within = append(within, part)
		case mixed == nil:
			mixed = fault.Errorf(fault.MixedPartitions, "the files of the partition %s, which is of another spec, may have rows both inside and outside %s: "+
				"first have weir compact --rewrite move them into the present spec", key, wanted[with].Key())
		}
	}
	return within, mixed
}
