package deltalog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/objectkey"
)

// A deleted table's log stays where it was. Once a new table has its name, readers of that path would take the old rows for the
// new table's. So the log gets one more version, which they refuse, and which undeleting takes away.

// Close makes readers refuse the Delta log at a location, if Weir has written it and has not released it. No publisher may work
// on it meanwhile.
func Close(ctx context.Context, store ReadingObjects, at objectkey.Location, now time.Time) error {
	folder := at.Join(delta.Folder)
	newest, start, err := readNewest(ctx, store, folder)
	if err != nil || !delta.IsManaged(start) || delta.IsClosing(start) {
		return err
	}
	closing, err := delta.ClosingVersion(now)
	if err != nil {
		return err
	}
	return store.Put(ctx, folder.Join(delta.VersionName(newest+1)), closing)
}

// FindClosing returns the key of the version that Close has written at a location, or none.
func FindClosing(ctx context.Context, store ReadingObjects, at objectkey.Location) (keys []string, err error) {
	folder := at.Join(delta.Folder)
	newest, start, err := readNewest(ctx, store, folder)
	if err != nil || !delta.IsClosing(start) {
		return nil, err
	}
	return []string{folder.Join(delta.VersionName(newest)).Key}, nil
}

// readNewest returns the number of a log's newest version and how that starts. Without a log, start is empty.
func readNewest(ctx context.Context, store ReadingObjects, folder objectkey.Location) (newest int64, start []byte, err error) {
	hint, err := store.Get(ctx, folder.Join(delta.HintName), maxHintBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, nil, err
	}
	var last checkpoint
	_ = json.Unmarshal(hint, &last) // without a hint, the listing is only longer
	newest = -1
	for object, err := range store.List(ctx, folder, folder.Key+delta.VersionPrefix(last.Version)) {
		if err != nil {
			return 0, nil, err
		}
		name := strings.TrimPrefix(object.Key, folder.Key)
		version, err := strconv.ParseInt(strings.TrimSuffix(name, ".json"), 10, 64)
		if err == nil && delta.IsLogName(name) {
			newest = version
		}
	}
	if newest < 0 {
		return 0, nil, nil
	}
	start, err = readStart(ctx, store, folder.Join(delta.VersionName(newest)))
	return newest, start, err
}

// readStart reads enough of a version to hold its commitInfo.
func readStart(ctx context.Context, store ReadingObjects, version objectkey.Location) ([]byte, error) {
	start := make([]byte, delta.CommitInfoBytes)
	n, err := store.Reader(ctx, version).ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return start[:n], nil
}
