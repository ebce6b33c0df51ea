// Package history reads a table's log together with its transaction objects.
package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	entriesPerQuery = 256
	// readAhead is how many objects are fetched at once while they are small.
	readAhead   = 8
	smallObject = 256 << 10
	// bytesPerOverflowFile is a guess at the size of a file that is named in a part.
	bytesPerOverflowFile = 64
)

// ErrDamaged marks a transaction object that is missing, or is not the one that the log recorded.
var ErrDamaged = errors.New("the log is damaged")

// DB is what the reader asks of Postgres.
type DB interface {
	Log(ctx context.Context, tableID string, after, through int64, limit int) ([]txlog.Entry, error)
	LogPart(ctx context.Context, tableID string, version int64, position, number int) (txlog.Part, error)
}

// Bucket is what the reader asks of the server's bucket.
type Bucket interface {
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	GetRange(ctx context.Context, key string, part txlog.ByteRange) ([]byte, error)
}

// Reader reads the logs of all tables.
type Reader struct {
	DB     DB
	Bucket Bucket
	// Salvage, if set, stands in for a version whose error is ErrDamaged. It returns what the version did outside its parts.
	Salvage func(ctx context.Context, tableID string, entry txlog.Entry, damage error) (txlog.Part, error)
	// filesOnly is set for ReadFiles.
	filesOnly bool
}

// Version is a log entry with the commits that it applied.
type Version struct {
	txlog.Entry
	Commits []txlog.Applied
	// Bytes is about how large the version is as JSON.
	Bytes int
}

// Large reports whether any commit of the version has parts.
func (v *Version) Large() bool {
	return slices.ContainsFunc(v.Commits, func(commit txlog.Applied) bool { return commit.Overflow.Parts > 0 })
}

// Parts yields the parts of one of a version's commits, reading one at a time.
func (r *Reader) Parts(ctx context.Context, tableID string, version int64, commit *txlog.Applied) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) {
		for number := range commit.Overflow.Parts {
			part, err := r.DB.LogPart(ctx, tableID, version, commit.Position, number)
			if !yield(part, err) || err != nil {
				return
			}
		}
	}
}

// ReadFiles is Read, but leaves out the commits of versions that only bring packed rows. That saves reading their objects.
func (r *Reader) ReadFiles(ctx context.Context, tableID string, after, through int64) iter.Seq2[Version, error] {
	sparing := *r
	sparing.filesOnly = true
	return sparing.Read(ctx, tableID, after, through)
}

// Read yields the versions after one and up to another, without gaps. A trimmed one is fault.VersionExpired.
func (r *Reader) Read(ctx context.Context, tableID string, after, through int64) iter.Seq2[Version, error] {
	return func(yield func(Version, error) bool) {
		var entries []txlog.Entry
		for width := 1; after < through; {
			var err error
			if len(entries) == 0 {
				entries, err = r.DB.Log(ctx, tableID, after, through, entriesPerQuery)
			}
			var versions []Version
			if err == nil {
				versions, err = r.readAll(ctx, tableID, entries[:min(width, len(entries))])
			}
			if err != nil {
				yield(Version{}, err)
				return
			}
			entries = entries[len(versions):]
			width = min(2*width, readAhead)
			for _, version := range versions {
				if !yield(version, nil) {
					return
				}
				after = version.Version
				if version.Bytes > smallObject {
					width = 1
				}
			}
		}
	}
}

func (r *Reader) readAll(ctx context.Context, tableID string, entries []txlog.Entry) ([]Version, error) {
	versions := make([]Version, len(entries))
	var reads errgroup.Group
	for i, entry := range entries {
		if r.filesOnly && entry.Outcomes.Rows.Only {
			versions[i].Entry = entry
			continue
		}
		reads.Go(func() (err error) {
			versions[i], err = r.readOrSalvage(ctx, tableID, entry)
			return err
		})
	}
	return versions, reads.Wait()
}

func (r *Reader) readOrSalvage(ctx context.Context, tableID string, entry txlog.Entry) (Version, error) {
	version, err := r.readOne(ctx, tableID, entry)
	if r.Salvage == nil || !errors.Is(err, ErrDamaged) {
		return version, err
	}
	change, err := r.Salvage(ctx, tableID, entry, err)
	version = Version{Entry: entry, Bytes: bytesPerOverflowFile * change.Files()}
	for _, effect := range entry.Outcomes.Effects {
		if effect.Overflow.Parts > 0 {
			version.Commits = append(version.Commits, txlog.Applied{Position: effect.Position, Overflow: effect.Overflow})
		}
	}
	version.Commits = append(version.Commits, txlog.Applied{Added: change.Added, Removed: change.Removed, Deletions: change.Deletions})
	return version, err
}

func (r *Reader) readOne(ctx context.Context, tableID string, entry txlog.Entry) (Version, error) {
	object, err := r.batchOf(ctx, entry)
	if errors.Is(err, fs.ErrNotExist) {
		// A trim may have come between the query and this read.
		if _, err := r.DB.Log(ctx, tableID, entry.Version-1, entry.Version, 1); err != nil {
			return Version{}, err
		}
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return Version{}, fmt.Errorf("reading the object of version %d: %w", entry.Version, err)
	}
	version := Version{Entry: entry, Bytes: len(object)}
	for _, effect := range entry.Outcomes.Effects {
		version.Bytes += bytesPerOverflowFile * int(effect.Overflow.Files())
		for _, path := range effect.Removed {
			version.Bytes += len(path)
		}
	}
	version.Commits, err = batch.Replay(&entry, object)
	if errors.Is(err, batch.ErrWrongObject) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return version, err
}

func (r *Reader) batchOf(ctx context.Context, entry txlog.Entry) ([]byte, error) {
	if entry.Outcomes.Shared != nil {
		return r.Bucket.GetRange(ctx, entry.Object, *entry.Outcomes.Shared)
	}
	return r.Bucket.Get(ctx, entry.Object, math.MaxInt32)
}
