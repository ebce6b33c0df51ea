package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/format/parquet/write"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/progress"
)

// This file writes new Parquet files, one partition in each, from text and from Parquet that has several.

const (
	// maxHeldBytes of rows are in memory, beside those of the file that is being written.
	maxHeldBytes  = 64 << 20
	maxPartitions = 100_000
)

var errNoRows = errors.New("the input has no rows")

// markSplit marks the files whose rows, and not their folders, decide their partitions.
func (p *put) markSplit(files []*file) {
	t := withPartitions(p.table, p.exists, files)
	t.Schema, _ = unite(t, p.exists, p.source, files) // which transforms there are depends on it
	for _, f := range files {
		_, inPath := datafile.PartitionInPath(f.Path)
		inRows := func(column string) bool {
			_, inFolder := inPath[column]
			return !inFolder && f.found.Schema.Has(column)
		}
		f.needsSplit = f.format != "" || !p.adopting && (!slices.Equal(t.PartitionNames(), t.PartitionBy) || t.Respecified() || slices.ContainsFunc(t.PartitionColumns(), inRows))
	}
}

// split writes the rows that the table lacks, of the files that need it, to new ones in the temporary folder.
func (p *put) split(ctx context.Context, files []*file, h *resume.History) (parts []*file, err error) {
	sources := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !f.needsSplit })
	if len(sources) == 0 {
		return nil, nil
	}
	t, err := p.plan(files)
	if err != nil {
		return nil, err
	}
	known := earlier{History: h, byKey: resume.LoadsByKey(h, p.id)}
	if p.ID == "" {
		known.byDigest = resume.LoadsByDigest(h)
	}
	layout := packed.Layout(t.Schema)
	bar := progress.Bytes(p.Messages, "converting", totalBytes(sources))
	defer bar.Close()
	for _, source := range sources {
		s := splitter{
			put: p, target: &t, layout: layout, earlier: known, source: source,
			rows: rows.NewSplitter(&t), partitions: map[*rows.Group]*partition{}, keys: newKeyPartitions(&t),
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
	*resume.History
	byKey    map[string][]*resume.Load
	byDigest map[resume.InputDigest]*resume.Load
}

// partition is one that a source has rows in. held spans those that are not written yet.
type partition struct {
	folder string
	held   resume.Span
}

// splitter writes the files for one source.
type splitter struct {
	*put
	target  *table.Table
	layout  *packed.Field
	earlier earlier
	source  *file
	// key has the fingerprint of the rows that have been read.
	key        resume.LoadKey
	loaded     *resume.Coverage
	rows       *rows.Splitter
	partitions map[*rows.Group]*partition
	keys       *keyPartitions
	// counts has the number of rows by their presence in the table.
	counts  [resume.Present + 1]int64
	written []*file
	spans   []resume.Span
	// writing is the last of those files, which is written while more rows are read.
	writing errgroup.Group
}

func (s *splitter) run(ctx context.Context, bar *progress.Bar) error {
	origin, err := s.source.origin()
	if err != nil {
		return err
	}
	s.key = resume.LoadKey{Origin: resume.KeyOf("origin " + origin), Name: s.source.nameKey()}
	if s.loaded, err = s.findLoaded(ctx); err != nil {
		return err
	}
	err = s.eachRow(ctx, s.source, bar, s.add)
	if err == nil {
		err = s.writeUntil(0)
	}
	if err := cmp.Or(s.writing.Wait(), err); err != nil {
		return err
	}
	s.key.Parts = len(s.written)
	for i, f := range s.written {
		f.Path = s.earlier.FreePath(s.target.Folder(datafile.Partition(f.Partition))+resume.PartName(s.key, s.spans[i]), s.id)
	}
	s.moveOffset()
	s.report()
	return nil
}

func (f *file) nameKey() string { return resume.KeyOf("name " + f.foundAt) }

// findLoaded compares the source with earlier loads.
func (s *splitter) findLoaded(ctx context.Context) (*resume.Coverage, error) {
	byDigest, err := s.digestLoads(ctx)
	if err != nil {
		return nil, err
	}
	own, others := slices.Concat(s.earlier.byKey[s.key.Origin], byDigest), s.earlier.byKey[s.key.Name]
	forgotten := s.earlier.Offsets[s.key.Origin]
	if s.table.Files == 0 || slices.ContainsFunc(own, func(l *resume.Load) bool { return l.Content.Short() == forgotten }) {
		forgotten = 0
	}
	switch {
	case s.ID != "":
		return resume.NewCoverage(others, 0, resume.Present), nil
	case len(own)+len(others) == 0 && forgotten == 0:
		return resume.NewCoverage(nil, 0, resume.Present), nil
	case s.source.foundAt == standardInput:
		own, others = nil, own
	}
	c := resume.NewComparison(slices.Concat(own, others), forgotten)
	err = s.eachRow(ctx, s.source, nil, func(row []byte) error {
		c.Add(resume.HashRow(s.layout, row))
		if len(s.table.Schema) < len(s.target.Schema) {
			c.AddFormer(resume.HashColumns(s.layout, row, len(s.table.Schema)))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	loads, err := c.Continued(own, others, s.earlier.Trimmed)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", s.source.name(), err)
	case c.ForgottenRows > 0 && s.earlier.ForgottenPresence() == resume.Present:
		s.forgotten = append(s.forgotten, s.source.name())
	case loads == nil && c.ForgottenRows == 0 && c.Content.Rows > 0 && (forgotten != 0 || slices.ContainsFunc(own, (*resume.Load).HasRows)):
		s.note("%s has been replaced since it was put: all its rows count as new.", s.source.name())
	}
	return resume.NewCoverage(loads, c.ForgottenRows, s.earlier.ForgottenPresence()), nil
}

func (s *splitter) report() {
	switch {
	case s.counts[resume.Uncertain] > 0:
		s.uncertain = append(s.uncertain, s.source.name())
	case s.counts[resume.Present] > 0 && s.counts[resume.Absent] == 0:
		s.skip(s.source, max(1, s.loaded.Files))
	case s.counts[resume.Present] > 0:
		s.note("The table already has %d of the %d rows of %s.", s.counts[resume.Present], s.key.Content.Rows, s.source.name())
	}
}

func (s *splitter) eachHash(ctx context.Context, source *file, visit func(rowHash uint64)) error {
	return s.eachRow(ctx, source, nil, func(row []byte) error {
		visit(resume.HashRow(s.layout, row))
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
	err = read.Rows(ctx, source.original, s.target.Schema, constants, emit)
	bar.Add(source.original.Size)
	if err != nil && parquet.BadInputs(err) == nil {
		return fmt.Errorf("%s: %w", source.name(), err)
	}
	return err
}

// folderValues gives the columns that the source's folders name.
func (s *splitter) folderValues() (datafile.Partition, error) {
	names, values := datafile.PartitionInPath(s.source.Path)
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
			canonical, ok := packed.Canonical(column.Type, *values[name])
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
	number := s.key.Content.Rows
	s.key.Content.Add(resume.HashRow(s.layout, row))
	group, err := s.rows.GroupOf(row)
	if err != nil {
		return err
	}
	if len(s.rows.Groups()) > maxPartitions {
		return fmt.Errorf("its rows are in more than %d partitions: choose coarser ones, such as day(c) or bucket(N, c)", maxPartitions)
	}
	if !s.keys.stays(row, group) {
		return fmt.Errorf("its row %d moves a key to another partition, and files have no order by which it would win: "+
			"keep only the last row of each key, or send the rows to POST rows", number+1)
	}
	in := s.partitions[group]
	if in == nil {
		in = &partition{folder: s.target.Folder(group.Partition)}
		s.partitions[group] = in
	}
	known := s.loaded.Of(in.folder, number)
	s.counts[known]++
	if known != resume.Absent {
		return s.write(group) // a file's span must not take in a row that it lacks
	}
	if group.Bytes == 0 {
		in.held.Start = number
	}
	in.held.End = number + 1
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

// write starts a file of the rows that a group holds, if any. Its path is known only once all rows have been read.
func (s *splitter) write(group *rows.Group) error {
	if group.Bytes == 0 {
		return nil
	}
	if err := s.writing.Wait(); err != nil {
		return err
	}
	taken := s.rows.Take(group)
	s.spans = append(s.spans, s.partitions[group].held)
	s.writing.Go(func() error { return s.writeFile(taken) })
	return nil
}

func (s *splitter) writeFile(group rows.Group) error {
	content, info, err := s.writeTemp(s.source.name(), func(w io.Writer) (parquet.Info, error) {
		return write.Rows(w, s.target.Schema, s.target.Compaction.Codec, group.Data())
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
	return nil
}
