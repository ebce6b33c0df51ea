package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

// recordRowFiles makes orphan files of the files of rows that orphaned transaction objects name. Such an object is written
// before its files, and is the only record of them. It returns the objects that may now go.
func (p *pass) recordRowFiles(ctx context.Context, orphans []string, before time.Time) (done []string, err error) {
	if p.t.Schema == nil {
		return orphans, nil
	}
	depth, err := p.Queue.Depth(ctx, p.t.ID)
	if err != nil {
		return nil, err
	}
	// A large request's files are written before its commit is queued, and that may still be waiting.
	mayBeQueued := depth.Entries > 0 && depth.Oldest > p.earliest.Sub(before)/2
	for _, key := range orphans {
		paths, err := p.rowFilesIn(ctx, key)
		if err != nil {
			return nil, err
		}
		if len(paths) > 0 {
			if mayBeQueued {
				continue
			}
			if err := p.DB.RecordRowFiles(ctx, p.t.ID, paths); err != nil {
				return nil, err
			}
		}
		done = append(done, key)
	}
	return done, nil
}

func (p *pass) rowFilesIn(ctx context.Context, key string) (paths []string, err error) {
	_, byWeir := objectkey.ReadMarkOf(p.t.ID, key)
	if !byWeir {
		return nil, nil
	}
	object, err := p.Bucket.Get(ctx, key, batch.MaxObjectBytes)
	if fault.Is(err, fault.Unavailable) {
		return nil, err
	}
	commits, _ := batch.Decode(object) // what cannot be read names nothing
	for _, commit := range commits {
		for _, file := range commit.Add {
			paths = append(paths, file.Path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !objectkey.IsRowFile(p.t.ID, path) }), nil
}
