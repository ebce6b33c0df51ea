// Package normalize checks what can be checked of a commit without the table's files, and gives it its canonical form.
package normalize

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	// MaxFileBytes and MaxFileRows are far above any real file, and low enough that no writer's commit can fill a table's counts.
	MaxFileBytes   = 1 << 46
	MaxFileRows    = 1 << 43
	maxSourceBytes = 512
)

// Request normalizes the commits of one request, which tend to name the same few partitions.
type Request struct {
	table *table.Table
	// canonical has the partitions that have been seen, by their keys as given.
	canonical map[datafile.PartitionKey]datafile.PartitionKey
}

// For starts a request to a table.
func For(t *table.Table) Request {
	return Request{table: t, canonical: map[datafile.PartitionKey]datafile.PartitionKey{}}
}

// Commit checks all that can be checked without the table's state, and returns the commit in canonical form with its
// digest. It rewrites the draft's lists in place. A job's result gets its ResultID. Any other commit without an id gets
// its digest if it only adds files, and else an id from fresh.
func (r Request) Commit(draft txlog.Draft, fresh func() string) (txlog.Commit, error) {
	t, id, change := r.table, draft.ID, draft.Change
	if draft.Fault != nil {
		return txlog.Commit{}, draft.Fault
	}
	if draft.Table != "" && ident.ShortName(draft.Table) != t.Name {
		return txlog.Commit{}, fault.Invalidf("table is %.80q, but the request is for %q", draft.Table, t.Name)
	}
	if id != "" {
		if err := ident.CheckID("id", id); err != nil {
			return txlog.Commit{}, err
		}
	}
	if slices.ContainsFunc(change.Add, func(f datafile.File) bool { return f.ETag != "" }) {
		return txlog.Commit{}, fault.Invalidf(`unknown field "etag"`)
	}
	if slices.ContainsFunc(change.Add, func(f datafile.File) bool { return f.Traits != 0 }) {
		return txlog.Commit{}, fault.Invalidf(`unknown field "traits"`)
	}
	if err := r.Change(&change); err != nil {
		return txlog.Commit{}, err
	}
	commit := txlog.NewCommit(id, change)
	if commit.ChangeBytes() > txlog.MaxCommitBytes {
		return txlog.Commit{}, fault.Errorf(fault.TooLarge, "the commit has %d bytes with its partitions; the limit is %d", commit.ChangeBytes(), txlog.MaxCommitBytes)
	}
	commit.Follows = draft.Follows
	commit.Sign(draft.Author)
	switch {
	case change.Job != nil:
		commit.ID = change.Job.ResultID()
	case id == "" && len(change.Remove)+len(change.RemovePartitions)+len(change.Offsets) == 0:
		commit.ID = commit.Digest
	case id == "":
		commit.ID = fresh()
	}
	return commit, nil
}

// Change checks a change and rewrites it in canonical form.
func (r Request) Change(c *txlog.Change) error {
	others := len(c.Remove) + len(c.RemovePartitions) + len(c.Offsets)
	switch {
	case c.Write != nil:
		return fault.Invalidf(`unknown field "write"`)
	case c.Resolution != nil || c.Stage != nil:
		return fault.Invalidf(`unknown field "resolution" or "stage"`)
	case c.Job != nil && others > 0:
		return fault.Invalidf("a job's result may only have add: its inputs are removed for it")
	case c.Job == nil && c.Base == nil && len(c.Add)+others == 0:
		return fault.Invalidf("the commit asks for no change: give add, remove, removePartitions or offsets")
	case max(len(c.Add), len(c.Remove), len(c.RemovePartitions), len(c.Offsets)) > table.MaxItems:
		return fault.Errorf(fault.TooLarge, "add, remove, removePartitions and offsets may each have %d items at most", table.MaxItems)
	}
	if c.Job != nil {
		if err := checkJobRef(r.table, c.Job); err != nil {
			return err
		}
	}
	if err := r.adds(c); err != nil {
		return err
	}
	if err := normalizeRemovals(r.table, c); err != nil {
		return err
	}
	return checkOffsets(c.Offsets)
}

func checkJobRef(t *table.Table, job *compaction.JobRef) error {
	tableID, ok := compaction.TableOfJob(job.ID)
	if !ok || tableID != t.ID {
		return compaction.NoJob(job.ID)
	}
	return compaction.CheckToken(job.Token)
}

func (r Request) adds(c *txlog.Change) error {
	field := "add"
	if c.Job != nil {
		field = "outputs"
	}
	var size, rows int64
	for i := range c.Add {
		file := &c.Add[i]
		if err := r.file(file, c.Job); err != nil {
			return fault.Invalidf("%s[%d].%v", field, i, err)
		}
		size += file.Size
		rows += file.Rows
		if size < 0 || rows < 0 {
			return fault.Invalidf("%s[%d]: the sum of size or of rows overflows", field, i)
		}
	}
	i := firstRepeat(c.Add, func(f datafile.File) string { return f.Path })
	if i >= 0 {
		return fault.Invalidf("%s[%d].path %q is given twice", field, i, c.Add[i].Path)
	}
	return nil
}

