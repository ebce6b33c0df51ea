package iceberg

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

const maxSummaryBytes = 16 << 10

// The operations of snapshots.
const (
	Append    = "append"
	Overwrite = "overwrite"
	Delete    = "delete"
	// Replace changes no rows.
	Replace = "replace"
)

var (
	// counting starts the keys of a summary that describe the client's files and manifests. Weir counts its own.
	counting = []string{"added-", "deleted-", "removed-", "total-", "partitions.", "partition-summaries-included", "manifests-", "entries-processed", "operation"}
	// describing starts the other keys that hold no writer's progress.
	describing = []string{"changed-partition-count", "replace-partitions", "engine-", "iceberg-version", "app-id", "app-name", "spark.app.", "trino_", "duckdb"}
	// identifying are the keys whose values tell one sink from another of its kind.
	identifying = []string{txlog.FlinkJobKey, txlog.FlinkOperatorKey, txlog.SparkQueryKey}
)

func startsWithAny(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// describe gives a change the id, operation and summary of the request's snapshots, which become one.
func (c *Commit) describe(change *txlog.Change) error {
	base := change.Base
	base.SnapshotID = c.snapshots[len(c.snapshots)-1].ID
	base.Operation = c.snapshots[0].Summary["operation"]
	base.Summary = map[string]string{}
	for _, snapshot := range c.snapshots {
		maps.Copy(base.Summary, snapshot.Summary)
		if snapshot.Summary["operation"] != base.Operation {
			base.Operation = Overwrite
		}
	}
	if c.Replaces || !slices.Contains([]string{Append, Delete, Replace}, base.Operation) {
		base.Operation = Overwrite
	}
	maps.DeleteFunc(base.Summary, func(key, _ string) bool { return startsWithAny(key, counting) })
	base.Sink = sinkOf(base.Summary)
	base.Blind = base.Operation == Append && len(change.Remove) == 0 && (c.RetriesAppends || txlog.IsStreaming(base.Summary))
	// Flink's upserts delete by value, and by position only in their own files.
	base.Blind = base.Blind && len(change.DeleteFiles) == 0 || len(change.Remove) == 0 && base.Summary[txlog.FlinkJobKey] != "" && len(change.DeleteFiles) > 0
	return checkTexts("the snapshot's summary", base.Summary, maxSummaryBytes)
}

// sinkOf names a writer by the properties of its own in a summary, or gives "" if there are none. The name is stored.
func sinkOf(summary map[string]string) string {
	var own, byValue, byOffsets []string
	for _, key := range slices.Sorted(maps.Keys(summary)) {
		if !startsWithAny(key, describing) {
			own = append(own, key)
		}
		if slices.Contains(identifying, key) {
			byValue = append(byValue, key+"="+summary[key])
		}
		// Kafka Connect has its group in this key, and some others that come and go.
		if strings.HasPrefix(key, txlog.KafkaOffsetsKey) {
			byOffsets = append(byOffsets, key)
		}
	}
	name := slices.Concat(byValue, byOffsets)
	if len(name) == 0 {
		name = own
	}
	if len(name) == 0 {
		return ""
	}
	const nameDigits = 16
	return ident.Digest([]byte(strings.Join(name, "\n")))[:nameDigits]
}

// RetriesAppends reports whether a client, going by its User-Agent, answers the conflict of an append by sending it again
// unchecked. Java's library checks first, since an upsert of a new key looks like an append.
func RetriesAppends(t *table.Table, userAgent string) bool {
	var major, minor int
	_, err := fmt.Sscanf(userAgent, "PyIceberg/%d.%d", &major, &minor)
	return err == nil && (major > 0 || minor >= 12) && t.Catalog.Properties[retriesKey] != "0"
}
