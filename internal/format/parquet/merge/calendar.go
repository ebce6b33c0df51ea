package merge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/schema"
)

// Spark before version 3, and later if told to, counts old dates in the Julian calendar. It reads each file by these
// footer keys, so a merged file must have those of the inputs whose values depend on them. Versions compare as text, as in Spark.
const (
	sparkVersionKey    = "org.apache.spark.version"
	sparkLegacyKey     = "org.apache.spark.legacyDateTime"
	sparkLegacyINT96   = "org.apache.spark.legacyINT96"
	sparkTimeZoneKey   = "org.apache.spark.timeZone"
	firstModernVersion = "3.0.0"
	firstModernINT96   = "3.1.0"
)

// From these times on, both calendars agree.
var (
	firstCommonDay     = time.Date(1582, 10, 15, 0, 0, 0, 0, time.UTC)
	firstCommonInstant = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
)

var errMixedCalendars = errors.New("it has dates before 1582 or times before 1900 in another of Spark's calendars or zones than other files")

func usesLegacyCalendar(keys map[string]string, int96 bool) bool {
	firstModern, marker := firstModernVersion, sparkLegacyKey
	if int96 {
		firstModern, marker = firstModernINT96, sparkLegacyINT96
	}
	version, bySpark := keys[sparkVersionKey]
	_, marked := keys[marker]
	return bySpark && (version < firstModern || marked)
}

// calendar follows which calendar the old values of a merge are in. The writer asks it from another goroutine.
type calendar struct {
	survey *Survey
	mu     sync.Mutex
	// markers is nil until an old value has been seen.
	markers map[string]string
}

// watch looks at a batch of an input's rows.
func (c *calendar) watch(r *read.Reader, b *parquet.Batch) error {
	if !c.survey.anyLegacy {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, column := range b.Columns {
		from, path := r.Origin(i)
		if from == nil || !hasOldValue(column) {
			continue
		}
		markers := c.markersOf(r.File.Keys(), from.Stored.IsInt96())
		if c.markers != nil && !maps.Equal(c.markers, markers) {
			return r.File.Blame(fmt.Errorf("column %q: %w", path, errMixedCalendars))
		}
		c.markers = markers
	}
	return nil
}

// markersOf gives the keys under which Spark reads an input's column in the same way once it is merged.
func (c *calendar) markersOf(keys map[string]string, int96 bool) map[string]string {
	if !usesLegacyCalendar(keys, int96) {
		return map[string]string{sparkVersionKey: max(c.survey.newestSpark, firstModernINT96)}
	}
	markers := map[string]string{sparkVersionKey: c.survey.newestSpark, sparkLegacyKey: "", sparkLegacyINT96: ""}
	zone, ok := keys[sparkTimeZoneKey]
	if ok {
		markers[sparkTimeZoneKey] = zone
	}
	return markers
}

// mark puts the calendar's keys among those of the output's footer.
func (c *calendar) mark(keys map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.survey.newestSpark != "" {
		keys[sparkVersionKey] = c.survey.newestSpark
	}
	if c.markers != nil {
		maps.DeleteFunc(keys, func(key, _ string) bool { return strings.HasPrefix(key, "org.apache.spark.legacy") })
		maps.Copy(keys, c.markers)
	}
}

func hasOldValue(c *parquet.Column) bool {
	t := c.Leaf.Stored
	switch {
	case t.Kind == schema.Date:
		first := int32(firstCommonDay.Unix() / int64(parquet.Day.Seconds()))
		return slices.ContainsFunc(parquet.ItemsOf[int32](c.Values), func(days int32) bool { return days < first })
	case t.IsInt96():
		first := firstCommonInstant.Unix() / int64(parquet.Day.Seconds())
		return slices.ContainsFunc(parquet.ItemsOf[pq.Int96](c.Values), func(v pq.Int96) bool {
			days, _ := parquet.SplitInt96(v)
			return days < first
		})
	case t.Kind == schema.Timestamp && t.Zoned:
		first := firstCommonInstant.UnixNano() / int64(t.Unit)
		return slices.ContainsFunc(parquet.ItemsOf[int64](c.Values), func(ticks int64) bool { return ticks < first })
	}
	return false
}
