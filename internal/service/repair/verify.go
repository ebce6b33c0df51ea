package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/progress"
)

const (
	shownFaults   = 100
	statsAtOnce   = 16
	triesWhenBusy = 5
)

// Report is what Verify found in one version.
type Report struct {
	Version int64 `json:"version"`
	Files   int64 `json:"files"`
	// Faults shows the first of FaultCount.
	Faults     []string `json:"faults"`
	FaultCount int64    `json:"faultCount"`
}

type verification struct {
	stores   Stores
	t        *table.Table
	terminal io.Writer

	mu     sync.Mutex
	report Report
}

// Verify replays a table's snapshot and log, checks their digests and the live objects, and compares the result with
// the file rows. It changes nothing, and the table may be in use. An error means that it could not tell.
func Verify(ctx context.Context, stores Stores, name string, terminal io.Writer) (Report, error) {
	t, err := stores.DB.TableByName(ctx, name)
	for try := 1; err == nil; try++ {
		v := &verification{stores: stores, t: t, terminal: terminal, report: Report{Version: t.Version}}
		if err := v.run(ctx); fault.Is(err, fault.Unavailable) || ctx.Err() != nil {
			return Report{}, err
		} else if err != nil {
			v.addFault("%v", err)
		}
		if v.report.FaultCount == 0 {
			return v.report, nil
		}
		// What is missing may only have been cleaned up meanwhile.
		t, err = stores.DB.TableByName(ctx, name)
		if err == nil && !overtaken(v.t, t) {
			return v.report, nil
		}
		if err == nil && try == triesWhenBusy {
			err = fmt.Errorf("clean-up overtook all %d tries; raise the table's retention, or try when it is quieter. The last saw: %s", try, v.report.Faults[0])
		}
	}
	return Report{}, err
}

func overtaken(before, now *table.Table) bool {
	return now.Snapshots.Installed != before.Snapshots.Installed || now.TrimmedVersion != before.TrimmedVersion || now.OldestVersion > before.Version
}

func (v *verification) addFault(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.report.FaultCount++
	if len(v.report.Faults) < shownFaults {
		v.report.Faults = append(v.report.Faults, fmt.Sprintf(format, args...))
	}
}

func (v *verification) run(ctx context.Context) error {
	// The files come first, because on a busy table their version is the first thing to expire.
	if err := v.checkFiles(ctx); err != nil {
		return err
	}
	// The replay has read only the entries after the snapshot.
	bar := progress.Count(v.terminal, "older log entries", v.t.Snapshots.Through-v.t.TrimmedVersion)
	defer bar.Close()
	for _, err := range v.stores.History.Read(ctx, v.t.ID, v.t.TrimmedVersion, v.t.Snapshots.Through) {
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
	bar := progress.Count(v.terminal, "files", v.t.Files)
	defer bar.Close()
	var stats errgroup.Group
	stats.SetLimit(statsAtOnce)
	defer func() { err = errors.Join(err, stats.Wait()) }()

	nextRow, stop := iter.Pull2(v.stores.DB.AllFiles(ctx, v.t.ID, v.t.Version, "", "", table.MaxItems))
	defer stop()
	row, rowErr, _ := nextRow()
	strays := func(before *table.Live) {
		for ; row != nil && (before == nil || row.Path < before.Path); row, rowErr, _ = nextRow() {
			v.addFault("%q has a row, but the log does not hold it", row.Path)
		}
	}
	var rows, size int64
	for file, err := range counted(replay(ctx, v.stores, v.t), bar) {
		if err != nil {
			return err
		}
		strays(file)
		if rowErr != nil {
			return rowErr
		}
		if row == nil || row.Path != file.Path {
			v.addFault("%q is in the log, but has no row", file.Path)
		} else {
			if !same(row, file) {
				v.addFault("the row of %q differs from the log", file.Path)
			}
			row, rowErr, _ = nextRow()
		}
		v.report.Files++
		rows += file.Rows
		size += file.Size
		stats.Go(func() error { return v.checkObject(ctx, file) })
	}
	strays(nil)
	if v.report.Files != v.t.Files || rows != v.t.Rows || size != v.t.Bytes {
		v.addFault("the table counts %d files, %d rows and %d bytes, but the log gives %d, %d and %d", v.t.Files, v.t.Rows, v.t.Bytes, v.report.Files, rows, size)
	}
	return rowErr
}

func same(a, b *table.Live) bool {
	return a.Input == b.Input && a.Partition == b.Partition && a.AddedVersion == b.AddedVersion && bytes.Equal(a.Stats, b.Stats)
}

func (v *verification) checkObject(ctx context.Context, file *table.Live) error {
	object, err := v.stores.Objects.Stat(ctx, v.t.Location.Join(file.Path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		v.addFault("the object of %q is missing", file.Path)
	case err != nil:
		return err
	case object.Size != file.Size:
		v.addFault("the object of %q has %d bytes, not %d", file.Path, object.Size, file.Size)
	}
	return nil
}
