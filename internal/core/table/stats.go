package table

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const maxStatsBytes = 256 << 10

// Stats are a file's column statistics in Delta's form.
type Stats struct {
	MinValues map[string]jsontext.Value `json:"minValues,omitempty"`
	MaxValues map[string]jsontext.Value `json:"maxValues,omitempty"`
	NullCount map[string]jsontext.Value `json:"nullCount,omitempty"`
	// Delta's own stats carry these two; a file's rows say the same.
	NumRecords  int64 `json:"numRecords,omitzero"`
	TightBounds bool  `json:"tightBounds,omitzero"`
}

// normalizeStats sorts keys but leaves numbers as they are written, since a rounded bound would hide rows.
func normalizeStats(stats jsontext.Value) (jsontext.Value, error) {
	const maxDepth = 2 * maxTypeDepth
	if len(stats) == 0 || stats.Kind() == 'n' {
		return nil, nil
	}
	if len(stats) > maxStatsBytes {
		return nil, fmt.Errorf("stats has %d bytes; the limit is %d", len(stats), maxStatsBytes)
	}
	if err := Decode(stats, "stats", new(Stats)); err != nil {
		return nil, fmt.Errorf("stats is not valid: %w", err)
	}
	for dec := jsontext.NewDecoder(strings.NewReader(string(stats))); ; {
		if _, err := dec.ReadToken(); err != nil {
			break
		}
		if dec.StackDepth() > maxDepth {
			return nil, fmt.Errorf("stats is nested more than %d deep", maxDepth)
		}
	}
	if err := stats.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return nil, fmt.Errorf("stats is not valid: %w", err)
	}
	if string(stats) == "{}" {
		return nil, nil
	}
	return stats, nil
}
