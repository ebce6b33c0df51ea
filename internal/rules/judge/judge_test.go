package judge_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/rules/tablestate"
)

func TestMain(m *testing.M) {
	// Flags on the command line still win.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

func newTable(partitionBy ...string) *table.Table {
	t := &table.Table{ID: "0123456789ab", Name: "t", Location: objectkey.DefaultLocation("weir", "t"), Settings: table.DefaultSettings()}
	t.PartitionBy, t.Compaction.MinFiles = partitionBy, 2
	return t
}

// model judges one commit at a time, in the plainest way.
type model struct {
	live     map[string]string // path to partition
	used     map[string]bool
	offsets  map[string]int64
	verdicts map[string][2]string // id to digest and outcome
	jobs     map[string]modelJob  // by token
}

type modelJob struct {
	inputs []string
	rows   int64
}

func (m *model) judge(c txlog.Commit, skip bool) string {
	if verdict, judged := m.verdicts[c.ID]; judged && verdict[0] == c.Digest {
		return verdict[1]
	} else if judged {
		return "id_reused"
	} else if skip {
		return "skipped"
	}
	outcome := m.apply(c)
	m.verdicts[c.ID] = [2]string{c.Digest, outcome}
	return outcome
}

func (m *model) apply(c txlog.Commit) string {
	remove := c.Remove
	if c.Job != nil {
		job, leased := m.jobs[c.Job.Token]
		delete(m.jobs, c.Job.Token)
		if !leased || slices.ContainsFunc(job.inputs, func(path string) bool { return m.live[path] == "" }) {
			return "lease_lost"
		} else if c.Add[0].Rows != job.rows {
			return "row_count_mismatch"
		}
		remove = job.inputs
	}
	for _, move := range c.Offsets {
		if at, known := m.offsets[move.Source]; known && at != move.From {
			return "offset_conflict"
		}
	}
	if slices.ContainsFunc(remove, func(path string) bool { return m.live[path] == "" }) {
		return "file_not_found"
	}
	if slices.ContainsFunc(c.Add, func(f datafile.File) bool { return m.used[f.Path] }) {
		return "file_exists"
	}
	for _, move := range c.Offsets {
		m.offsets[move.Source] = move.To
	}
	maps.DeleteFunc(m.live, func(path, partition string) bool {
		return slices.Contains(remove, path) || slices.ContainsFunc(c.RemovePartitions, func(p datafile.Partition) bool { return *p["p"] == partition })
	})
	for _, f := range c.Add {
		m.live[f.Path], m.used[f.Path] = *f.Partition.Values()["p"], true
	}
	return "committed"
}

// world is a table's whole state, from which each batch gets only what NeedOf names, as from Postgres.
type world struct{ *tablestate.State }

func (w *world) judge(commits []txlog.Commit) ([]txlog.Receipt, *txlog.Entry) {
	need, s := judge.NeedOf(commits), tablestate.New(w.Table, w.Now)
	for path, file := range w.Live {
		if slices.Contains(need.Paths, path) {
			s.Live[path] = file
		}
	}
	for id, job := range w.Jobs {
		if slices.Contains(need.JobIDs, id) {
			s.LoadJob(job)
		}
	}
	for _, path := range need.Paths {
		s.Removed[path] = w.Removed[path]
	}
	s.Counts, s.Verdicts, s.Offsets = w.Counts, w.Verdicts, w.Offsets
	object := batch.Encode(commits)
	receipts := judge.Batch(s, txlog.Entry{Digest: ident.Digest(object)}, commits)
	w.save(s)
	w.finishRemovals(s)
	w.Table = s.Table
	return receipts, s.Changes.Entry
}

func (w *world) save(s *tablestate.State) {
	for _, file := range s.Changes.Added {
		w.Live[file.Path] = file
	}
	for path, file := range s.Changes.Relocked {
		w.Live[path].Job = file.Job
	}
	for _, path := range s.Changes.Removed {
		delete(w.Live, path)
		w.Removed[path] = tablestate.RemovedByUser
	}
	s.ForgetSaved()
}

// finishRemovals does what judging leaves to storage.
func (w *world) finishRemovals(s *tablestate.State) {
	var partitions []datafile.PartitionKey
	for _, emptied := range s.Changes.Emptied {
		partitions = append(partitions, emptied.Partitions...)
		effect := s.Changes.Entry.Outcomes.Effect(emptied.Position)
		for path, file := range w.Live {
			if slices.Contains(emptied.Partitions, file.Partition) && file.AddedVersion < s.Version {
				effect.Removed = append(effect.Removed, path)
				delete(w.Live, path)
				w.Removed[path] = tablestate.RemovedByUser
			}
		}
	}
	for id, job := range w.Jobs {
		if job.Ended() || s.Changes.ToCancel[id] == "" && !slices.Contains(partitions, job.Partition) {
			continue
		}
		for _, input := range job.Inputs {
			if file := w.Live[input.Path]; file != nil {
				s.LoadFile(file)
			}
		}
		lifecycle.Cancel(s, s.LoadJobAlone(job), "an input was removed")
	}
}

func drawCommit(r *rapid.T, w *world, results []txlog.Draft) txlog.Commit {
	partition := rapid.SampledFrom([]string{"a", "b", "c"})
	paths := rapid.SliceOfNDistinct(rapid.Custom(func(r *rapid.T) string {
		return fmt.Sprintf("p=%s/%d", partition.Draw(r, "partition"), rapid.IntRange(0, 7).Draw(r, "file"))
	}), 1, 2, rapid.ID)
	draft := txlog.Draft{ID: fmt.Sprint("c", rapid.IntRange(0, 60).Draw(r, "id"))}
	parts := rapid.SampledFrom([]int{0, 1, 1, 2, 3, 4, 5, 8, 9}).Draw(r, "parts")
	if parts == 0 {
		draft = rapid.SampledFrom(results).Draw(r, "result")
	}
	if parts&1 != 0 {
		for _, path := range paths.Draw(r, "add") {
			draft.Add = append(draft.Add, datafile.File{Path: path, Size: 1, Rows: 1})
		}
	}
	if parts&2 != 0 {
		draft.Remove = paths.Draw(r, "remove")
	}
	if parts&4 != 0 {
		draft.RemovePartitions = []datafile.Partition{{"p": new(partition.Draw(r, "removed partition"))}}
	}
	if parts&8 != 0 {
		draft.Offsets = []txlog.OffsetMove{{Source: "s", From: rapid.Int64Range(0, 1).Draw(r, "from"), To: rapid.Int64Range(0, 1).Draw(r, "to")}}
	}
	commit, err := normalize.For(w.Table).Commit(draft, ident.FreshID)
	if err != nil {
		r.Fatal(err)
	}
	return commit
}

// seed gives both sides two leased jobs, and returns right and wrong results for them.
func seed(w *world, m *model) (results []txlog.Draft) {
	for _, partition := range []string{"a", "b"} {
		paths := []string{"p=" + partition + "/0", "p=" + partition + "/1"}
		commit, _ := normalize.For(w.Table).Commit(txlog.Draft{Change: txlog.Change{Add: []datafile.File{{Path: paths[0], Rows: 1}, {Path: paths[1], Rows: 1}}}}, nil)
		w.judge([]txlog.Commit{commit})
		m.judge(commit, false)
		job := lifecycle.AddJob(w.State, table.System, []*datafile.Live{w.Live[paths[0]], w.Live[paths[1]]})
		lifecycle.Grant(w.State, job, "worker", partition)
		m.jobs[partition] = modelJob{inputs: paths, rows: 2}
		for token, rows := range map[string][]int64{partition: {2, 3}, "stale": {2}} {
			for _, n := range rows {
				outputs := []datafile.File{{Path: compaction.OutputPrefix(w.Table, job) + "0", Rows: n}}
				results = append(results, txlog.Draft{Change: txlog.Change{Add: outputs, Job: &compaction.JobRef{ID: job.ID, Token: token}}})
			}
		}
	}
	slices.SortStableFunc(results, func(a, b txlog.Draft) int { return len(a.Job.Token) - len(b.Job.Token) })
	return results
}

func TestJudgeAgreesWithTheModelAtAnyBatchBoundaries(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := &world{tablestate.New(newTable("p"), time.Unix(1e9, 0))}
		m := &model{live: map[string]string{}, used: map[string]bool{}, offsets: map[string]int64{}, verdicts: map[string][2]string{}, jobs: map[string]modelJob{}}
		results := seed(w, m)
		replayed := maps.Clone(m.live)
		var sent []txlog.Commit
		for range rapid.IntRange(1, 8).Draw(r, "batches") {
			drawn := make([]txlog.Commit, rapid.IntRange(1, 10).Draw(r, "size"))
			for i := range drawn {
				if len(sent) > 0 && rapid.IntRange(0, 5).Draw(r, "resend") == 0 {
					drawn[i] = rapid.SampledFrom(sent).Draw(r, "resent")
				} else {
					drawn[i] = drawCommit(r, w, results)
				}
				drawn[i].Follows = i > 0 && rapid.IntRange(0, 3).Draw(r, "follows") == 0
				sent = append(sent, drawn[i])
			}
			version := w.Version
			receipts, entry := w.judge(drawn)
			broken := false
			for i, commit := range drawn {
				broken = broken && commit.Follows
				want, got := m.judge(commit, broken), string(receipts[i].Status)
				if receipts[i].Error != nil {
					got = string(receipts[i].Error.Code)
				}
				if broken = broken || want != "committed"; got != want {
					r.Fatalf("commit %d is %s, but the model says %s", i, got, want)
				}
			}
			applied := slices.ContainsFunc(receipts, func(r txlog.Receipt) bool { return r.Version > version })
			if applied != (entry != nil) || applied != (w.Version == version+1) {
				r.Fatalf("version %d follows %d, though applied is %v", w.Version, version, applied)
			}
			if entry != nil {
				replay(r, entry, drawn, replayed)
			}
			checkCounts(r, w.State)
		}
		if !maps.Equal(replayed, m.live) || !slices.Equal(slices.Sorted(maps.Keys(w.Live)), slices.Sorted(maps.Keys(m.live))) {
			r.Fatalf("the model has %v, the log gives %v, and the state has %v", m.live, replayed, w.Live)
		}
	})
}

