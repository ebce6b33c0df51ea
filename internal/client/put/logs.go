package put

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
)

// This file deals with folders that have a log of their own. Only the log says which of their files hold the rows.

const (
	deltaFormat = "a Delta table"
	// logNamesChecked is how many names in a folder are held against a format's sign.
	logNamesChecked = 1000
)

// logSigns tell a format by a path, from the top of its table, that only it has.
var logSigns = []struct {
	format, subfolder string
	name              *regexp.Regexp
}{
	{deltaFormat, "_delta_log", regexp.MustCompile(``)},
	{"an Iceberg table", "metadata", regexp.MustCompile(`\.metadata\.json(\.gz)?$|^snap-.*\.avro$|-m\d+\.avro$`)},
	{"a Hudi table", ".hoodie", regexp.MustCompile(``)},
	{"a Paimon table", "snapshot", regexp.MustCompile(`^snapshot-\d+$`)},
	{"the output of a Spark stream, with its log in _spark_metadata", "_spark_metadata", regexp.MustCompile(``)},
}

// Some writers keep their log elsewhere, or in markers among the data.
var nameSigns = []struct {
	format string
	name   *regexp.Regexp
}{
	{"a DuckLake table", regexp.MustCompile(`^ducklake-[0-9a-f-]{36}(-delete)?\.parquet$`)},
	{"a folder with Databricks' commit markers", regexp.MustCompile(`^_committed_\d+$`)},
}

// dataFolder matches the names of the folders between a table's top and its files.
var dataFolder = regexp.MustCompile(`=|^data$|^bucket-\d+$|^_change_data$`)

// formatOf names the kind of log that a folder has, if any.
func formatOf(ctx context.Context, f folder) (string, error) {
	for _, sign := range logSigns {
		names, err := f.list(ctx, sign.subfolder, logNamesChecked)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(names, sign.name.MatchString) {
			return sign.format, nil
		}
	}
	return "", nil
}

// checkOutsideLogs refuses a folder that has a log, or that holds some of the data of one that has.
func checkOutsideLogs(ctx context.Context, f folder) error {
	for given := true; ; given = false {
		format, err := formatOf(ctx, f)
		if err != nil && !given {
			return nil //nolint:nilerr // the keys need not reach beyond the folder that was given
		}
		if err != nil {
			return err
		}
		if format != "" {
			return hasLog(f.String(), format)
		}
		parent, name := f.parent()
		if !dataFolder.MatchString(name) {
			return nil
		}
		f = parent
	}
}

// checkPath refuses a file that shows a log in the folder that was given, or below it.
func checkPath(top, below string) error {
	segments := strings.Split(below, "/")
	for i, name := range segments {
		for _, sign := range logSigns {
			if name == sign.subfolder && i+1 < len(segments) && sign.name.MatchString(segments[i+1]) {
				return hasLog(joinName(top, segments[:i]), sign.format)
			}
		}
	}
	for _, sign := range nameSigns {
		if sign.name.MatchString(path.Base(below)) {
			return hasLog(joinName(top, segments[:len(segments)-1]), sign.format)
		}
	}
	return nil
}

func joinName(top string, segments []string) string {
	return strings.Join(append([]string{strings.TrimSuffix(top, "/")}, segments...), "/")
}

func hasLog(folder, format string) error {
	advice := "export its rows to Parquet with an engine that reads it, and put those"
	if format == deltaFormat {
		advice = "put that folder, whole and by itself"
	}
	return fmt.Errorf("%s is %s, whose files may hold rows that were deleted or never committed: %s", folder, format, advice)
}

// findDelta lists the live files of a Delta table. Each gets a path that lies in the folders of its partition.
func (p *put) findDelta(ctx context.Context, from folder) (files []*file, err error) {
	names, err := from.list(ctx, path.Clean(delta.Folder), maxListed)
	if err != nil {
		return nil, err
	}
	p.source, err = delta.ReadSource(ctx, names, func(name string) ([]byte, error) { return readAll(ctx, from, delta.Folder+name) })
	if err != nil {
		return nil, fmt.Errorf("the Delta table %s cannot be put: %w", from, err)
	}
	for _, live := range p.source.Files {
		f, err := from.file(ctx, live.Path)
		if err != nil {
			return nil, fmt.Errorf("the Delta table %s lacks one of its live files: %w", from, err)
		}
		f.Path = p.pathInPartition(live)
		files = append(files, f)
	}
	return files, nil
}

// pathInPartition is the path under which a file of the Delta table is put.
func (p *put) pathInPartition(f datafile.File) string {
	_, inPath := datafile.PartitionInPath(f.Path)
	if inPath.Key() == f.Partition {
		return f.Path
	}
	layout := table.Table{Settings: table.Settings{PartitionBy: p.source.PartitionBy}}
	return layout.Folder(f.Partition.Values()) + path.Base(f.Path)
}

// checkSourceUnchanged refuses a Delta table that has replaced or deleted files since they were put.
func (p *put) checkSourceUnchanged(ctx context.Context) error {
	if p.source == nil || len(p.source.Removed) == 0 || p.table.Version == 0 {
		return nil
	}
	var gone []*file
	for _, removed := range p.source.Removed {
		// A checkpoint need not tell a removed file's partition, so its own path is tried too.
		gone = append(gone, newFile(removed.Path, parquet.Input{}), newFile(p.pathInPartition(removed), parquet.Input{}))
	}
	slices.SortFunc(gone, byPath)
	h, err := p.readHistory(ctx, gone)
	if err != nil {
		return err
	}
	copies := h.Copies(resume.LoadID{})
	for _, f := range gone {
		if slices.ContainsFunc(copies[f.Path], func(t *resume.Trace) bool { return t.Presence() != resume.Absent }) {
			return fmt.Errorf("the Delta table has removed %q since it was put, so putting it again could double rows: name a new table", f.Path)
		}
	}
	return nil
}
