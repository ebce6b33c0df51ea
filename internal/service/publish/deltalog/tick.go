package deltalog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/netting"
	"github.com/weir/weir/internal/service/publish"
)

// A tick ends with the log entry that reaches one of these bounds.
const (
	maxTickEntries = 1000
	maxTickBytes   = 4 << 20
	maxTickPasses  = 2
)

func (l *deltaLog) NextTick(ctx context.Context) (publish.Tick, error) {
	t := l.pass.Table
	next := tick{
		At: l.pass.Now(), SchemaID: t.Schemas.CurrentID,
		Rules: delta.SecondRules, Codec: t.Compaction.Codec, Zoned: t.Delta.PartitionTimestamps == table.Zoned,
	}
	changes, through, err := l.readLog(ctx, cmp.Or(l.Pending, &next).Rules)
	if err != nil {
		return publish.Tick{}, err
	}
	resumed := l.Pending != nil
	if !resumed {
		next.Through = through
		next.Releases = l.pass.Released && through == l.pass.Table.Version
		l.Pending = &next
	}
	write := func(ctx context.Context) error { return l.writeVersions(ctx, changes) }
	return publish.Tick{Through: through, Resumed: resumed, Write: write}, nil
}

// readLog reads the range of the pending tick, or as much as a new one may take.
func (l *deltaLog) readLog(ctx context.Context, rules delta.Rules) (changes *netting.Log, through int64, err error) {
	changes = &netting.Log{Options: rules.Netting()}
	through = min(l.pass.Table.Version, l.Shown.Through+maxTickEntries)
	if l.Pending != nil {
		through = l.Pending.Through
	}
	start := time.Now()
	size := 0
	for version, err := range l.History.Read(ctx, l.pass.Table.ID, l.Shown.Through, through) {
		if err != nil {
			return nil, 0, err
		}
		// A large version has a tick to itself, so all that it removes has been published before.
		if version.Large() && version.Version > l.Shown.Through+1 {
			return changes, version.Version - 1, nil
		}
		for i := range version.Commits {
			changes.Add(&version.Commits[i], &version.Entry)
		}
		size += version.Bytes
		if l.Pending == nil && (version.Large() || size >= maxTickBytes || changes.Passes() >= maxTickPasses) {
			return changes, version.Version, nil
		}
		if time.Since(start) > publish.RenewAfter {
			if err := l.pass.Hold(ctx); err != nil {
				return nil, 0, err
			}
		}
	}
	return changes, through, nil
}

// writeVersions writes the pending tick: a new schema first, so that no file comes before its columns.
func (l *deltaLog) writeVersions(ctx context.Context, changes *netting.Log) error {
	encoder := l.encoder(*l.Pending)
	encoder.Unbounded = func(path, column string) {
		l.Health.Unbounded(l.pass.Table, path, fmt.Sprintf("its stats lack a bound of the column %q, or give one of another type", column))
	}
	var versions []func(io.Writer) error
	if l.lacksSchema(l.Pending.SchemaID) {
		versions = append(versions, func(w io.Writer) error { return encoder.WriteSchema(w, l.Versions == 0) })
	}
	parts := func(commit *txlog.Applied) iter.Seq2[txlog.Part, error] { return l.partsWhileHolding(ctx, commit) }
	actions := 0
	for _, step := range changes.Steps() {
		versions = append(versions, func(w io.Writer) error { return encoder.WriteStep(w, step, parts) })
		actions += step.Files()
	}
	if l.Pending.Releases {
		versions = append(versions, encoder.WriteRelease)
	}
	for i, write := range versions {
		version := l.Versions + int64(i)
		if _, err := l.pass.Put(ctx, delta.Folder+delta.VersionName(version), write); err != nil {
			return fmt.Errorf("writing Delta version %d: %w", version, err)
		}
		if err := l.pass.Step(VersionWritten); err != nil {
			return err
		}
	}
	l.finish(l.pass.Table, int64(len(versions)), int64(actions))
	return nil
}

// partsWhileHolding reads the parts of a commit of the pending tick's one version, which may take longer than a hold lasts.
func (l *deltaLog) partsWhileHolding(ctx context.Context, commit *txlog.Applied) iter.Seq2[txlog.Part, error] {
	return func(yield func(txlog.Part, error) bool) {
		for part, err := range l.History.Parts(ctx, l.pass.Table.ID, l.Pending.Through, commit) {
			if !yield(part, cmp.Or(err, l.pass.Hold(ctx))) {
				return
			}
		}
	}
}
