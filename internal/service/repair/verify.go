package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/vector"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/support/progress"
)

const (
	maxShownFaults  = 100
	concurrentStats = 16
	maxTries        = 5
	// clockSlack allows for an object store whose clock is ahead of that of Postgres.
	clockSlack = 2 * time.Second
)

// Report is what Verify found in one version.
type Report struct {
	Version int64 `json:"version"`
	Files   int64 `json:"files"`
	// Faults describes the first faults found. FaultCount counts all of them.
	Faults     []string `json:"faults"`
	FaultCount int64    `json:"faultCount"`
}

// Options steer Verify.
type Options struct {
	// Footers also holds each live file's footer against its row and the schema.
	Footers  bool
	Terminal io.Writer
}

type verification struct {
	stores  Stores
	t       *table.Table
	options Options

	mu     sync.Mutex
	report Report
}

// Verify replays a table's checkpoint and log, checks their digests and the live objects, and compares the result with
// the file rows. It changes nothing, and the table may be in use. An error means that it could not tell.
func Verify(ctx context.Context, stores Stores, name string, options Options) (Report, error) {
	t, err := stores.DB.TableByName(ctx, name)
	if err != nil {
		return Report{}, err
	}
	for try := 1; ; try++ {
		v := &verification{stores: stores, t: t, options: options, report: Report{Version: t.Version}}
		err = v.run(ctx)
		if fault.Is(err, fault.Unavailable) || ctx.Err() != nil {
			return Report{}, cmp.Or(err, ctx.Err())
		}
		if err != nil {
			v.addFault("%v", err)
		}
		if v.report.FaultCount == 0 {
			return v.report, nil
		}
		// Clean-up may have deleted something while it was being checked. If so, check again.
		t, err = stores.DB.TableByName(ctx, name)
		if err != nil {
			return Report{}, err
		}
		if !overtaken(v.t, t) {
			return v.report, nil
		}
		if try == maxTries {
			return Report{}, fmt.Errorf("clean-up overtook all %d tries; raise the table's retention, or try when it is quieter. The last saw: %s", try, v.report.Faults[0])
		}
	}
}

// overtaken reports whether clean-up may have deleted something that the table had before.
func overtaken(before, now *table.Table) bool {
	return now.Checkpoints.Installed != before.Checkpoints.Installed || now.TrimmedVersion != before.TrimmedVersion || now.OldestVersion > before.Version
}

func (v *verification) addFault(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.report.FaultCount++
	if len(v.report.Faults) < maxShownFaults {
		v.report.Faults = append(v.report.Faults, fmt.Sprintf(format, args...))
	}
}

func (v *verification) run(ctx context.Context) error {
	// The files come first, because on a busy table their version is the first thing to expire.
	if err := v.checkFiles(ctx); err != nil {
		return err
	}
	if err := v.checkDeltaLog(ctx); err != nil {
		return err
	}
	// The replay has read only the entries after the checkpoint.
	bar := progress.Count(v.options.Terminal, "older log entries", v.t.Checkpoints.Through-v.t.TrimmedVersion)
	defer bar.Close()
	for _, err := range v.stores.History.Read(ctx, v.t.ID, v.t.TrimmedVersion, v.t.Checkpoints.Through) {
		if fault.Is(err, fault.VersionExpired) {
			return nil // clean-up is trimming them
		}
		if err != nil {
			return err
		}
		bar.Add(1)
	}
	return nil
}

