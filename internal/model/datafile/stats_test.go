package datafile

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/model/schema"
)

func TestTimestampBoundsAreRoundedOutwards(t *testing.T) {
	low := IntegerBound(schema.Named("timestamp_ntz"), -1500, time.Microsecond, false)
	high := IntegerBound(schema.Named("timestamp"), 1500, time.Microsecond, true)
	if string(low) != `"1969-12-31T23:59:59.998"` || string(high) != `"1970-01-01T00:00:00.002Z"` {
		t.Errorf("got timestamp bounds %s and %s", low, high)
	}
}
