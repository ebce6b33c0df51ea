package plan_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/throttle"
)

var now = time.Unix(1e9, 0)

func TestMain(m *testing.M) {
	// Flags on the command line still win.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

func TestRun(t *testing.T) {
	settings := table.Compaction{Ratio: 3, MinFiles: 4, MaxFiles: 6, TargetBytes: 1000, MaxAgeSeconds: 60}
	for name, c := range map[string]struct {
		sizes      []int64
		age        time.Duration
		start, end int
	}{
		"too few":                        {sizes: []int64{1, 1, 1}},
		"enough":                         {sizes: []int64{1, 1, 1, 1}, end: 4},
		"at most maxFiles":               {sizes: []int64{1, 1, 1, 1, 1, 1, 1}, end: 6},
		"a large file stays out":         {sizes: []int64{1, 1, 1, 1, 100}, end: 4},
		"the longest run":                {sizes: []int64{1, 1, 1, 1, 2, 3}, end: 6},
		"no run passes the ratio":        {sizes: []int64{1, 3, 9, 27, 81}},
		"a run further up":               {sizes: []int64{1, 2, 4, 8, 99, 99, 99}, start: 1, end: 7},
		"cut short by targetBytes":       {sizes: []int64{400, 400, 400}, end: 2},
		"old files need no minFiles":     {sizes: []int64{1, 1, 1}, age: time.Minute, end: 3},
		"old files still need the ratio": {sizes: []int64{1, 100}, age: time.Minute},
		"empty files":                    {sizes: []int64{0, 0, 0, 0}, end: 4},
	} {
		var files []*datafile.Live
		for _, size := range c.sizes {
			files = append(files, &datafile.Live{File: datafile.File{Size: size}, AddedAt: now.Add(-c.age)})
		}
		if start, end := plan.Run(files, &settings, now); start != c.start || end != c.end {
			t.Errorf("%s: got [%d:%d], want [%d:%d]", name, start, end, c.start, c.end)
		}
	}
}

func TestWhileFilesStillComeAnOldRunNeedsTen(t *testing.T) {
	settings := table.Compaction{Ratio: 3, MinFiles: 50, MaxFiles: 100, TargetBytes: 1000, MaxAgeSeconds: 60}
	files := []*datafile.Live{{File: datafile.File{Size: 1}, AddedAt: now}}
	for range 9 {
		if start, end := plan.Run(files, &settings, now); start != end {
			t.Errorf("%d files make a run", len(files))
		}
		files = append(files, &datafile.Live{File: datafile.File{Size: 1}, AddedAt: now.Add(-time.Minute)})
	}
	if start, end := plan.Run(files, &settings, now); start != 0 || end != 10 {
		t.Errorf("got [%d:%d] of ten", start, end)
	}
}

// simulation runs a table as the server does: the planner sees a partition only when it has been marked.
type simulation struct {
	*tablestate.State
	r rapid.TB
}

func (s *simulation) change(decide func()) {
	next := tablestate.New(s.Table, s.Now)
	next.Live, next.Jobs, next.Counts = s.Live, s.Jobs, s.Counts
	s.State = next
	decide()
	s.Settle()
	for _, counts := range s.Counts {
		if s.Changes.ReplanAll && counts.Free >= 2 {
			counts.PlanAt = s.Now
		}
	}
}

func (s *simulation) commit(change txlog.Change) {
	commit, err := normalize.For(s.Table).Commit(txlog.Draft{Change: change}, ident.FreshID)
	if err != nil {
		s.r.Fatal(err)
	}
	s.change(func() {
		if receipt := judge.Batch(s.State, txlog.Entry{}, []txlog.Commit{commit})[0]; receipt.Failed() {
			s.r.Fatal(receipt.Error)
		}
	})
	s.plan()
}

func (s *simulation) plan() {
	for _, key := range slices.Sorted(maps.Keys(s.Counts)) {
		if counts := s.Counts[key]; counts.PlanAt.Equal(s.Now) {
			free := slices.DeleteFunc(slices.Collect(maps.Values(s.Live)), func(f *datafile.Live) bool {
				return f.Partition != key || f.Job != "" || f.Size >= s.Compaction.SmallBytes()
			})
			slices.SortFunc(free, func(a, b *datafile.Live) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Path, b.Path)) })
			s.change(func() { plan.Partition(s.State, counts, free[:min(int64(len(free)), plan.Wanted(&s.Compaction))]) })
		}
	}
}

