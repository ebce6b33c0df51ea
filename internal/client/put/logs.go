package put

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file deals with folders that have a log of their own. Only the log says which of their files hold the rows.

const (
	deltaFormat   = "a Delta table"
	icebergFormat = "an Iceberg table"
	// logNamesChecked is how many names in a folder are held against a format's sign.
	logNamesChecked = 1000
)

// logSigns tell a format by a path, from the top of its table, that only it has.
var logSigns = []struct {
	format, subfolder string
	name              *regexp.Regexp
}{
	{deltaFormat, "_delta_log", regexp.MustCompile(``)},
	{icebergFormat, "metadata", regexp.MustCompile(`\.metadata\.json(\.gz)?$|^snap-.*\.avro$|-m\d+\.avro$`)},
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
	switch format {
	case deltaFormat:
		advice = "put that folder, whole and by itself"
	case icebergFormat:
		advice = "register it in Weir's catalog, or " + advice
	}
	return fmt.Errorf("%s is %s, whose files may hold rows that were deleted or never committed: %s", folder, format, advice)
}
