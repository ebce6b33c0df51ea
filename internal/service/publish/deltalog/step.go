package deltalog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/netting"
	"github.com/weir/weir/internal/service/publish"
)

// A step ends with the log entry that reaches one of these bounds.
const (
	maxStepEntries  = 1000
	maxStepBytes    = 4 << 20
	maxStepSegments = 2
)

func (l *deltaLog) NextStep(ctx context.Context) (publish.Step, error) {
	t := l.pass.Table
	next := step{
		At: l.pass.Now(), Rules: currentRules, Codec: t.Compaction.Codec, Zoned: t.Delta.PartitionTimestamps == table.Zoned,
	}
	netted, last, err := l.readLog(ctx, cmp.Or(l.Pending, &next).Rules)
	if err != nil {
		return publish.Step{}, err
	}
	resumed := l.Pending != nil
	if !resumed {
		next.Through = max(l.Published.Through, last.Version)
		next.SchemaID = t.Schemas.IDAt(next.Through)
		next.Releases = l.pass.Released && next.Through == l.pass.Table.Version
		l.Pending = &next
	}
	write := func(ctx context.Context) error { return l.writeVersions(ctx, netted) }
	return publish.Step{WrittenThrough: last.WrittenThrough(), Resumed: resumed, Write: write}, nil
}

// readLog reads the range of the pending step, or as much as a new one may take. last is zero if that is nothing.
func (l *deltaLog) readLog(ctx context.Context, rules delta.Rules) (netted *netting.Log, last txlog.Entry, err error) {
	netted = &netting.Log{Options: rules.Netting(l.pass.Table)}
	through := min(l.pass.Table.Version, l.Published.Through+maxStepEntries)
	if l.Pending != nil {
		through = l.Pending.Through
	}
	start := time.Now()
	size := 0
	for version, err := range l.History.ReadFiles(ctx, l.pass.Table.ID, l.Published.Through, through) {
		if err != nil {
			return nil, last, err
		}
		// A large version has a step to itself, so all that it removes has been published before.
		if version.Large() && version.Version > l.Published.Through+1 {
			break
		}
		// A new shape is published first, and the files before it may not be readable with it.
		reshapes := slices.ContainsFunc(version.Commits, func(c txlog.Applied) bool { return c.Reshapes() })
		if reshapes && l.Pending == nil && version.Version > l.Published.Through+1 {
			break
		}
		last = version.Entry
		for i := range version.Commits {
			netted.Add(&version.Commits[i], &version.Entry)
		}
		size += version.Bytes
		if l.Pending == nil && (version.Large() || size >= maxStepBytes || netted.Segments() >= maxStepSegments) {
			break
		}
		if time.Since(start) > publish.RenewAfter {
			if err := l.pass.Renew(ctx); err != nil {
				return nil, last, err
			}
		}
	}
	return netted, last, nil
}

// writeVersions writes the pending step: a new schema first, so that no file comes before its columns.
func (l *deltaLog) writeVersions(ctx context.Context, netted *netting.Log) error {
	encoder := l.encoder(*l.Pending)
	encoder.Unbounded = func(path, column string) {
		l.Health.Unbounded(l.pass.Table, path, fmt.Sprintf("its stats lack a bound of the column %q, or give one of another type", column))
	}
	encoder.VectorsBefore = func(paths []string) (map[string]datafile.Vector, error) {
		return l.DB.Vectors(ctx, l.pass.Table.ID, l.Published.Through, paths)
	}
	var versions []func(io.Writer) error
	operation := l.schemaOperation(l.pass.Table, l.Pending.SchemaID, l.Pending.Rules)
	if operation != "" {
		var again iter.Seq2[*datafile.Live, error]
		if l.changesPartitions(l.pass.Table) {
			again = l.publishedFiles(ctx)
		}
		versions = append(versions, func(w io.Writer) error { return encoder.WriteSchema(w, operation, again) })
	}
	parts := func(commit *txlog.Applied) iter.Seq2[txlog.Part, error] { return l.partsWhileRenewing(ctx, commit) }
	actions := 0
	for _, change := range netted.Changes() {
		versions = append(versions, func(w io.Writer) error { return encoder.WriteChange(w, change, parts) })
		actions += change.Files()
	}
	if l.Pending.Releases {
		versions = append(versions, encoder.WriteRelease)
	}
	for i, write := range versions {
		version := l.Versions + int64(i)
		if _, err := l.pass.Put(ctx, delta.Folder+delta.VersionName(version), write); err != nil {
			return fmt.Errorf("writing Delta version %d: %w", version, err)
		}
		if err := l.pass.Reached(VersionWritten); err != nil {
			return err
		}
	}
	l.finish(l.pass.Table, int64(len(versions)), int64(actions))
	return nil
}

// partsWhileRenewing reads the parts of a commit of the pending step's one version, which may take longer than a lease lasts.
func (l *deltaLog) partsWhileRenewing(ctx context.Context, commit *txlog.Applied) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) {
		for part, err := range l.History.Parts(ctx, l.pass.Table.ID, l.Pending.Through, commit) {
			if !yield(part, cmp.Or(err, l.pass.Renew(ctx))) {
				return
			}
		}
	}
}
