package iceberg

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

const (
	// sketchBlob is the one type that all readers know. PyIceberg cannot load a table that has another.
	sketchBlob         = "apache-datasketches-theta-v1"
	maxStatisticsBytes = 256 << 10
)

// applyStatistics keeps the newest file of each kind, which is the one that planners use.
func applyStatistics(d *table.Definition, u update) error {
	kept, given := &d.Catalog.Statistics.Columns, u.Statistics
	ofPartitions := strings.Contains(u.Action, "partition")
	if ofPartitions {
		kept, given = &d.Catalog.Statistics.Partitions, u.PartitionStatistics
	}
	if strings.HasPrefix(u.Action, "remove-") {
		if *kept != nil && (*kept).SnapshotID == u.SnapshotID {
			*kept = nil
		}
		return nil
	}
	isOdd := func(b table.Blob) bool { return b.Type != sketchBlob || b.FieldIDs == nil }
	switch {
	case given == nil, !ofPartitions && (given.FooterBytes <= 0 || given.Blobs == nil):
		return fault.Invalidf("%s lacks a part of its file's description", u.Action)
	case slices.ContainsFunc(given.Blobs, isOdd):
		return fault.Invalidf("a blob of statistics must have fields, and the type %s", sketchBlob)
	case !strings.HasPrefix(given.URL, strings.TrimSuffix(d.Location, "/")+"/"):
		return fault.Invalidf("the statistics %.300q lie outside the table's location", given.URL)
	}
	encoded, _ := json.Marshal(given) // it has only plain types
	if strings.Contains(string(encoded), `\u0000`) {
		return fault.Invalidf("the statistics must not have a NUL")
	}
	*kept = given
	return ident.CheckText("the statistics' description", string(encoded), maxStatisticsBytes)
}

// IsStatistics reports whether the table's metadata names a path as a file of statistics.
func IsStatistics(t *table.Table, path string) bool {
	s := t.Catalog.Statistics
	return slices.ContainsFunc(listOf(s.Columns, s.Partitions), func(f *table.StatisticsFile) bool { return f.URL == url(t, path) })
}

func listOf(files ...*table.StatisticsFile) []*table.StatisticsFile {
	return slices.DeleteFunc(files, func(f *table.StatisticsFile) bool { return f == nil })
}
