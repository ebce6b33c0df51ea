package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/packed"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/support/progress"
)

// This file writes new Parquet files, one partition in each, from text and from Parquet that has several.

const (
	// maxHeldBytes of rows are in memory.
	maxHeldBytes  = 64 << 20
	maxPartitions = 100_000
)

var errNoRows = errors.New("the input has no rows")

// markSplit marks the files whose rows, and not their folders, decide their partitions.
func (p *put) markSplit(files []*file) {
	t := withPartitions(p.table, p.exists, files)
	t.Schema, _ = unite(t, p.exists, p.source, files) // which transforms there are depends on it
	for _, f := range files {
		_, inPath := table.PartitionInPath(f.Path)
		inRows := func(column string) bool {
			_, inFolder := inPath[column]
			return !inFolder && f.found.Schema.Has(column)
		}
		f.needsSplit = f.format != "" || !p.adopting && (t.Transformed() || slices.ContainsFunc(t.PartitionColumns(), inRows))
	}
}

// split writes the rows that the table lacks, of the files that need it, to new ones in the temporary folder.
func (p *put) split(ctx context.Context, files []*file, h *history) (parts []*file, err error) {
	sources := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !f.needsSplit })
	if len(sources) == 0 {
		return nil, nil
	}
	t, err := p.plan(files)
	if err != nil {
		return nil, err
	}
	known := earlier{history: h, byKey: loadsByKey(h, p.id)}
	if p.ID == "" {
		known.byDigest = loadsByDigest(h)
	}
	layout := packed.Layout(t.Schema)
	bar := progress.Bytes(p.Messages, "converting", totalBytes(sources))
	defer bar.Close()
	for _, source := range sources {
		s := splitter{
			put: p, target: &t, layout: layout, earlier: known, source: source,
			rows: rows.NewSplitter(&t), partitions: map[*rows.Group]*partition{},
		}
		if err := s.run(ctx, bar); err != nil {
			return nil, err
		}
		parts = append(parts, s.written...)
	}
	return parts, nil
}

// plan returns the table as the files will leave it.
func (p *put) plan(files []*file) (table.Table, error) {
	t := withPartitions(p.table, p.exists, files)
	columns, faults := unite(t, p.exists, p.source, files)
	if err := refusal(faults); err != nil {
		return t, err
	}
	t.Schema = p.numbered(columns)
	return t, t.Check()
}

// earlier is what the table's history shows of inputs that were split.
type earlier struct {
	*history
	byKey    map[string][]*load
	byDigest map[inputDigest]*load
}

// partition is one that a source has rows in. held spans those that are not written yet.
type partition struct {
	folder string
	held   span
}

// splitter writes the files for one source.
type splitter struct {
	*put
	target  *table.Table
	layout  *packed.Field
	earlier earlier
	source  *file
	// key has the fingerprint of the rows that have been read.
	key        loadKey
	loaded     *coverage
	rows       *rows.Splitter
	partitions map[*rows.Group]*partition
	// counts has the number of rows by their presence in the table.
	counts  [present + 1]int64
	written []*file
	spans   []span
}

func (s *splitter) run(ctx context.Context, bar *progress.Bar) error {
	origin, err := s.source.origin()
	if err != nil {
		return err
	}
	s.key = loadKey{origin: keyOf("origin " + origin), name: keyOf("name " + s.source.foundAt)}
	if s.loaded, err = s.findLoaded(ctx); err != nil {
		return err
	}
	if err := s.eachRow(ctx, s.source, bar, s.add); err != nil {
		return err
	}
	if err := s.writeUntil(0); err != nil {
		return err
	}
	s.key.parts = len(s.written)
	for i, f := range s.written {
		f.Path = s.earlier.freePath(s.target.Folder(table.Partition(f.Partition))+partName(s.key, s.spans[i]), s.id)
	}
	s.moveOffset()
	s.report()
	return nil
}

