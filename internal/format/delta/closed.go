package delta

import (
	"time"

	"github.com/go-json-experiment/json"
)

// closedFeature is known to no reader, so each refuses the table, and most show the name.
const closedFeature, closeOperation = "weirTableWasDeleted", "DELETE TABLE"

// ClosingVersion is a version that makes every reader fail.
func ClosingVersion(at time.Time) ([]byte, error) {
	var version []byte
	for _, line := range []action{
		{CommitInfo: &commitInfo{Timestamp: at.UnixMilli(), Operation: closeOperation, EngineInfo: engineInfo}},
		{Protocol: &protocol{MinReaderVersion: 3, MinWriterVersion: 7, ReaderFeatures: []string{closedFeature}, WriterFeatures: []string{closedFeature}}},
	} {
		encoded, err := json.Marshal(line)
		if err != nil {
			return nil, err
		}
		version = append(append(version, encoded...), '\n')
	}
	return version, nil
}

// IsClosing reports from its start whether a version is a ClosingVersion.
func IsClosing(start []byte) bool {
	return IsManaged(start) && firstCommitInfo(start).Operation == closeOperation
}
