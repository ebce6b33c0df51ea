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

// ExpiryField finds the partition field that Expiry names, if that is one of time.
func (s *Settings) ExpiryField() (field transform.Field, isDate, found bool) {
	for _, field := range s.PartitionFields() {
		if field.Name != s.Retention.Expire.Partition {
			continue
		}
		column, _ := s.Schema.Column(field.Source)
		isTime := column.Type.Kind == schema.Date || column.Type.Kind == schema.Timestamp
		return field, column.Type.Kind == schema.Date, field.Temporal() || field.Kind == transform.Identity && isTime
	}
	return field, false, false
}

func (s *Settings) expiryFaults() []string {
	expire := s.Retention.Expire
	_, _, found := s.ExpiryField()
	switch {
	case expire.AfterSeconds < 0 || expire.AfterSeconds > maxSeconds:
		return []string{fmt.Sprintf("retention.expire.afterSeconds must be from 1 to %d, or 0 for off", int64(maxSeconds))}
	case !found && expire != Expiry{}:
		return []string{fmt.Sprintf("retention.expire.partition is %.80q, but must be a date, a timestamp or a transform of time among %q",
			expire.Partition, s.PartitionNames())}
	}
	return nil
}