// file's errors start with the name of the field at fault.
func (r Request) file(file *datafile.File, job *compaction.JobRef) (err error) {
	t := r.table
	checkPath := t.CheckUserPath
	if job != nil {
		checkPath = t.Location.CheckPath
	}
	if err := checkPath(file.Path); err != nil {
		return fmt.Errorf("path %w", err)
	}
	if file.Lineage != nil || file.Vector != (datafile.Vector{}) {
		return errors.New("lineage and vector are not fields that a commit can give")
	}
	if err := checkCounts(file, job != nil); err != nil {
		return err
	}
	if file.Partition, err = r.partitionOf(file); err != nil {
		return fmt.Errorf("partition %w", err)
	}
	// Where there are several specs, only the judge knows whether the job may leave its partition.
	if job != nil && !t.Respecified() && !strings.HasPrefix(file.Path, t.Folder(file.Partition.Values())+table.JobOutputMark+job.ID+"-") {
		return fmt.Errorf("path %q must start with the job's outputPrefix, and its partition must be the job's", file.Path)
	}
	if file.Stats, err = datafile.NormalizeStats(file.Stats); err != nil {
		return err
	}
	return checkNullCounts(t, file.Stats)
}

// partitionOf takes the partition from the file's path unless the file names one.
func (r Request) partitionOf(file *datafile.File) (key datafile.PartitionKey, err error) {
	key, seen := r.canonical[file.Partition]
	if seen {
		return key, nil
	}
	var values datafile.Partition
	named := len(file.Partition) > len(datafile.Unpartitioned)
	if named {
		values = file.Partition.Values()
	} else if values, err = r.table.PartitionOfPath(file.Path); err != nil {
		return "", err
	}
	if values, err = r.table.NormalizePartition(values); err != nil {
		return "", err
	}
	key = values.Key()
	if named {
		r.canonical[file.Partition] = key
	}
	return key, nil
}

func checkCounts(file *datafile.File, isOutput bool) error {
	maxRows := int64(MaxFileRows)
	if isOutput {
		maxRows *= table.MaxItems // it has the rows of all its inputs
	}
	switch {
	case file.Size < 0:
		return fmt.Errorf("size of %q must be given, and be 0 or more", file.Path)
	case file.Rows < 0:
		return fmt.Errorf("rows of %q must be given, and be 0 or more", file.Path)
	case file.Size > MaxFileBytes:
		return fmt.Errorf("size of %q is %d; the limit is %d", file.Path, file.Size, int64(MaxFileBytes))
	case file.Rows > maxRows:
		return fmt.Errorf("rows of %q is %d; the limit is %d", file.Path, file.Rows, maxRows)
	}
	return nil
}

func normalizeRemovals(t *table.Table, c *txlog.Change) (err error) {
	for i, path := range c.Remove {
		if err := t.Location.CheckPath(path); err != nil {
			return fault.Invalidf("remove[%d] %v", i, err)
		}
	}
	i := firstRepeat(c.Remove, func(path string) string { return path })
	if i >= 0 {
		return fault.Invalidf("remove[%d] %q is given twice", i, c.Remove[i])
	}
	for i, partition := range c.RemovePartitions {
		if partition == nil {
			return fault.Invalidf("removePartitions[%d] must be an object", i)
		}
		if c.RemovePartitions[i], err = t.NormalizePartition(partition); err != nil {
			return fault.Invalidf("removePartitions[%d] %v", i, err)
		}
	}
	return nil
}

func checkOffsets(moves []txlog.OffsetMove) error {
	for i, move := range moves {
		if err := ident.CheckText("source", move.Source, maxSourceBytes); err != nil {
			return fault.Invalidf("offsets[%d].%v", i, err)
		}
		switch {
		case move.Source == "":
			return fault.Invalidf("offsets[%d].source is missing", i)
		case move.From == strictjson.Missing:
			return fault.Invalidf("offsets[%d].from is missing", i)
		case move.To == strictjson.Missing:
			return fault.Invalidf("offsets[%d].to is missing", i)
		}
	}
	i := firstRepeat(moves, func(m txlog.OffsetMove) string { return m.Source })
	if i >= 0 {
		return fault.Invalidf("offsets[%d].source %q is given twice", i, moves[i].Source)
	}
	return nil
}

// firstRepeat returns the index of the first item whose key an earlier one has, or -1.
func firstRepeat[T any](items []T, key func(T) string) int {
	if len(items) < 2 {
		return -1
	}
	seen := make(map[string]bool, len(items))
	for i, item := range items {
		if seen[key(item)] {
			return i
		}
		seen[key(item)] = true
	}
	return -1
}

// Rows is Request.Change for a commit of rows, whose change may be empty.
func Rows(t *table.Table, c *txlog.Commit) error {
	if t.Schema == nil || c.Job != nil || c.Write != nil || c.Removes() {
		return fault.Invalidf("rows can only be appended, and only to a table with a schema")
	}
	if c.Rows.Count < 0 || c.Rows.Bytes < 0 || c.Rows.Count == 0 && c.Rows.Bytes > 0 {
		return fault.Invalidf("rows has an impossible count")
	}
	if len(c.Add)+len(c.Offsets) == 0 {
		return nil
	}
	return For(t).Change(&c.Change)
}

// checkNullCounts refuses statistics that own up to nulls in a column that is not nullable.
func checkNullCounts(t *table.Table, stats jsontext.Value) error {
	if stats == nil || t.VerifyFiles || !slices.ContainsFunc(t.Schema, func(c schema.Field) bool { return c.Required }) {
		return nil
	}
	var given datafile.Stats
	_ = json.Unmarshal(stats, &given) // normalizeStats has read it
	for _, column := range t.Schema {
		nulls, _ := strconv.ParseInt(string(given.NullCount[column.Name]), 10, 64)
		if column.Required && nulls > 0 {
			return fmt.Errorf("stats counts %d nulls in %q, which is not nullable", nulls, column.Name)
		}
	}
	return nil
}
