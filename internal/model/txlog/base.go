package txlog

import (
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/table"
)

// The keys of a summary by which Weir knows a streaming sink.
const (
	SparkQueryKey    = "spark.sql.streaming.queryId"
	sparkEpochKey    = "spark.sql.streaming.epochId"
	FlinkJobKey      = "flink.job-id"
	FlinkOperatorKey = "flink.operator-id"
	// KafkaOffsetsKey is followed by the connector's topic and group.
	KafkaOffsetsKey = "kafka.connect.offsets"
)

// Base is what a commit from the catalog has besides its files.
type Base struct {
	// Version is the one that its writer has read.
	Version int64 `json:"base"`
	// Blind is set for an append that depends on nothing that its writer has read.
	Blind bool `json:"blind,omitzero"`
	// SnapshotID, Operation and Summary are those of the writer's snapshot. The summary lacks what Weir counts itself.
	SnapshotID int64             `json:"snapshotId,omitzero"`
	Operation  string            `json:"operation,omitzero"`
	Summary    map[string]string `json:"summary,omitempty"`
	// Sink names a writer that keeps its progress in Summary.
	Sink string `json:"sink,omitzero"`
	// Manifests are the paths of the writer's own and of its delete files, which nothing needs after the verdict.
	Manifests []string `json:"manifests,omitempty"`
	// Alteration applies together with the files, or not at all.
	Alteration table.Alteration `json:"alteration,omitzero"`
	// DeadlineMs is when the writer stops waiting, in Unix milliseconds on Postgres's clock. Some then delete their files.
	DeadlineMs int64 `json:"deadlineMs,omitzero"`
}

// IsStreaming reports whether a summary is that of Spark's, Flink's or Kafka Connect's streaming sink.
func IsStreaming(summary map[string]string) bool {
	for key := range summary {
		if key == SparkQueryKey || key == FlinkJobKey || strings.HasPrefix(key, KafkaOffsetsKey) {
			return true
		}
	}
	return false
}

// SparkEpoch gives the number of a streaming query's batch. Unlike Flink's checkpoint ids, these never start again.
func SparkEpoch(summary map[string]string) (epoch int64, ok bool) {
	epoch, err := strconv.ParseInt(summary[sparkEpochKey], 10, 64)
	return epoch, err == nil
}

// IsBlindAppend reports whether a user's change only adds rows, and depends on nothing that its writer has read.
func (c *Change) IsBlindAppend() bool {
	return !c.Removes() && c.Undo == nil && (c.Base == nil || c.Base.Blind)
}

// SetDeadline sets that of a commit from the catalog. The digest stays that of the commit as it was sent.
func (c *Commit) SetDeadline(at time.Time) {
	c.Base.DeadlineMs = at.UnixMilli()
	c.encoded = c.appendJSON(nil)
}