func (v *verification) checkFiles(ctx context.Context) (err error) {
	bar := progress.Count(v.options.Terminal, "files", v.t.Files)
	defer bar.Close()
	var stats errgroup.Group
	stats.SetLimit(concurrentStats)
	defer func() { err = errors.Join(err, stats.Wait()) }()

	nextRow, stop := iter.Pull2(v.stores.DB.AllFiles(ctx, v.t.ID, v.t.Version, "", "", table.MaxItems))
	defer stop()
	row, rowErr, _ := nextRow()
	// reportExtraRows reports and skips the rows that sort before a file of the log, or all that are left if it is nil.
	reportExtraRows := func(before *datafile.Live) {
		for ; row != nil && (before == nil || row.Path < before.Path); row, rowErr, _ = nextRow() {
			v.addFault("%q has a row, but the log does not hold it", row.Path)
		}
	}
	var rows, size int64
	for file, err := range counted(replay(ctx, v.stores, v.t), bar) {
		if err != nil {
			return err
		}
		reportExtraRows(file)
		if rowErr != nil {
			return rowErr
		}
		var committedAt time.Time
		if row == nil || row.Path != file.Path {
			v.addFault("%q is in the log, but has no row", file.Path)
		} else {
			committedAt = row.AddedAt
			if row.Quarantine != "" {
				v.addFault("%q is quarantined, and may break readers: %q", row.Path, row.Quarantine)
			}
			if !sameFile(row, file) {
				v.addFault("the row of %q differs from the log", file.Path)
			}
			row, rowErr, _ = nextRow()
		}
		v.report.Files++
		rows += file.LiveRows()
		size += file.Size
		stats.Go(func() error { return errors.Join(v.checkObject(ctx, file, committedAt), v.checkVector(ctx, file)) })
	}
	reportExtraRows(nil)
	if v.report.Files != v.t.Files || rows != v.t.Rows || size != v.t.Bytes {
		v.addFault("the table counts %d files, %d rows and %d bytes, but the log gives %d, %d and %d", v.t.Files, v.t.Rows, v.t.Bytes, v.report.Files, rows, size)
	}
	return rowErr
}

func sameFile(a, b *datafile.Live) bool {
	return a.Equal(b.File) && a.AddedVersion == b.AddedVersion && a.ETag == b.ETag && a.Traits == b.Traits && a.Vector == b.Vector
}

func (v *verification) checkObject(ctx context.Context, file *datafile.Live, committedAt time.Time) error {
	object, err := v.stores.Objects.Stat(ctx, v.t.Location.Join(file.Path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		v.addFault("the object of %q is missing", file.Path)
	case err != nil:
		return err
	case object.Size != file.Size:
		v.addFault("the object of %q has %d bytes, not %d", file.Path, object.Size, file.Size)
	case file.ETag != "" && object.ETag != file.ETag:
		v.addFault("the object of %q has changed since its commit: its ETag is %q, not %q", file.Path, object.ETag, file.ETag)
	case file.ETag == "" && !committedAt.IsZero() && object.ModifiedAt.After(committedAt.Add(clockSlack)):
		v.addFault("the object of %q has changed since its commit: it was written at %s, and committed at %s",
			file.Path, object.ModifiedAt.UTC().Format(time.RFC3339), committedAt.Format(time.RFC3339))
	case v.options.Footers:
		return v.checkFooter(ctx, file)
	}
	return nil
}

func (v *verification) checkVector(ctx context.Context, file *datafile.Live) error {
	_, err := vector.Read(ctx, v.stores.Objects, v.t, file.Vector)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, vector.ErrDamaged) {
		v.addFault("the deletion vector of %q cannot be read: %v", file.Path, err)
		return nil
	}
	return err
}

func (v *verification) checkFooter(ctx context.Context, file *datafile.Live) error {
	_, err := filecheck.Inspect(ctx, v.stores.Objects, v.t, file.File)
	if err == nil {
		err = filecheck.CheckFolders(v.t, file.File)
	}
	if fault.Is(err, fault.InvalidFile) {
		v.addFault("%v", err)
		return nil
	}
	return err
}

// checkDeltaLog reads the state twice, since a publisher records each publish step before it writes it.
func (v *verification) checkDeltaLog(ctx context.Context) error {
	before, surplus, err := findSurplus(ctx, v.stores, v.t)
	if err != nil || surplus.Ahead == "" {
		return err
	}
	after, err := v.stores.DB.Publication(ctx, v.t.ID, table.DeltaCursor)
	if err == nil && after.Revision == before.Revision {
		v.addFault("the Delta log is ahead of the database, from %s on; stop the replicas and run weir rewind", surplus.Ahead)
	}
	return err
}