// findLoaded compares the source with earlier loads.
func (s *splitter) findLoaded(ctx context.Context) (*coverage, error) {
	byDigest, err := s.digestLoads(ctx)
	if err != nil {
		return nil, err
	}
	own, others := slices.Concat(s.earlier.byKey[s.key.origin], byDigest), s.earlier.byKey[s.key.name]
	forgotten := s.earlier.offsets[s.key.origin]
	if s.table.Files == 0 || slices.ContainsFunc(own, func(l *load) bool { return l.content.short() == forgotten }) {
		forgotten = 0
	}
	switch {
	case s.ID != "":
		return newCoverage(others, 0, present), nil
	case len(own)+len(others) == 0 && forgotten == 0:
		return newCoverage(nil, 0, present), nil
	case s.source.foundAt == standardInput:
		own, others = nil, own
	}
	c := newComparison(slices.Concat(own, others), forgotten)
	err = s.eachRow(ctx, s.source, nil, func(row []byte) error {
		c.add(hashRow(s.layout, row))
		if len(s.table.Schema) < len(s.target.Schema) {
			c.addFormer(hashColumns(s.layout, row, len(s.table.Schema)))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	loads, err := c.continued(own, others, s.earlier.trimmed)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", s.source.name(), err)
	case c.forgottenRows > 0 && s.earlier.forgottenPresence() == present:
		s.forgotten = append(s.forgotten, s.source.name())
	case loads == nil && c.forgottenRows == 0 && c.content.rows > 0 && (forgotten != 0 || slices.ContainsFunc(own, (*load).hasRows)):
		s.note("%s has been replaced since it was put: all its rows count as new.", s.source.name())
	}
	return newCoverage(loads, c.forgottenRows, s.earlier.forgottenPresence()), nil
}

func (s *splitter) report() {
	switch {
	case s.counts[uncertain] > 0:
		s.uncertain = append(s.uncertain, s.source.name())
	case s.counts[present] > 0 && s.counts[absent] == 0:
		s.skip(s.source, max(1, s.loaded.files))
	case s.counts[present] > 0:
		s.note("The table already has %d of the %d rows of %s.", s.counts[present], s.key.content.rows, s.source.name())
	}
}

func (s *splitter) eachHash(ctx context.Context, source *file, visit func(rowHash uint64)) error {
	return s.eachRow(ctx, source, nil, func(row []byte) error {
		visit(hashRow(s.layout, row))
		return nil
	})
}

func (s *splitter) eachRow(ctx context.Context, source *file, bar *progress.Bar, visit func(row []byte) error) error {
	constants, err := s.folderValues()
	if err != nil {
		return fmt.Errorf("%s: %w", source.name(), err)
	}
	emit, err := rows.WithConstants(s.target.Schema, constants, visit)
	if err != nil {
		return fmt.Errorf("%s: %w", source.name(), err)
	}
	if source.format != "" {
		return s.readText(ctx, source, bar, func(r io.Reader, options rows.Options) error { return rows.Decode(r, s.target.Schema, options, emit) })
	}
	err = parquet.ReadRows(ctx, source.original, s.target.Schema, constants, emit)
	bar.Add(source.original.Size)
	if err != nil && parquet.BadInputs(err) == nil {
		return fmt.Errorf("%s: %w", source.name(), err)
	}
	return err
}

// folderValues gives the columns that the source's folders name.
func (s *splitter) folderValues() (table.Partition, error) {
	names, values := table.PartitionInPath(s.source.Path)
	for _, name := range names {
		column, isColumn := s.target.Schema.Column(name)
		switch {
		case !isColumn && !slices.Contains(s.target.PartitionNames(), name):
			return nil, lostFolder(name, s.target)
		case !isColumn:
			delete(values, name)
		case values[name] == nil || *values[name] == "":
			values[name] = nil
		default:
			canonical, ok := column.Type.Canonical(*values[name])
			if !ok {
				return nil, fmt.Errorf("the value of its folder %s=%s is not a %v", name, *values[name], column.Type)
			}
			if err := (spellings{}).add(name, *values[name], canonical); err != nil {
				return nil, err
			}
			values[name] = &canonical
		}
	}
	return values, nil
}

func (s *splitter) add(row []byte) error {
	number := s.key.content.rows
	s.key.content.add(hashRow(s.layout, row))
	group, err := s.rows.GroupOf(row)
	if err != nil {
		return err
	}
	if len(s.rows.Groups()) > maxPartitions {
		return fmt.Errorf("its rows are in more than %d partitions: choose coarser ones, such as day(c) or bucket(N, c)", maxPartitions)
	}
	in := s.partitions[group]
	if in == nil {
		in = &partition{folder: s.target.Folder(group.Partition)}
		s.partitions[group] = in
	}
	known := s.loaded.of(in.folder, number)
	s.counts[known]++
	if known != absent {
		return s.write(group) // a file's span must not take in a row that it lacks
	}
	if group.Bytes == 0 {
		in.held.start = number
	}
	in.held.end = number + 1
	if err := s.rows.Add(row); err != nil {
		return err
	}
	if s.rows.Bytes < maxHeldBytes {
		return nil
	}
	return s.writeUntil(maxHeldBytes / 2)
}

// writeUntil writes the fullest partitions, until no more than so many bytes are held.
func (s *splitter) writeUntil(heldBytes int) error {
	groups := slices.Clone(s.rows.Groups())
	slices.SortStableFunc(groups, func(a, b *rows.Group) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for i := 0; s.rows.Bytes > heldBytes; i++ {
		if err := s.write(groups[i]); err != nil {
			return err
		}
	}
	return nil
}

// write makes a file of the rows that a group holds, if any. Its path is known only once all rows have been read.
func (s *splitter) write(group *rows.Group) error {
	if group.Bytes == 0 {
		return nil
	}
	taken := s.rows.Take(group)
	content, info, err := s.writeTemp(s.source.name(), func(w io.Writer) (parquet.Info, error) {
		return parquet.WriteRows(w, s.target.Schema, s.target.Compaction.Codec, taken.Data())
	})
	if err != nil {
		return fmt.Errorf("writing to the temporary folder: %w", err)
	}
	f := newFile("", content)
	f.Partition = api.Partition(group.Partition)
	f.wasSplit = true
	f.found = info
	f.describe(info)
	s.written = append(s.written, f)
	s.spans = append(s.spans, s.partitions[group].held)
	return nil
}
