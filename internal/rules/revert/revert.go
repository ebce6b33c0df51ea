// Package revert works out how to take chosen commits out of a table and keep all others. It is pure.
//
// It follows the log from the first chosen commit on. A file is tainted if such a commit added it, or if compaction made it
// of tainted ones. In the end each of those compactions is undone, and what is left of the tainted files is removed. A file that
// commits share is tainted if its lineage names a chosen one, and the others' rows in it are written again.
package revert

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// MaxPaths bounds the files that one revert may follow, and so its memory.
const MaxPaths = 500_000

// A chosen commit of rows takes a small part of the memory of a path, and so does a byte of a lineage.
const commitsPerPath, lineageBytesPerPath = 10, 300

// stillLive stands in place of the time at which a file was removed.
const stillLive = math.MaxInt

// merge is a compaction with a tainted input.
type merge struct{ inputs, outputs []string }

type taint struct {
	// mixed is set for a file that has others' rows too.
	mixed, live bool
	// shared is set if its lineage tells those apart.
	shared    *datafile.File
	partition datafile.PartitionKey
	// remover names the commit that took the file away, if it was no chosen one and no compaction.
	remover string
}

// Trace is what the log has shown so far. Times in it count commits.
type Trace struct {
	selector txlog.Selector
	// lossy is set if the table lets compactions change rows.
	lossy    bool
	now      int
	paths    int
	settings *table.Settings
	tainted  map[string]*taint
	merges   []merge
	// taken has the files that chosen commits have removed, and emptied the partitions that others have since, with the times.
	taken   map[string]int
	emptied map[datafile.PartitionKey]int
	// chosen counts the chosen commits, of which undo names one that was an undo itself.
	chosen int
	undo   string
	// packed has those whose rows a later commit has written.
	packed map[datafile.CommitRef]bool

	// Refusal is set, for good, once the revert cannot be exact.
	Refusal *fault.Error
}

// New starts a trace.
func New(selector txlog.Selector, settings *table.Settings) *Trace {
	return &Trace{
		selector: selector, settings: settings, lossy: settings.Compaction.AllowRowChange,
		tainted: map[string]*taint{}, taken: map[string]int{}, emptied: map[datafile.PartitionKey]int{}, packed: map[datafile.CommitRef]bool{},
	}
}

func (t *Trace) refuse(commit, why string) {
	if t.Refusal == nil {
		t.Refusal = fault.Errorf(fault.CannotRevert, "%s %s. Revert that commit with these, or restore an earlier version", commit, why)
	}
}

func nameOf(version int64, commit *txlog.Applied) string {
	return fmt.Sprintf("the commit %q of version %d", commit.ID, version)
}

// Begin takes the commits of the next version, before Follow gets each.
func (t *Trace) Begin(version int64, commits []txlog.Applied) {
	picked := map[string]bool{}
	for i := range commits {
		if commits[i].SharesFiles && t.selector.Picks(version, &commits[i]) {
			picked[commits[i].By] = true
		}
	}
	for i := range commits {
		if commits[i].SharesFiles && picked[commits[i].By] && !t.selector.Picks(version, &commits[i]) {
			t.refuse(nameOf(version, &commits[i]), "may have rows in the same files as a commit to revert")
		}
	}
}

// Follow takes the next commit. parts yields its files, those that it lists itself too.
func (t *Trace) Follow(version int64, commit *txlog.Applied, parts iter.Seq2[txlog.Part, error]) error {
	t.now++
	follow := t.followOther(version, commit)
	switch {
	case commit.Job != "":
		follow = t.followCompaction
	case t.selector.Picks(version, commit):
		follow = t.followChosen
		t.chosen++
		if commit.Packed {
			t.packed[datafile.CommitRef{Version: version, Position: commit.Position}] = true
		}
		if commit.Undo != nil {
			t.undo = nameOf(version, commit)
		}
		if t.undo != "" && t.chosen > 1 && t.Refusal == nil {
			t.Refusal = fault.Errorf(fault.CannotRevert, "%s is an undo, which can only be reverted alone. "+
				"Leave it out of the versions, or restore an earlier one", t.undo)
		}
	case t.chosen == 0:
		return nil
	case commit.Undo != nil && t.bringsBack():
		t.refuse(nameOf(version, commit), "is an undo, which may have brought back the same rows")
	case len(t.taken) > 0:
		for _, partition := range commit.Emptied {
			t.emptied[partition.Key()] = t.now
		}
	}
	for part, err := range parts {
		if err != nil || t.Refusal != nil {
			return err
		}
		follow(part)
		if t.paths+len(t.tainted)+len(t.taken)+len(t.emptied)+len(t.packed)/commitsPerPath > MaxPaths {
			t.Refusal = fault.Errorf(fault.TooLarge, "the revert touches more than %d files: restore an earlier version or, if the commits only append, revert fewer at a time", MaxPaths)
		}
	}
	return nil
}

// bringsBack reports whether the revert does more than take rows out.
func (t *Trace) bringsBack() bool { return len(t.taken) > 0 || t.undo != "" }

func (t *Trace) followChosen(part txlog.Part) {
	for _, path := range part.Removed {
		file := t.tainted[path]
		if file != nil {
			file.live = false
		}
		if file == nil || file.mixed {
			t.taken[path] = t.now
		}
	}
	for _, file := range part.Added {
		t.tainted[file.Path] = &taint{live: true, partition: file.Partition}
	}
}

