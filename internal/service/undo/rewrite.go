package undo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/parquet"
	parquetread "github.com/weir/weir/internal/format/parquet/read"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// This file takes some commits' rows out of the files that they share with others.

// An undo stores the files that it has gathered once they have so many bytes of packed rows, or are so many.
const rewriteBytes, rewriteFiles = 16 << 20, 256

// rewriter writes shared files again, with only the rows of the commits that it keeps.
type rewriter struct {
	*Service
	table *table.Table
	keeps func(datafile.CommitRef) bool
	// dryRun has it name files without writing any.
	dryRun bool
	// done has each file that it has written, by the path of the one that it stands for.
	done map[string]datafile.File
}

func (s *Service) newRewriter(t *table.Table, dryRun bool, keeps func(datafile.CommitRef) bool) *rewriter {
	return &rewriter{Service: s, table: t, keeps: keeps, dryRun: dryRun, done: map[string]datafile.File{}}
}

// rewrite returns a new file for each shared one. It writes none twice, so most can be done before the head row is locked.
func (r *rewriter) rewrite(ctx context.Context, shared []datafile.File) ([]datafile.File, error) {
	if err := r.DB.CheckNotErased(ctx, r.table.ID, datafile.PathsOf(shared)); err != nil {
		return nil, err
	}
	if r.dryRun {
		named := make([]datafile.File, len(shared))
		for i, file := range shared {
			named[i] = datafile.File{Path: file.Path + ".rewritten", Rows: file.Lineage.Count(r.keeps)}
		}
		return named, nil
	}
	missing := slices.DeleteFunc(slices.Clone(shared), func(f datafile.File) bool { return r.done[f.Path].Path != "" })
	if err := r.write(ctx, missing); err != nil {
		return nil, err
	}
	rewritten := make([]datafile.File, len(shared))
	for i, file := range shared {
		rewritten[i] = r.done[file.Path]
	}
	return rewritten, nil
}

// checkSources keeps out the copies of files in which an erasure has found its rows since they were read.
func (r *rewriter) checkSources(ctx context.Context, tx Tx) error {
	return tx.CheckNotErased(ctx, slices.Collect(maps.Keys(r.done)))
}

func (r *rewriter) write(ctx context.Context, shared []datafile.File) error {
	var files []*transact.RowFile
	var originals []string
	size := 0
	for i, original := range shared {
		file, err := r.keptRows(ctx, original)
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Errorf(fault.VersionExpired, "%q has rows that must stay, but is gone: it may be beyond retention.removedFileSeconds", original.Path)
		}
		if err != nil {
			return fmt.Errorf("reading the rows that stay: %w", err)
		}
		files, originals = append(files, file), append(originals, original.Path)
		for _, part := range file.Parts {
			size += len(part)
		}
		if size < rewriteBytes && len(files) < rewriteFiles && i < len(shared)-1 {
			continue
		}
		stored, err := r.Files.Store(ctx, r.table, "", files)
		if err != nil {
			return err
		}
		for j, path := range originals {
			r.done[path] = stored[j]
		}
		files, originals, size = nil, nil, 0
	}
	return nil
}

func (r *rewriter) keptRows(ctx context.Context, file datafile.File) (*transact.RowFile, error) {
	open := func(ctx context.Context) (parquet.Source, error) {
		return r.Objects.Reader(ctx, r.table.Location.Join(file.Path)), nil
	}
	runs, err := parquetread.Runs(ctx, parquet.Input{Name: file.Path, Size: file.Size, Open: open}, r.table.Schema, file.Lineage, r.keeps)
	if errors.Is(err, parquetread.ErrOtherRows) {
		return nil, fault.Errorf(fault.CannotRevert, "%q does not have the rows that the log records for it", file.Path)
	}
	kept := &transact.RowFile{Partition: file.Partition.Values()}
	var lineage datafile.LineageBuilder
	for _, run := range runs {
		kept.Parts = append(kept.Parts, run.Rows)
		lineage.Add(run.Commit, run.Count)
	}
	kept.Lineage = lineage.Lineage
	return kept, err
}

// adding makes the parts of an undo add more files, and leave those in place that they would remove. Parts are in order of path.
// Those that are left in place get all their rows back: live has their rows of the table.
func adding(parts iter.Seq2[txlog.Part, error], files []datafile.File, live map[string]*datafile.Live) iter.Seq2[txlog.Part, error] {
	byPath := func(a, b datafile.File) int { return strings.Compare(a.Path, b.Path) }
	return func(yield func(txlog.Part, error) bool) {
		rest := slices.SortedFunc(slices.Values(files), byPath)
		for part, err := range parts {
			last := slices.Max(slices.Concat(part.Removed, datafile.PathsOf(part.Added), []string{""}))
			for _, deletion := range part.Deletions {
				last = max(last, deletion.File.Path)
			}
			for ; len(rest) > 0 && rest[0].Path <= last; rest = rest[1:] {
				at, isLive := slices.BinarySearch(part.Removed, rest[0].Path)
				if isLive {
					part.Removed = slices.Delete(part.Removed, at, at+1)
					part.Deletions = append(part.Deletions, undeleting(live[rest[0].Path])...)
				} else {
					part.Added = append(part.Added, rest[0])
				}
			}
			slices.SortFunc(part.Added, byPath)
			if (err != nil || part.Files() > 0) && !yield(part, err) {
				return
			}
		}
		for added := range slices.Chunk(rest, filesPerPart) {
			if !yield(txlog.Part{Added: added}, nil) {
				return
			}
		}
	}
}

func undeleting(file *datafile.Live) []datafile.Deletion {
	if file == nil || file.Vector.Rows == 0 {
		return nil
	}
	deletion := datafile.Deletion{File: file.File, AddedVersion: file.AddedVersion, Was: file.Vector}
	deletion.File.Vector = datafile.Vector{}
	return []datafile.Deletion{deletion}
}
