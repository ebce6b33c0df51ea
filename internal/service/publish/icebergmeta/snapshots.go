package icebergmeta

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/netting"
)

// A commit that removes more files than this is cheaper to publish from those that are left.
const maxRemovedByName = txlog.MaxInlineFiles

// draft is a snapshot in the making.
type draft struct {
	snapshot
	added, removed totals
	// bringsBack is set if an undo has changed vectors, which may have given files rows back.
	bringsBack bool
}

// apply adds the snapshot for the first of the changes that are left.
func (p *pass) apply(ctx context.Context, left []*netting.Change) error {
	change, through := left[0], p.Through
	for _, later := range left[1:] {
		if !later.Compaction {
			through = min(through, later.First-1)
		}
	}
	base := &txlog.Base{}
	if change.Alone != nil {
		base = change.Alone.Base
	}
	next := draft{snapshot: p.begin(p.table, through, base.SnapshotID, change.LastAt)}
	next.SchemaID = max(p.newest().SchemaID, p.table.Schemas.IDAt(max(change.First, change.Last)))
	p.retire(&next.snapshot, func(m *iceberg.Manifest) bool { return m.Live() == 0 })
	if err := cmp.Or(p.mergeSmall(ctx, &next.snapshot, false), p.mergeSmall(ctx, &next.snapshot, true)); err != nil {
		return err
	}
	if err := p.applyFiles(ctx, &next, change); err != nil {
		return err
	}
	next.Exact = through >= change.Last && (!change.Compaction || p.newest().Exact || len(left) == 1)
	next.Sink, next.SinkVersion = base.Sink, change.Last
	next.summarize(next.operation(change.Compaction, base.Operation), next.added, next.removed, base.Summary)
	err := p.writeList(ctx, &next.snapshot)
	// Changes are not in the order of their versions, and the snapshot before lacks all that are left.
	oldest := slices.MinFunc(left, func(a, b *netting.Change) int { return cmp.Compare(a.First, b.First) })
	lacked := slices.MinFunc(left, func(a, b *netting.Change) int { return cmp.Compare(a.RowsFrom, b.RowsFrom) }).RowsFrom
	p.add(next.snapshot, lacked, oldest.FirstAt)
	return err
}

// applyFiles takes a large commit's files a part at a time.
func (p *pass) applyFiles(ctx context.Context, next *draft, change *netting.Change) error {
	span := versions{change.First, change.Last}
	for _, commit := range change.Large {
		for part, err := range p.History.Parts(ctx, p.table.ID, change.Last, commit) {
			if err != nil {
				return err
			}
			next.bringsBack = next.bringsBack || len(part.Deletions) > 0
			var added, changed []*datafile.File
			for i := range part.Added {
				added = append(added, &part.Added[i])
			}
			for i := range part.Deletions {
				changed = append(changed, &part.Deletions[i].File)
			}
			if err := p.replace(ctx, next, part.Removed, added, changed, span); err != nil {
				return err
			}
		}
	}
	return p.replace(ctx, next, change.Removed, change.Added(), change.Changed(), span)
}

func (p *pass) replace(ctx context.Context, next *draft, removed []string, added, changed []*datafile.File, span versions) error {
	if err := p.remove(ctx, next, removed); err != nil {
		return err
	}
	outdated := slices.Clip(removed)
	for _, file := range changed {
		outdated = append(outdated, file.Path)
	}
	if err := p.removeDeletes(ctx, next, outdated); err != nil {
		return err
	}
	if err := p.addDeletes(ctx, &next.snapshot, &next.added, slices.Concat(added, changed)); err != nil {
		return err
	}
	entries := make([]iceberg.Entry, len(added))
	for i, file := range added {
		entry, err := p.codec.Added(file, &next.Snapshot)
		if err != nil {
			return err
		}
		entries[i] = entry
		next.added.add(entry)
	}
	slices.SortFunc(entries, func(a, b iceberg.Entry) int { return strings.Compare(a.Path, b.Path) })
	return p.write(ctx, &next.snapshot, entries, span)
}

// operation is the client's, unless the files contradict it. Incremental readers go by it.
func (d *draft) operation(compaction bool, clients string) string {
	switch {
	case compaction, clients == iceberg.Replace && d.added.rows-d.added.deletedRows == d.removed.rows-d.removed.deletedRows:
		return iceberg.Replace
	case clients == iceberg.Overwrite, d.bringsBack:
		return iceberg.Overwrite
	case d.added.files == 0 && (d.removed.files+d.added.deleteFiles > 0 || clients == iceberg.Delete):
		return iceberg.Delete
	case d.removed.files+d.added.deleteFiles == 0:
		return iceberg.Append
	}
	return iceberg.Overwrite
}

// rebuild adds a snapshot that overwrites the table with the files of the version Through. It is the first to have anything of
// another version, which was committed at a time.
func (p *pass) rebuild(ctx context.Context, first int64, firstAt time.Time, hasParent bool) error {
	before := p.newest()
	next := p.begin(p.table, p.Through, 0, p.At)
	if !hasParent {
		next.Parent = 0
		p.breakChain()
	}
	p.retire(&next, func(*iceberg.Manifest) bool { return true })
	var added totals
	var entries []iceberg.Entry
	var withVectors []*datafile.File
	span := versions{first: p.Through}
	for live, err := range p.DB.AllFiles(ctx, p.table.ID, p.Through, "", "", maxEntries) {
		if err != nil {
			return err
		}
		entry, err := p.codec.Added(&live.File, &next.Snapshot)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
		added.add(entry)
		if live.Vector.Rows > 0 {
			live.Stats, withVectors = nil, append(withVectors, &live.File)
		}
		span = versions{min(span.first, live.AddedVersion), max(span.last, live.AddedVersion)}
		if len(entries) == maxEntries {
			if err := p.write(ctx, &next, entries, span); err != nil {
				return err
			}
			entries, span = nil, versions{first: p.Through}
		}
	}
	if err := cmp.Or(p.write(ctx, &next, entries, span), p.addDeletes(ctx, &next, &added, withVectors)); err != nil {
		return err
	}
	operation := iceberg.Overwrite
	if before.ID == 0 {
		operation = iceberg.Append
	}
	next.summarize(operation, added, totals{before.Files, before.Rows, before.Bytes, before.DeleteFiles, before.DeletedRows}, nil)
	err := p.writeList(ctx, &next)
	p.add(next, first, firstAt)
	return err
}