func (t *Trace) followCompaction(part txlog.Part) {
	if !slices.ContainsFunc(part.Removed, func(path string) bool { return t.tainted[path] != nil }) {
		return
	}
	if t.lossy && t.Refusal == nil {
		t.Refusal = fault.Errorf(fault.CannotRevert, "a compaction has merged files to revert, and with compaction.allowRowChange it may "+
			"have changed others' rows too. Restore an earlier version, or turn that setting off if no compactor does so")
	}
	m := merge{inputs: part.Removed}
	for _, path := range part.Removed {
		if t.tainted[path] != nil {
			t.tainted[path].live = false
		}
	}
	for _, file := range part.Added {
		t.tainted[file.Path] = &taint{mixed: true, live: true, partition: file.Partition}
		m.outputs = append(m.outputs, file.Path)
	}
	t.merges = append(t.merges, m)
	t.paths += len(m.inputs)
}

func (t *Trace) followOther(version int64, commit *txlog.Applied) func(txlog.Part) {
	rewrites := commit.Undo == nil && (len(commit.Added) > 0 || commit.Overflow.Added > 0)
	named := map[datafile.PartitionKey]bool{}
	for _, partition := range commit.Emptied {
		named[partition.Key()] = true
	}
	emptied := func(key datafile.PartitionKey) bool {
		holds := func(whole datafile.Partition) bool { return t.settings.Overlap(key.Values(), whole) == table.All }
		return named[key] || t.settings.Respecified() && slices.ContainsFunc(commit.Emptied, holds)
	}
	return func(part txlog.Part) {
		name := ""
		for _, path := range part.Removed {
			file := t.tainted[path]
			if file == nil {
				continue
			}
			if name == "" {
				name = nameOf(version, commit)
			}
			file.live = false
			file.remover = name
			if rewrites {
				t.refuse(name, fmt.Sprintf("has replaced %q, and its own files may hold the rows to revert", path))
			} else if t.bringsBack() && !emptied(file.partition) {
				t.refuse(name, fmt.Sprintf("has removed %q, which stood in for rows that would come back", path))
			}
		}
		for _, file := range part.Added {
			if t.tainted[file.Path] != nil {
				t.tainted[file.Path].live = true
			} else {
				t.followLineage(file)
			}
		}
	}
}

func (t *Trace) followLineage(file datafile.File) {
	chosen := file.Lineage.Count(t.Takes)
	if chosen == 0 {
		return
	}
	tainted := &taint{live: true, mixed: chosen < file.Rows, partition: file.Partition}
	if tainted.mixed {
		file.Stats = nil
		tainted.shared = &file
		t.paths += len(file.Lineage) / lineageBytesPerPath
	}
	t.tainted[file.Path] = tainted
}

// Takes reports whether a commit of packed rows is among the chosen.
func (t *Trace) Takes(commit datafile.CommitRef) bool { return t.packed[commit] }

// Plan is the commit that reverts.
type Plan struct {
	// Paths has all that it touches, in order.
	Paths []string
	// Shared are the files whose other commits' rows must be added in new ones.
	Shared []datafile.File
	// back has the paths that it adds again, with the times at which their rows left the table.
	back  map[string]int
	trace *Trace
}

// Removes reports whether the plan removes one of its paths.
func (p Plan) Removes(path string) bool { return p.back[path] == 0 }

// Wants reports whether a file that the plan does not remove comes back. It does not if its partition has been emptied since.
func (p Plan) Wants(file *datafile.Live) (bool, *fault.Error) {
	return p.trace.comesBack(file.Path, file.Partition, p.back[file.Path])
}

// comesBack refuses a file of which a partition of another spec may have taken only some rows.
func (t *Trace) comesBack(path string, partition datafile.PartitionKey, since int) (back bool, refusal *fault.Error) {
	if t.emptied[partition] >= since || !t.settings.Respecified() {
		return t.emptied[partition] < since, nil
	}
	values := partition.Values()
	for emptied, at := range t.emptied {
		if at < since {
			continue
		}
		switch t.settings.Overlap(values, emptied.Values()) {
		case table.All:
			return false, nil
		case table.Some:
			refusal = fault.Errorf(fault.CannotRevert, "%q would come back, but may have rows of the partition %s, which has been removed since", path, emptied)
		}
	}
	return refusal == nil, refusal
}

// Plan gives the commit that reverts the log so far. It may set Refusal.
func (t *Trace) Plan() Plan {
	plan := Plan{back: maps.Clone(t.taken), trace: t}
	for path, file := range t.tainted {
		if file.live {
			plan.Paths = append(plan.Paths, path)
			plan.back[path] = stillLive
		}
	}
	for _, m := range slices.Backward(t.merges) {
		t.unmerge(m, plan.back)
	}
	for path, since := range plan.back {
		file := t.tainted[path]
		if file == nil || file.shared == nil {
			continue
		}
		back, refusal := t.comesBack(path, file.partition, since)
		t.Refusal = cmp.Or(t.Refusal, refusal)
		if back {
			plan.Shared = append(plan.Shared, *file.shared)
		}
	}
	maps.DeleteFunc(plan.back, func(path string, _ int) bool { return t.tainted[path] != nil })
	plan.Paths = slices.AppendSeq(plan.Paths, maps.Keys(plan.back))
	slices.Sort(plan.Paths)
	return plan
}

// unmerge adds a compaction's inputs to the files whose rows count, if its outputs are among those.
func (t *Trace) unmerge(m merge, counted map[string]int) {
	if !slices.ContainsFunc(m.outputs, func(path string) bool { return counted[path] > 0 }) {
		return
	}
	since := stillLive
	for _, path := range m.outputs {
		if counted[path] == 0 {
			t.refuse(cmp.Or(t.tainted[path].remover, "a commit"), fmt.Sprintf("has removed %q, one of several files that a compaction made of rows to revert", path))
		}
		since = min(since, counted[path])
	}
	for _, path := range m.inputs {
		counted[path] = since
	}
}
