package icebergmeta

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/format/iceberg"
)

const (
	// maxEntries bounds a manifest, and so the work of removing one file.
	maxEntries = 2000
	// Manifests of up to half of that are small. From maxSmall of them on, the smallest are merged.
	maxSmall = 12
	// maxCachedEntries keeps the cache to the manifests that will be merged soon.
	maxCachedEntries = 200
)

// versions bounds those that added some files.
type versions struct{ first, last int64 }

// retire takes manifests out of the next snapshot, and returns them.
func (p *pass) retire(next *snapshot, chosen func(*iceberg.Manifest) bool) (taken []iceberg.Manifest) {
	p.Manifests = slices.DeleteFunc(p.Manifests, func(m iceberg.Manifest) bool {
		if !chosen(&m) {
			return false
		}
		taken = append(taken, m)
		p.Retired = append(p.Retired, retired{Name: m.Name, Before: next.Sequence})
		return true
	})
	return taken
}

// remove rewrites the manifests that hold the paths.
func (p *pass) remove(ctx context.Context, next *draft, all []string) error {
	if len(all) == 0 {
		return nil
	}
	paths := make(map[string]bool, len(all))
	for _, path := range all {
		paths[path] = true
	}
	addedIn, err := p.DB.AddedVersions(ctx, p.table.ID, all)
	if err != nil {
		return err
	}
	var deleted []iceberg.Entry
	// A path that an undo has brought back has another version by now, so what is not found by that is sought everywhere.
	for _, byVersion := range []bool{true, false} {
		for _, m := range slices.Clone(p.Manifests) {
			if m.Live() == 0 || m.Deletes || !mayHold(&m, paths, addedIn, byVersion) {
				continue
			}
			taken, err := p.takeOut(ctx, &next.snapshot, m, paths)
			if err != nil {
				return err
			}
			deleted = append(deleted, taken...)
		}
	}
	if len(paths) > 0 {
		return errStartAfresh
	}
	return p.writeDeleted(ctx, next, deleted)
}

// writeDeleted records entries of one kind as removed.
func (p *pass) writeDeleted(ctx context.Context, next *draft, deleted []iceberg.Entry) (err error) {
	for i := range deleted {
		next.removed.add(deleted[i])
		if deleted[i], err = p.codec.Deleted(deleted[i]); err != nil {
			return err
		}
	}
	return p.write(ctx, &next.snapshot, deleted, versions{})
}

func mayHold(m *iceberg.Manifest, paths map[string]bool, addedIn map[string]int64, byVersion bool) bool {
	for path := range paths {
		inVersions := addedIn[path] >= m.FirstVersion && addedIn[path] <= m.LastVersion
		if path >= m.FirstPath && path <= m.LastPath && (inVersions || !byVersion) {
			return true
		}
	}
	return false
}

// takeOut removes from a manifest, and from paths, those that both have.
func (p *pass) takeOut(ctx context.Context, next *snapshot, m iceberg.Manifest, paths map[string]bool) (taken []iceberg.Entry, err error) {
	entries, err := p.entriesOf(ctx, &m)
	if err != nil {
		return nil, err
	}
	var kept []iceberg.Entry
	for _, entry := range entries {
		if paths[entry.Path] {
			delete(paths, entry.Path)
			taken = append(taken, entry)
		} else {
			kept = append(kept, entry.Existing())
		}
	}
	if taken == nil {
		return nil, nil
	}
	p.retire(next, func(other *iceberg.Manifest) bool { return other.Name == m.Name })
	return taken, p.write(ctx, next, kept, versions{m.FirstVersion, m.LastVersion})
}

// mergeSmall merges the smallest manifests of a kind, so that an entry is rewritten only a few times.
func (p *pass) mergeSmall(ctx context.Context, next *snapshot, deletes bool) error {
	small := slices.DeleteFunc(slices.Clone(p.Manifests), func(m iceberg.Manifest) bool { return m.Deletes != deletes || m.Live() == 0 || m.Live() > maxEntries/2 })
	if len(small) < maxSmall {
		return nil
	}
	slices.SortStableFunc(small, func(a, b iceberg.Manifest) int { return cmp.Compare(a.Live(), b.Live()) })
	chosen, total := map[string]bool{}, 0
	for i, m := range small {
		if total+m.Live() > maxEntries || i >= maxSmall/2 && m.Live() > total/2 {
			break
		}
		chosen[m.Name] = true
		total += m.Live()
	}
	var merged []iceberg.Entry
	span := versions{first: p.Through}
	for _, m := range p.retire(next, func(m *iceberg.Manifest) bool { return chosen[m.Name] }) {
		entries, err := p.entriesOf(ctx, &m)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			merged = append(merged, entry.Existing())
		}
		span = versions{min(span.first, m.FirstVersion), max(span.last, m.LastVersion)}
	}
	return p.write(ctx, next, merged, span)
}

func (p *pass) entriesOf(ctx context.Context, m *iceberg.Manifest) ([]iceberg.Entry, error) {
	entries, cached := p.entries.Get(m.Name)
	if cached {
		return entries, nil
	}
	// This very step may be writing it.
	if err := p.puts.Wait(); err != nil {
		return nil, err
	}
	data, err := p.get(ctx, m.Name)
	if err != nil {
		return nil, err
	}
	return p.codec.ReadManifest(m, data)
}

// write adds manifests with entries of one kind to the next snapshot.
func (p *pass) write(ctx context.Context, next *snapshot, all []iceberg.Entry, span versions) error {
	// A manifest has one spec.
	slices.SortStableFunc(all, func(a, b iceberg.Entry) int { return a.SpecID - b.SpecID })
	for len(all) > 0 {
		end, _ := slices.BinarySearchFunc(all, all[0].SpecID+1, func(e iceberg.Entry, id int) int { return e.SpecID - id })
		entries := slices.Clip(all[:min(end, maxEntries)])
		all = all[len(entries):]
		data, m, err := p.codec.WriteManifest(entries, &next.Snapshot)
		if err != nil {
			return err
		}
		m.Name = p.put(ctx, "-m.avro", data)
		m.FirstVersion = span.first
		m.LastVersion = span.last
		p.Manifests = append(p.Manifests, m)
		if m.Live() > 0 && len(entries) <= maxCachedEntries {
			p.entries.Add(m.Name, entries)
		}
	}
	return nil
}

func (p *pass) writeList(ctx context.Context, next *snapshot) error {
	data, err := p.codec.WriteList(&next.Snapshot, p.Manifests)
	if err == nil {
		next.List = p.put(ctx, "-snap.avro", data)
	}
	return err
}
