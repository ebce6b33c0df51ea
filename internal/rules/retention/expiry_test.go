package retention

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

func TestExpired(t *testing.T) {
	columns := schema.Schema{{Name: "d", Type: schema.Named("date")}, {Name: "ts", Type: schema.Named("timestamp")}}.WithIDs([]int{1, 2})
	for _, c := range []struct{ entry, value, end string }{
		{"d", "2024-02-29", "2024-03-01 00:00:00"},
		{"ts", "2024-02-29 10:00:00.250000", "2024-02-29 10:00:00.25"},
		{"hour(ts)", "2024-02-29-23", "2024-03-01 00:00:00"},
		{"day(ts)", "1969-12-31", "1970-01-01 00:00:00"},
		{"month(d)", "2024-02", "2024-03-01 00:00:00"},
		{"year(d)", "2024", "2025-01-01 00:00:00"},
	} {
		s := table.Settings{Schema: columns, PartitionBy: []string{c.entry}}
		name := s.PartitionNames()[0]
		s.Retention.Expire = table.Expiry{Partition: name, AfterSeconds: 60}
		end, _ := time.Parse(time.DateTime, c.end)
		due, p := end.Add(time.Minute), datafile.Partition{name: &c.value}
		if Expired(&s, p, due.Add(-time.Microsecond)) || !Expired(&s, p, due) || Expired(&s, datafile.Partition{name: nil}, due) {
			t.Errorf("%s = %s does not expire at %v", c.entry, c.value, due)
		}
	}
}