func (s *simulation) openJobs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Jobs)), func(id string) bool { return s.Jobs[id].Ended() })
}

func (s *simulation) finish(job *compaction.Job) {
	s.change(func() { lifecycle.Grant(s.State, job, "worker", "token") })
	s.plan()
	output := datafile.File{Path: compaction.OutputPrefix(s.Table, job) + "0"}
	for _, input := range job.Inputs {
		output.Size += input.Size
	}
	if n := int64(len(job.Inputs)); n < 2 || n > s.Compaction.MaxFiles || output.Size > s.Compaction.TargetBytes {
		s.r.Fatalf("a job has %d inputs and %d bytes", n, output.Size)
	}
	s.commit(txlog.Change{Add: []datafile.File{output}, Job: &compaction.JobRef{ID: job.ID, Token: "token"}})
}

func TestAThrottledTableHasAJobAndRecovers(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		settings := table.DefaultSettings()
		c := &settings.Compaction
		settings.PartitionBy, c.Ratio = []string{"p"}, rapid.Float64Range(1, 50).Draw(r, "ratio")
		c.MinFiles, c.TargetBytes = rapid.Int64Range(2, 8).Draw(r, "minFiles"), rapid.Int64Range(1, 1<<20).Draw(r, "targetBytes")
		c.MaxFiles = c.MinFiles + rapid.Int64Range(0, 8).Draw(r, "maxFiles")
		settings.Throttle.SlowFiles = c.MinFiles + rapid.Int64Range(0, 20).Draw(r, "slowFiles")
		settings.Throttle.StopFiles = settings.Throttle.SlowFiles + rapid.Int64Range(0, 20).Draw(r, "stopFiles")
		if err := settings.Check(); err != nil {
			r.Fatal(err)
		}
		s := &simulation{tablestate.New(&table.Table{ID: "0123456789ab", Settings: settings}, now), r}
		open := func() bool {
			gate := throttle.Admit(s.Table, 0, 0).Gate
			if gate != throttle.GateOpen && len(s.openJobs()) == 0 {
				r.Fatalf("the table is %s with a backlog of %d, and has no job", gate, s.Backlog)
			}
			return gate == throttle.GateOpen
		}
		for i := range rapid.IntRange(1, 80).Draw(r, "files") {
			path := fmt.Sprintf("p=%d/%d", rapid.IntRange(0, 2).Draw(r, "partition"), i)
			s.commit(txlog.Change{Add: []datafile.File{{Path: path, Size: rapid.Int64Range(0, c.TargetBytes).Draw(r, "size")}}})
			open()
		}
		// Each job leaves fewer files, so this ends.
		for !open() {
			s.finish(s.Jobs[rapid.SampledFrom(s.openJobs()).Draw(r, "job")])
		}
	})
}

// compactUntil lets time pass. Jobs finish at once, which rewrites the most, as no backlog widens them.
func (s *simulation) compactUntil(end time.Time) (rewrittenBytes int64) {
	for {
		if open := s.openJobs(); len(open) > 0 {
			for _, input := range s.Jobs[open[0]].Inputs {
				rewrittenBytes += input.Size
			}
			s.finish(s.Jobs[open[0]])
			delete(s.Jobs, open[0])
			continue
		}
		due := s.CountsOf(datafile.Unpartitioned).PlanAt
		if due.IsZero() || due.After(end) {
			s.Now = end
			return rewrittenBytes
		}
		s.Now = due
		s.plan()
	}
}

// The pace matters, because files older than maxAgeSeconds are merged in smaller groups.
func TestWriteAmplificationIsAtMostFour(t *testing.T) {
	const files, fileBytes = 100_000, 100_000
	for _, gap := range []time.Duration{time.Second, 5 * time.Minute} {
		s := &simulation{tablestate.New(&table.Table{ID: "0123456789ab", Settings: table.DefaultSettings()}, now), t}
		var rewrittenBytes int64
		for i := range files {
			s.commit(txlog.Change{Add: []datafile.File{{Path: strconv.Itoa(i), Size: fileBytes}}})
			rewrittenBytes += s.compactUntil(s.Now.Add(gap))
		}
		ratio := float64(rewrittenBytes) / (files * fileBytes)
		t.Logf("with a file every %s, bytes are rewritten %.2f times, into %d files", gap, ratio, s.Files)
		if ratio > 4 || s.Bytes/s.Files < s.Compaction.SmallBytes() {
			t.Error("that is too often, or too many")
		}
	}
}
