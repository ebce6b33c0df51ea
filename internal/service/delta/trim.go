package delta

import (
	"context"
	"fmt"
	"strings"
)

const maxDeletes = 1000

// trim deletes some of what lies before the newest checkpoint that is older than the retention.
func (s *pass) trim(ctx context.Context) error {
	if err := s.hold(ctx); err != nil {
		return err
	}
	stop := 0
	for stop+1 < len(s.Stops) && s.due(s.Stops[stop+1].At.Add(keepFor(s.table))) {
		stop++
	}
	floor := s.Stops[stop].Version
	done, err := s.deleteBefore(ctx, floor)
	if err == nil {
		err = s.checkpoint.Pass(Trimmed)
	}
	if err != nil || !done {
		return err
	}
	s.Floor, s.Stops = floor, s.Stops[stop+1:]
	return s.save(ctx)
}

// deleteBefore goes by a listing, and so also finds what a stalled replica has put back.
func (s *pass) deleteBefore(ctx context.Context, floor int64) (done bool, err error) {
	folder := s.folder()
	end := fmt.Sprintf("%s%020d", folder.Key, floor)
	var keys []string
	for object, err := range s.catalog.Objects.List(ctx, folder, "") {
		if err != nil {
			return false, err
		}
		if object.Key >= end {
			break
		}
		if !isLogName(strings.TrimPrefix(object.Key, folder.Key)) {
			continue
		}
		if keys = append(keys, object.Key); len(keys) == maxDeletes {
			break
		}
	}
	if len(keys) == 0 {
		return true, nil
	}
	return len(keys) < maxDeletes, s.catalog.Objects.Delete(ctx, folder.Bucket, keys)
}

func isLogName(name string) bool {
	rest := strings.TrimLeft(name, "0123456789")
	return len(name)-len(rest) == 20 && (rest == ".json" || rest == ".checkpoint.parquet")
}

// mend undoes what an earlier pass may have put after another replica had moved on. It needs no hold.
func (s *pass) mend(ctx context.Context) error {
	if s.Checkpoint.Version > 0 {
		if err := s.writeHint(ctx, s.Checkpoint); err != nil {
			return err
		}
	}
	if s.Floor > 0 {
		if _, err := s.deleteBefore(ctx, s.Floor); err != nil {
			return err
		}
	}
	// The mending may have been late too.
	latest, err := s.open(ctx, s.table.ID)
	if err != nil {
		return err
	}
	if latest.Checkpoint.Version != s.Checkpoint.Version {
		return errTaken
	}
	s.suspect = false
	return nil
}
