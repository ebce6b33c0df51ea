// Package delta encodes the objects of a Delta log, and reads those of other writers. It does no I/O of its own.
package delta

import (
	"fmt"
	"strings"
)

const (
	// Folder holds a table's Delta log, below its location.
	Folder = "_delta_log/"
	// HintName is the object that tells readers of the newest checkpoint.
	HintName = "_last_checkpoint"

	versionDigits = 20
)

// VersionPrefix starts the names of all objects of a version, and sorts as the version does.
func VersionPrefix(version int64) string { return fmt.Sprintf("%0*d", versionDigits, version) }

// VersionName names the object with a version's actions.
func VersionName(version int64) string { return VersionPrefix(version) + ".json" }

// CheckpointName names a version's checkpoint.
func CheckpointName(version int64) string { return VersionPrefix(version) + ".checkpoint.parquet" }

// IsLogName reports whether a name is that of a version or a checkpoint.
func IsLogName(name string) bool {
	rest := strings.TrimLeft(name, "0123456789")
	return len(name)-len(rest) == versionDigits && (rest == ".json" || rest == ".checkpoint.parquet")
}

// Hint is the content of HintName.
func Hint(version, actions, bytes int64) []byte {
	return fmt.Appendf(nil, `{"version":%d,"size":%d,"sizeInBytes":%d}`, version, actions, bytes)
}
