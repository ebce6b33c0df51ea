package rows

import (
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
)

// CheckBounds refuses a file whose statistics, which come from its footer, show rows outside its partition. Bounds cannot
// tell a bucket, nor a string's start.
func CheckBounds(t *table.Table, partition datafile.Partition, encoded []byte, rows int64) error {
	var stats datafile.Stats
	if !t.Transformed() || rows == 0 || json.Unmarshal(encoded, &stats) != nil {
		return nil
	}
	for _, field := range t.PartitionFields() {
		if field.Kind == transform.Identity {
			continue
		}
		column, _ := t.Schema.Column(field.Source)
		source, value := packed.NewField(column, column.Name), partition[field.Name]
		nulls, err := strconv.ParseInt(string(stats.NullCount[field.Source]), 10, 64)
		outside := err == nil && (value == nil && nulls < rows || value != nil && nulls > 0)
		if value != nil && field.Kind != transform.Bucket && source.Type.Kind != schema.String {
			outside = outside || !boundIsIn(field, source, stats.MinValues[field.Source], *value, 0) ||
				!boundIsIn(field, source, stats.MaxValues[field.Source], *value, time.Millisecond)
		}
		if outside {
			return fmt.Errorf("has values of %q that lie outside its partition of %v (weir put splits such a file)", field.Source, field)
		}
	}
	return nil
}

// boundIsIn allows for a timestamp that has been rounded up by as much as slack.
func boundIsIn(field transform.Field, source *packed.Field, bound jsontext.Value, value string, slack time.Duration) bool {
	parsed, ok := ParseJSON(source, bound)
	if !ok {
		return true
	}
	if source.Type.Kind == schema.Timestamp && field.Encode(field.Ordinal(packed.Time(source.Type, parsed).Add(-slack))) == value {
		return true
	}
	return field.Text(source.Type, field.Apply(nil, source.Type, parsed)) == value
}