func replay(r *rapid.T, entry *txlog.Entry, drawn []txlog.Commit, live map[string]string) {
	object := batch.Encode(drawn)
	commits, err := batch.Replay(entry, object)
	if err != nil {
		r.Fatal(err)
	}
	for _, commit := range commits {
		maps.DeleteFunc(live, func(path, _ string) bool { return slices.Contains(commit.Removed, path) })
		for _, file := range commit.Added {
			live[file.Path] = *file.Partition.Values()["p"]
		}
	}
}

func checkCounts(r *rapid.T, s *tablestate.State) {
	var backlog int64
	for key, counts := range s.Counts {
		var files, free int64
		for _, file := range s.Live {
			if file.Partition == key {
				if files++; file.Job == "" {
					free++
				} else if s.Jobs[file.Job].Ended() {
					r.Fatalf("%s is locked by a job that has ended", file.Path)
				}
			}
		}
		if counts.Files != files || counts.Small != files || counts.Free != free {
			r.Fatalf("the tally is %+v, but there are %d files and %d are free", counts, files, free)
		}
		backlog += counts.Backlog(&s.Compaction)
	}
	if s.Backlog != backlog || s.Files != int64(len(s.Live)) {
		r.Fatalf("the head is %+v, but there are %d files and a backlog of %d", s.Head, len(s.Live), backlog)
	}
}
