package checkpoint

import (
	"context"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/model/table"
)

const sweepBatchObjects = 1000

// Sweep deletes some of the objects under prefix that neither the installed checkpoint nor a running or later generation
// can need, and reports whether more may be left.
func (s *Store) Sweep(ctx context.Context, prefix string, record table.Checkpoints) (more bool, err error) {
	manifest, err := s.Manifest(ctx, record.Installed)
	if err != nil {
		return false, err
	}
	needed := map[string]bool{record.Installed.Key: true}
	for _, chunk := range manifest.Chunks {
		needed[chunk.Key] = true
	}
	var unneeded []string
	for object, err := range s.bucket.List(ctx, prefix, "") {
		if err != nil {
			return false, err
		}
		digits, _, _ := strings.Cut(strings.TrimPrefix(object.Key, prefix), "-")
		generation, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			continue // not a name that put makes
		}
		if generation <= record.Generation && !record.Running(generation) && !needed[object.Key] {
			unneeded = append(unneeded, object.Key)
			if len(unneeded) == sweepBatchObjects {
				break
			}
		}
	}
	return len(unneeded) == sweepBatchObjects, s.bucket.Delete(ctx, unneeded)
}
