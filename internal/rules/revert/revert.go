// Package revert works out how to take chosen commits out of a table and keep all others. It is pure.
//
// It follows the log from the first chosen commit on. A file is tainted if such a commit added it, or if compaction made it
// of tainted ones. In the end each of those compactions is undone, and what is left of the tainted files is removed. A file that
// commits share is tainted if its lineage names a chosen one, and the others' rows in it are written again.
package revert

import (
	"fmt"
	"iter"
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

// undeletion leads from a file's last vector back to the one that it had before the chosen commits.
type undeletion struct {
	datafile.Deletion
	live bool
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
	// undeleted has the untainted files that chosen commits have deleted rows of. OldestVersion is the first whose vectors those get back.
	undeleted     map[string]*undeletion
	OldestVersion int64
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
		undeleted: map[string]*undeletion{}, OldestVersion: math.MaxInt64,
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
		follow = func(part txlog.Part) { t.followChosen(version, part) }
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
	case len(t.taken)+len(t.undeleted) > 0:
		for _, partition := range commit.Emptied {
			t.emptied[partition.Key()] = t.now
		}
	}
	for part, err := range parts {
		if err != nil || t.Refusal != nil {
			return err
		}
		follow(part)
		if t.paths+len(t.tainted)+len(t.taken)+len(t.undeleted)+len(t.emptied)+len(t.packed)/commitsPerPath > MaxPaths {
			t.Refusal = fault.Errorf(fault.TooLarge, "the revert touches more than %d files: restore an earlier version or, if the commits only append, revert fewer at a time", MaxPaths)
		}
	}
	return nil
}

// bringsBack reports whether the revert does more than take rows out.
func (t *Trace) bringsBack() bool { return len(t.taken)+len(t.undeleted) > 0 || t.undo != "" }

func (t *Trace) followChosen(version int64, part txlog.Part) {
	for _, deletion := range part.Deletions {
		file := deletion.File
		if t.tainted[file.Path] != nil {
			continue
		}
		if t.undeleted[file.Path] == nil {
			deletion.File.Vector = deletion.Was
			t.undeleted[file.Path], t.OldestVersion = &undeletion{deletion, true}, min(t.OldestVersion, version-1)
		}
		t.undeleted[file.Path].Was = file.Vector
	}
	for _, path := range part.Removed {
		t.leave(path)
		file := t.tainted[path]
		if file == nil || file.mixed {
			t.taken[path] = t.now
		}
	}
	for _, file := range part.Added {
		t.tainted[file.Path] = &taint{live: true, partition: file.Partition}
	}
}

func (t *Trace) followCompaction(part txlog.Part) {
	if !slices.ContainsFunc(part.Removed, func(path string) bool { return t.tainted[path] != nil || t.undeleted[path] != nil }) {
		return
	}
	if t.lossy && t.Refusal == nil {
		t.Refusal = fault.Errorf(fault.CannotRevert, "a compaction has merged files to revert, and with compaction.allowRowChange it may "+
			"have changed others' rows too. Restore an earlier version, or turn that setting off if no compactor does so")
	}
	m := merge{inputs: part.Removed}
	for _, path := range part.Removed {
		t.leave(path)
		// Without outputs there is no merge to undo, and the rows that come back are in the inputs alone.
		if len(part.Added) == 0 && (t.undeleted[path] != nil || t.tainted[path] != nil && t.tainted[path].mixed) {
			t.taken[path] = t.now
		}
	}
	for _, file := range part.Added {
		t.tainted[file.Path] = &taint{mixed: true, live: true, partition: file.Partition}
		m.outputs = append(m.outputs, file.Path)
	}
	t.merges = append(t.merges, m)
	t.paths += len(m.inputs)
}

// leave notes that a file is live no more.
func (t *Trace) leave(path string) {
	if t.tainted[path] != nil {
		t.tainted[path].live = false
	}
	if t.undeleted[path] != nil {
		t.undeleted[path].live = false
	}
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
		for _, deletion := range part.Deletions {
			if t.tainted[deletion.File.Path] != nil || t.undeleted[deletion.File.Path] != nil {
				t.refuse(nameOf(version, commit), fmt.Sprintf("has changed which rows of %q are deleted, and the revert needs that file as it was", deletion.File.Path))
			}
		}
		name := ""
		for _, path := range part.Removed {
			if t.undeleted[path] != nil && (rewrites || !emptied(t.undeleted[path].File.Partition)) {
				t.refuse(nameOf(version, commit), fmt.Sprintf("has removed %q, of which rows would come back", path))
			}
			t.leave(path)
			file := t.tainted[path]
			if file == nil {
				continue
			}
			if name == "" {
				name = nameOf(version, commit)
			}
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
