package revert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
)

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

// Undeletes returns what gives a live file its rows back, if the plan does that to the path.
func (p Plan) Undeletes(path string) (deletion datafile.Deletion, ok bool) {
	u := p.trace.undeleted[path]
	if u == nil || !u.live {
		return deletion, false
	}
	return u.Deletion, true
}

// VectorOf gives the vector with which a removed file comes back.
func (p Plan) VectorOf(file *datafile.Live) datafile.Vector {
	u := p.trace.undeleted[file.Path]
	if u == nil {
		return file.Vector
	}
	return u.File.Vector
}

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
	for path, u := range t.undeleted {
		if u.live {
			plan.Paths = append(plan.Paths, path)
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
