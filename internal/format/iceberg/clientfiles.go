package iceberg

import (
	"regexp"

	"github.com/weir/weir/internal/model/table"
)

// ClientFolders are those below a table's location in which the catalog's clients write.
var ClientFolders = []string{"appenders/", "data/", "metadata/"}

// clientFile matches what they write there. Every engine puts a UUID into a file's name, and Flink its job's id.
var clientFile = regexp.MustCompile(`^(appenders/[^/]+/)?(data|metadata)/(.*/)?[^/]*` +
	`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}[^/]*\.(parquet|orc|avro|puffin|stats)$`)

// IsClientFile reports whether a path is that of a client's data file, manifest or former statistics.
func IsClientFile(t *table.Table, path string) bool {
	return clientFile.MatchString(path) && !IsStatistics(t, path) && t.CheckUserPath(path) == nil
}
