package iceberg

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
)

const (
	appendsKey     = "weir.appends"
	nameMappingKey = "schema.name-mapping.default"

	maxPropertyBytes = 64 << 10
	maxSummaryBytes  = 16 << 10
)

var errVersion = fault.Invalidf("Weir's tables have format version 2: ask for that one, or for none")

// setProperty stores one that a client has given, unless Weir could not honour it.
func setProperty(s *table.Settings, key, value string) error {
	switch key {
	case appendsKey:
		s.Iceberg.Appends = strings.ToLower(value)
		return nil
	case nameMappingKey:
		return nil // Weir keeps its own
	case "format-version":
		if value != "2" {
			return errVersion
		}
		return nil
	case "write.format.default":
		if !strings.EqualFold(value, "parquet") {
			return fault.Invalidf("write.format.default is %.20q, but Weir takes only parquet", value)
		}
	case "write.delete.mode", "write.update.mode", "write.merge.mode":
		if !strings.EqualFold(value, "copy-on-write") {
			return fault.Invalidf("%s is %.20q, but Weir keeps no delete files: use copy-on-write", key, value)
		}
	}
	s.Catalog.Properties[key] = value
	return nil
}

// CheckProperties refuses what is too large or odd to be stored.
func CheckProperties(what string, properties map[string]string) error {
	return checkTexts(what, properties, maxPropertyBytes)
}

func checkTexts(what string, texts map[string]string, maxBytes int) error {
	var all strings.Builder
	for key, value := range texts {
		all.WriteString(key + value + "  ")
	}
	return ident.CheckText(what, all.String(), maxBytes)
}

// describing starts the keys of a summary that count what a snapshot did, or only say who made it.
var describing = []string{
	"added-", "deleted-", "removed-", "total-", "changed-partition-count", "partitions.", "partition-summaries-included",
	"manifests-", "entries-processed", "replace-partitions", "operation", "engine-", "iceberg-version", "app-id", "app-name",
	"spark.app.", "trino_", "duckdb",
}

// identifying are the keys whose values tell one sink from another of its kind.
var identifying = []string{"flink.job-id", "flink.operator-id", "spark.sql.streaming.queryId"}

// sinkOf finds the properties that a writer has put into its summaries, and names the writer by their keys.
func sinkOf(snapshots []wireSnapshot) (sink string, own map[string]string, err error) {
	own = map[string]string{}
	for _, snapshot := range snapshots {
		maps.Copy(own, snapshot.Summary)
	}
	maps.DeleteFunc(own, func(key, _ string) bool {
		return slices.ContainsFunc(describing, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	if len(own) == 0 {
		return "", nil, nil
	}
	var byValue, byOffsets []string
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if slices.Contains(identifying, key) {
			byValue = append(byValue, key+"="+own[key])
		}
		// Kafka Connect has its group in this key, and some others that come and go.
		if strings.HasPrefix(key, "kafka.connect.offsets") {
			byOffsets = append(byOffsets, key)
		}
	}
	name := slices.Concat(byValue, byOffsets)
	if len(name) == 0 {
		name = slices.Sorted(maps.Keys(own))
	}
	const nameDigits = 16
	return ident.Digest([]byte(strings.Join(name, "\n")))[:nameDigits], own, checkTexts("the snapshot's summary", own, maxSummaryBytes)
}

// WithWritePaths returns a table's metadata with the properties that send a client's files and manifests into a folder.
func WithWritePaths(metadata []byte, folder objectkey.Location) ([]byte, error) {
	var m struct {
		Properties map[string]string `json:"properties"`
		Rest       jsontext.Value    `json:",embed"` //nolint:staticcheck // an option of the JSON library in use
	}
	if err := json.Unmarshal(metadata, &m); err != nil {
		return nil, err
	}
	m.Properties["write.data.path"] = folder.Join("data").String()
	m.Properties["write.metadata.path"] = folder.Join("metadata").String()
	return json.Marshal(m)
}
