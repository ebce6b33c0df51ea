package deltalog

import (
	"context"
	"errors"
	"strings"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/storage/objects"
)

const maxDeletes = 1000

// trim deletes some of what lies before the newest checkpoint that is older than the retention.
func (l *deltaLog) trim(ctx context.Context) error {
	if err := l.pass.Renew(ctx); err != nil {
		return err
	}
	if err := l.repairHint(ctx); err != nil {
		return err
	}
	stop := 0
	for stop+1 < len(l.Stops) && l.pass.Due(l.Stops[stop+1].At.Add(keepFor(l.pass.Table)+l.pass.Lead())) {
		stop++
	}
	floor := l.Stops[stop].Version
	done, err := l.deleteBefore(ctx, floor)
	if err != nil {
		return err
	}
	if err := l.pass.Reached(Trimmed); err != nil {
		return err
	}
	if !done {
		return nil
	}
	l.Floor = floor
	l.hintCheckedNow(firstHintPause)
	l.Stops = l.Stops[stop+1:]
	return l.pass.Save(ctx)
}

// deleteBefore goes by a listing, and so also finds what a stalled replica has put back.
func (l *deltaLog) deleteBefore(ctx context.Context, floor int64) (done bool, err error) {
	folder := l.folder()
	var keys []string
	for object, err := range l.Objects.List(ctx, folder, "") {
		if err != nil {
			return false, err
		}
		name := strings.TrimPrefix(object.Key, folder.Key)
		if name >= delta.VersionPrefix(floor) || len(keys) == maxDeletes {
			break
		}
		if delta.IsLogName(name) {
			keys = append(keys, object.Key)
		}
	}
	err = l.Objects.Delete(ctx, folder.Bucket, keys)
	refused, isRefused := errors.AsType[objects.Refusals](err)
	if isRefused {
		// They mislead no reader, and the next trim lists them again.
		l.Health.SetAside(ctx, l.pass.Table.ID, refused[0].At.Key, refused)
		return len(keys) < maxDeletes || len(refused) == len(keys), nil
	}
	return len(keys) < maxDeletes, err
}
