package snapshot

import (
	"context"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/core/table"
)

const sweptAtOnce = 1000

// Sweep deletes some of the objects under prefix that neither the installed snapshot nor a running or later generation
// can need, and reports whether more may be left.
func (s *Store) Sweep(ctx context.Context, prefix string, record table.Snapshots) (more bool, err error) {
	manifest, err := s.Manifest(ctx, record.Installed)
	if err != nil {
		return false, err
	}
	needed := map[string]bool{record.Installed.Key: true}
	for _, chunk := range manifest.Chunks {
		needed[chunk.Key] = true
	}
	var dead []string
	for object, err := range s.bucket.List(ctx, prefix, "") {
		if err != nil {
			return false, err
		}
		digits, _, _ := strings.Cut(strings.TrimPrefix(object.Key, prefix), "-")
		generation, notOurs := strconv.ParseInt(digits, 10, 64)
		if notOurs == nil && generation <= record.Generation && !record.Running(generation) && !needed[object.Key] {
			dead = append(dead, object.Key)
			if len(dead) == sweptAtOnce {
				break
			}
		}
	}
	return len(dead) == sweptAtOnce, s.bucket.Delete(ctx, dead)
}
