package put

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/support/progress"
)

// This file writes new Parquet files, one partition in each, from text and from Parquet that has several.

const (
	// maxHeldBytes of rows are in memory. It decides where files end, and so a run can be resumed only with the same value.
	maxHeldBytes  = 64 << 20
	maxPartitions = 100_000
)

var errNoRows = errors.New("the input has no rows")

// needsSplit reports whether the file's rows, and not its folders, decide its partitions.
func (p *put) needsSplit(t *table.Table, f *file) bool {
	_, inPath := table.PartitionInPath(f.Path)
	inRows := func(column string) bool {
		_, inFolder := inPath[column]
		return !inFolder && f.found.Schema.Has(column)
	}
	return f.format != "" || !p.adopting && (t.Transformed() || slices.ContainsFunc(t.PartitionColumns(), inRows))
}

// split replaces the files that need it by new ones in the temporary folder.
func (p *put) split(ctx context.Context, files []*file) ([]*file, error) {
	t := withPartitions(p.table, p.exists, files)
	t.Schema, _ = unite(t, p.exists, p.source, files) // which transforms there are depends on it
	sources := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !p.needsSplit(&t, f) })
	if len(sources) == 0 {
		return files, nil
	}
	t, err := p.plan(files)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f *file) bool { return p.needsSplit(&t, f) })
	bar := progress.Bytes(p.Messages, "converting", totalBytes(sources))
	defer bar.Close()
	for _, source := range sources {
		s := splitter{put: p, target: &t, source: source, rows: rows.NewSplitter(&t)}
		if err := s.run(ctx, bar); err != nil {
			return nil, err
		}
		files = append(files, s.written...)
	}
	if len(files) == 0 {
		return nil, errNoRows
	}
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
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

// splitter writes the files for one source.
type splitter struct {
	*put
	target *table.Table
	source *file
	rows   *rows.Splitter
	// prefix is the same whenever a source of this name and content is put.
	prefix  string
	written []*file
}

func (s *splitter) run(ctx context.Context, bar *progress.Bar) error {
	if err := s.identify(ctx); err != nil {
		return err
	}
	constants, err := s.folderValues()
	if err != nil {
		return fmt.Errorf("%s: %w", s.source.name(), err)
	}
	emit, err := rows.WithConstants(s.target.Schema, constants, s.add)
	if err != nil {
		return fmt.Errorf("%s: %w", s.source.name(), err)
	}
	if s.source.format != "" {
		err = s.readText(ctx, s.source, bar, func(r io.Reader, options rows.Options) error { return rows.Decode(r, s.target.Schema, options, emit) })
	} else {
		err = parquet.ReadRows(ctx, s.source.original, s.target.Schema, constants, emit)
		bar.Add(s.source.original.Size)
		if err != nil && parquet.BadInputs(err) == nil {
			err = fmt.Errorf("%s: %w", s.source.name(), err)
		}
	}
	if err != nil {
		return err
	}
	return s.writeUntil(0)
}

func (s *splitter) identify(ctx context.Context) error {
	source, err := s.source.original.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	hash := sha256.New()
	hash.Write([]byte(s.source.Path + "\n"))
	_, err = io.Copy(hash, interruptible{ctx, io.NewSectionReader(source, 0, s.source.original.Size)})
	s.prefix = fmt.Sprintf("put-%x-", hash.Sum(nil)[:16])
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
	if err := s.rows.Add(row); err != nil {
		return err
	}
	if len(s.rows.Groups()) > maxPartitions {
		return fmt.Errorf("its rows are in more than %d partitions: choose coarser ones, such as day(c) or bucket(N, c)", maxPartitions)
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
		if err := s.write(s.rows.Take(groups[i])); err != nil {
			return fmt.Errorf("writing to the temporary folder: %w", err)
		}
	}
	return nil
}

func (s *splitter) write(group rows.Group) error {
	content, info, err := s.writeTemp(s.source.name(), func(w io.Writer) (parquet.Info, error) {
		return parquet.WriteRows(w, s.target.Schema, s.target.Compaction.Codec, group.Data())
	})
	if err != nil {
		return err
	}
	path := fmt.Sprintf("%s%s%d.parquet", s.target.Folder(group.Partition), s.prefix, len(s.written))
	f := newFile(path, content)
	f.Partition = api.Partition(group.Partition)
	f.wasSplit = true
	f.found = info
	f.describe(info)
	s.written = append(s.written, f)
	return nil
}
