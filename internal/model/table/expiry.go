package table

import (
	"fmt"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/transform"
)

// Expiry removes each partition some time after the span of its value has ended. With AfterSeconds 0 it is off.
type Expiry struct {
	Partition    string  `json:"partition"`
	AfterSeconds Seconds `json:"afterSeconds"`
}

// ExpiryField finds, among the fields of one spec, that by which its partitions expire: the one that Expiry names, or else
// another of the times in the same column.
func (s *Settings) ExpiryField(fields []transform.Field) (field transform.Field, isDate, found bool) {
	var column schema.Field
	isTime := func(f transform.Field) bool {
		return f.Temporal() || f.Kind == transform.Identity && (column.Type.Kind == schema.Date || column.Type.Kind == schema.Timestamp)
	}
	for _, named := range s.allSpecFields() {
		if named.Name == s.Retention.Expire.Partition && named.Kind != transform.Bucket {
			column, _ = s.Schema.ColumnByID(named.SourceID)
		}
	}
	for _, candidate := range fields {
		if candidate.Source == column.Name && isTime(candidate) && (!found || candidate.Name == s.Retention.Expire.Partition) {
			field, found = candidate, true
		}
	}
	return field, column.Type.Kind == schema.Date, found
}

func (s *Settings) expiryFaults() []string {
	expire := s.Retention.Expire
	_, _, found := s.ExpiryField(s.PartitionFields())
	switch {
	case expire.AfterSeconds < 0 || expire.AfterSeconds > maxSeconds:
		return []string{fmt.Sprintf("retention.expire.afterSeconds must be from 1 to %d, or 0 for off", int64(maxSeconds))}
	case !found && expire != Expiry{}:
		return []string{fmt.Sprintf("retention.expire.partition is %.80q, but must be a date, a timestamp or a transform of time among %q",
			expire.Partition, s.PartitionNames())}
	}
	return nil
}
