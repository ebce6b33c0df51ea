package table

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/transform"
)

// OwnName stands in the log for commits that Weir makes by itself. No token can have it.
const OwnName = "weir"

// Expiry removes each partition some time after the span of its value has ended. With AfterSeconds 0 it is off.
type Expiry struct {
	Partition    string  `json:"partition"`
	AfterSeconds Seconds `json:"afterSeconds"`
}

// expiryField finds the partition field that Expiry names, if that is one of time.
func (s *Settings) expiryField() (field transform.Field, isDate, found bool) {
	for _, field := range s.PartitionFields() {
		if field.Name != s.Retention.Expire.Partition {
			continue
		}
		column, _ := s.Schema.Column(field.Source)
		isTime := column.Type.Name == "date" || strings.HasPrefix(column.Type.Name, "timestamp")
		return field, column.Type.Name == "date", field.Temporal() || field.Kind == transform.Identity && isTime
	}
	return field, false, false
}

func (s *Settings) expiryFaults() []string {
	expire := s.Retention.Expire
	_, _, found := s.expiryField()
	switch {
	case expire.AfterSeconds < 0 || expire.AfterSeconds > maxSeconds:
		return []string{fmt.Sprintf("retention.expire.afterSeconds must be from 1 to %d, or 0 for off", int64(maxSeconds))}
	case !found && expire != Expiry{}:
		return []string{fmt.Sprintf("retention.expire.partition is %.80q, but must be a date, a timestamp or a transform of time among %q",
			expire.Partition, s.PartitionNames())}
	}
	return nil
}

// Expired reports whether a partition is due to be removed. One whose value is null never is.
func (s *Settings) Expired(p Partition, now time.Time) bool {
	field, isDate, found := s.expiryField()
	value, after := p[field.Name], s.Retention.Expire.AfterSeconds
	if !found || value == nil || after == 0 {
		return false
	}
	end, err := time.Parse(time.DateTime, *value)
	known := err == nil
	if field.Kind == transform.Identity && isDate {
		field.Kind = transform.Day
	}
	if field.Temporal() {
		var start time.Time
		start, known = field.Start(*value)
		end = field.StartOf(field.Ordinal(start) + 1)
	}
	return known && !now.Before(end.Add(after.Duration()))
}
