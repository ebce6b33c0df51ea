package cleanup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/storage/objects"
)

// sharedInterval spaces out the listings of shared objects, and so the generations of their fence.
const sharedInterval = 3 * time.Second

// sharedSweeper returns a pass over the next page of a folder of objects that tables share. After the last it starts again.
func (s *Service) sharedSweeper(folder string, needed lookUp) func(context.Context) error {
	after := ""
	return func(ctx context.Context) error {
		if !s.leading.Load() {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		listed, next, err := firstOf(s.Bucket.List(ctx, folder, after), stepObjects)
		if err != nil {
			return err
		}
		after = next
		left, err := s.deleteShared(ctx, keysOf(listed), needed)
		refusals, refused := errors.AsType[objects.Refusals](err)
		if refused {
			s.Log.Debug("left shared objects for the next round", "error", refusals)
		} else if err != nil {
			return err
		}
		if !left {
			return nil
		}
		return s.DB.RaiseSharedFence(ctx)
	}
}

// deleteShared deletes those of the shared objects that no entry needs, and reports whether the fence has kept any.
func (s *Service) deleteShared(ctx context.Context, keys []string, needed lookUp) (left bool, err error) {
	if len(keys) == 0 {
		return false, nil
	}
	// In this order, nothing can come to point into an object between the two reads and its deletion.
	current, err := s.DB.SharedGeneration(ctx)
	if err != nil {
		return false, err
	}
	unlogged, err := without(ctx, keys, needed)
	if err != nil {
		return false, err
	}
	closed := slices.DeleteFunc(slices.Clone(unlogged), func(key string) bool {
		generation, shared := objectkey.SharedGeneration(key)
		return !shared || !objectkey.Closed(generation, current)
	})
	return len(closed) < len(unlogged), s.Bucket.Delete(ctx, closed)
}

// deleteTrimmed deletes the objects of entries that have been trimmed, as far as no other table needs them.
func (s *Service) deleteTrimmed(ctx context.Context, keys []string) error {
	var own, shared []string
	for _, key := range keys {
		if strings.HasPrefix(key, objectkey.Shared) {
			shared = append(shared, key)
		} else {
			own = append(own, key)
		}
	}
	_, err := s.deleteShared(ctx, shared, s.DB.Logged)
	return cmp.Or(err, s.Bucket.Delete(ctx, own))
}
