package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/core/fault"
)

const (
	// MaxCommitBytes bounds a commit once the partitions in its paths have been spelled out.
	MaxCommitBytes = 32 << 20
	// MaxFileBytes and MaxFileRows are far above any real file, and low enough that no writer's commit can fill a table's counts.
	MaxFileBytes   = 1 << 46
	MaxFileRows    = 1 << 43
	maxSourceBytes = 512
	maxTokenBytes  = 128
)

// Normalize checks all that can be checked without the table's state, and returns the commit in canonical form with its
// digest. It rewrites the draft's lists in place. A job's result gets its ResultID. Any other commit without an id gets
// its digest if it only adds files, and else an id from fresh.
func (t *Table) Normalize(draft Draft, fresh func() string) (Commit, error) {
	id, change := draft.ID, draft.Change
	if draft.Fault != nil {
		return Commit{}, draft.Fault
	}
	if draft.Table != "" && ShortName(draft.Table) != t.Name {
		return Commit{}, fault.Invalidf("table is %.80q, but the request is for %q", draft.Table, t.Name)
	}
	if id != "" {
		if err := CheckID("id", id); err != nil {
			return Commit{}, err
		}
	}
	if slices.ContainsFunc(change.Add, func(f File) bool { return f.ETag != "" }) {
		return Commit{}, fault.Invalidf(`unknown field "etag"`)
	}
	if err := t.NormalizeChange(&change); err != nil {
		return Commit{}, err
	}
	commit := NewCommit(id, change)
	if len(commit.encoded) > MaxCommitBytes {
		return Commit{}, fault.Errorf(fault.TooLarge, "the commit has %d bytes with its partitions; the limit is %d", len(commit.encoded), MaxCommitBytes)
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

// NewCommit makes a commit, of any size, from a change that is in canonical form already.
func NewCommit(id string, change Change) Commit {
	encoded := change.appendJSON(make([]byte, 0, 160*max(1, len(change.Add))))
	return Commit{ID: id, Digest: Digest(encoded), Change: change, encoded: encoded}
}

// Observed is what intake has found out about a file.
type Observed struct {
	Stats jsontext.Value
	ETag  string
}

// SetObserved gives the files that the commit adds their ETags, and their true statistics as far as those fit in it. The
// digest stays that of the commit as it was sent.
func (c *Commit) SetObserved(files []Observed) {
	room := MaxCommitBytes - len(c.encoded)
	for i := range c.Add {
		room += len(c.Add[i].Stats)
		stats := FitStats(files[i].Stats)
		cost := len(`,"stats":`) + len(stats)
		if cost > room {
			stats, cost = nil, 0
		}
		c.Add[i].Stats = stats
		c.Add[i].ETag = files[i].ETag
		room -= cost
	}
	c.encoded = c.appendJSON(nil)
}

// FreshID mints an id for a commit that came without one.
func FreshID() string { return RandomHex(32) }

// NormalizeChange checks a change and rewrites it in canonical form.
func (t *Table) NormalizeChange(c *Change) error {
	others := len(c.Remove) + len(c.RemovePartitions) + len(c.Offsets)
	switch {
	case c.Job != nil && others > 0:
		return fault.Invalidf("a job's result may only have add: its inputs are removed for it")
	case c.Job == nil && c.Premise == nil && len(c.Add)+others == 0:
		return fault.Invalidf("the commit asks for no change: give add, remove, removePartitions or offsets")
	case max(len(c.Add), len(c.Remove), len(c.RemovePartitions), len(c.Offsets)) > MaxItems:
		return fault.Errorf(fault.TooLarge, "add, remove, removePartitions and offsets may each have %d items at most", MaxItems)
	}
	if c.Job != nil {
		if err := t.checkJobRef(c.Job); err != nil {
			return err
		}
	}
	if err := t.normalizeAdds(c); err != nil {
		return err
	}
	if err := t.normalizeRemovals(c); err != nil {
		return err
	}
	return checkOffsets(c.Offsets)
}

func (t *Table) checkJobRef(job *JobRef) error {
	tableID, ok := TableOfJob(job.ID)
	if !ok || tableID != t.ID {
		return NoJob(job.ID)
	}
	return CheckToken(job.Token)
}

// CheckToken refuses what cannot be a lease's token.
func CheckToken(token string) error {
	if token == "" {
		return fault.Invalidf("token is missing")
	}
	return CheckText("token", token, maxTokenBytes)
}

func (t *Table) normalizeAdds(c *Change) error {
	field := "add"
	if c.Job != nil {
		field = "outputs"
	}
	var size, rows int64
	for i := range c.Add {
		file := &c.Add[i]
		if err := t.normalizeFile(file, c.Job); err != nil {
			return fault.Invalidf("%s[%d].%v", field, i, err)
		}
		size += file.Size
		rows += file.Rows
		if size < 0 || rows < 0 {
			return fault.Invalidf("%s[%d]: the sum of size or of rows overflows", field, i)
		}
	}
	i := firstRepeat(c.Add, func(f File) string { return f.Path })
	if i >= 0 {
		return fault.Invalidf("%s[%d].path %q is given twice", field, i, c.Add[i].Path)
	}
	return nil
}

// normalizeFile's errors start with the name of the field at fault.
func (t *Table) normalizeFile(file *File, job *JobRef) (err error) {
	checkPath := t.CheckUserPath
	if job != nil {
		checkPath = t.Location.CheckPath
	}
	if err := checkPath(file.Path); err != nil {
		return fmt.Errorf("path %w", err)
	}
	if err := checkCounts(file, job != nil); err != nil {
		return err
	}
	if file.Partition == nil {
		if file.Partition, err = t.partitionOfPath(file.Path); err != nil {
			return fmt.Errorf("partition %w", err)
		}
	}
	if file.Partition, err = t.NormalizePartition(file.Partition); err != nil {
		return fmt.Errorf("partition %w", err)
	}
	file.key = file.Partition.Key()
	if job != nil && !strings.HasPrefix(file.Path, t.Folder(file.Partition)+outputMark+job.ID+"-") {
		return fmt.Errorf("path %q must start with the job's outputPrefix, and its partition must be the job's", file.Path)
	}
	if file.Stats, err = normalizeStats(file.Stats); err != nil {
		return err
	}
	return t.checkNullCounts(file.Stats)
}

func checkCounts(file *File, isOutput bool) error {
	maxRows := int64(MaxFileRows)
	if isOutput {
		maxRows *= MaxItems // it has the rows of all its inputs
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

// CheckUserPath is Location.CheckPath, but also refuses paths under a job's output prefix, so that clean-up may delete
// all that a failed attempt left there.
func (t *Table) CheckUserPath(path string) error {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(segment, outputMark) && strings.HasPrefix(segment, t.OutputMark()) {
			return fault.Invalidf("%.200q lies under an outputPrefix, which only that job's result may add", path)
		}
	}
	return t.Location.CheckPath(path)
}

func (t *Table) normalizeRemovals(c *Change) (err error) {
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

func checkOffsets(moves []OffsetMove) error {
	for i, move := range moves {
		if err := CheckText("source", move.Source, maxSourceBytes); err != nil {
			return fault.Invalidf("offsets[%d].%v", i, err)
		}
		switch {
		case move.Source == "":
			return fault.Invalidf("offsets[%d].source is missing", i)
		case move.From == missing:
			return fault.Invalidf("offsets[%d].from is missing", i)
		case move.To == missing:
			return fault.Invalidf("offsets[%d].to is missing", i)
		}
	}
	i := firstRepeat(moves, func(m OffsetMove) string { return m.Source })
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
