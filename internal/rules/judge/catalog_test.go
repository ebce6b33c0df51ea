package judge_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/tablestate"
)

// history judges commits one after the other, each in a version of its own.
type history struct {
	*tablestate.State
	commits int
}

func newHistory(appends string) *history {
	t := newTable()
	t.Iceberg.Appends = appends
	return &history{State: tablestate.New(t, time.Now())}
}

// send adds a path, and returns the code of its rejection or "".
func (h *history) send(path string, base *txlog.Base, remove ...string) fault.Code {
	h.commits++
	change := txlog.Change{Add: []datafile.File{{Path: path, Partition: datafile.Unpartitioned}}, Remove: remove, Base: base}
	receipt := judge.Batch(h.State, txlog.Entry{}, []txlog.Commit{txlog.NewCommit(fmt.Sprint(h.commits), change)})[0]
	if receipt.Error == nil {
		return ""
	}
	return receipt.Error.Code
}

func TestWhatACommitMayHaveMissed(t *testing.T) {
	missed := map[string]func(*history){
		"nothing":       func(*history) {},
		"rows":          func(h *history) { h.send("missed", nil) },
		"a blind one":   func(h *history) { h.send("missed", &txlog.Base{Version: 1, Blind: true}) },
		"a checked one": func(h *history) { h.send("missed", &txlog.Base{Version: 1}) },
		"a removal":     func(h *history) { h.send("missed", nil, "first") },
	}
	for _, c := range []struct {
		appends string
		blind   bool
		refused []string
	}{
		{table.Auto, true, nil},
		{table.Auto, false, []string{"a checked one", "a removal"}},
		{table.Strict, true, []string{"rows", "a blind one", "a checked one", "a removal"}},
		{table.Merge, false, nil},
	} {
		for what, commit := range missed {
			h := newHistory(c.appends)
			h.send("first", nil)
			commit(h)
			if code := h.send("mine", &txlog.Base{Version: 1, Blind: c.blind}); (code == fault.StaleBase) != slices.Contains(c.refused, what) {
				t.Errorf("%s, blind %t, after %s: got %q", c.appends, c.blind, what, code)
			}
		}
	}
}

func TestASinksBatchAppliesOnce(t *testing.T) {
	h := newHistory(table.Auto)
	// Each has read the newest version, as a retry of Iceberg's Java library has.
	sink := func(name string, summary map[string]string) *txlog.Base {
		return &txlog.Base{Version: h.Version, Blind: true, Sink: name, Summary: summary}
	}
	spark := func(epoch string) *txlog.Base {
		return sink("spark", map[string]string{txlog.SparkQueryKey: "q", "spark.sql.streaming.epochId": epoch})
	}
	flink := func(job string) *txlog.Base { return sink(job, map[string]string{txlog.FlinkJobKey: job}) }
	want := func(got, want fault.Code) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	want(h.send("a", spark("9")), "")
	want(h.send("f", flink("j")), "")
	for i := range 300 {
		h.send(fmt.Sprint("other", i), sink(fmt.Sprint("writer", i), map[string]string{"run": "1"}))
		h.send(fmt.Sprint("job", i), flink(fmt.Sprint("job", i)))
	}
	want(h.send("b", spark("9")), fault.Duplicate)
	want(h.send("c", spark("8")), fault.Duplicate)
	want(h.send("d", spark("10")), "")
	want(h.send("f", flink("j")), fault.Duplicate)
	want(h.send("g", nil, "f"), "")
	want(h.send("f", flink("restored")), fault.Duplicate)
	want(h.send("g", sink("writer", map[string]string{"run": "2"})), fault.FileExists)
}

func TestASummaryDoesNotMakeBlindAppendsConflict(t *testing.T) {
	h := newHistory(table.Auto)
	for i, blind := range []bool{true, true, false} {
		code := h.send(fmt.Sprint(i), &txlog.Base{Blind: blind, Sink: "job", Summary: map[string]string{"job": fmt.Sprint(i)}})
		if (code == "") != blind {
			t.Errorf("commit %d: got %q", i, code)
		}
	}
}

func TestOldMarksMakeRoomForNewSinks(t *testing.T) {
	h := newHistory(table.Auto)
	commit := func(job int) {
		name := fmt.Sprint("job", job)
		h.send(name, &txlog.Base{Blind: true, Sink: name, Summary: map[string]string{txlog.FlinkJobKey: name}})
	}
	for job := range 300 {
		commit(job)
	}
	h.Now = h.Now.Add(h.Retention.LogSeconds.Duration())
	commit(300)
	if len(h.Sinks) != 256 || h.Sinks[0].Sink != "job45" {
		t.Errorf("%d marks are kept, from %s on", len(h.Sinks), h.Sinks[0].Sink)
	}
}

func TestNothingOfALateOrConflictingCommitApplies(t *testing.T) {
	h := newHistory(table.Auto)
	altering := func(version int64, left time.Duration, owner string) *txlog.Base {
		alteration := table.Alteration{Properties: map[string]*string{"owner": &owner}}
		return &txlog.Base{Version: version, Alteration: alteration, DeadlineMs: h.Now.Add(left).UnixMilli()}
	}
	codes := []fault.Code{
		h.send("a", altering(0, time.Second, "in time")), h.send("b", altering(1, -time.Second, "late")), h.send("c", altering(0, time.Second, "stale")),
	}
	if !slices.Equal(codes, []fault.Code{"", fault.StaleBase, fault.StaleBase}) || h.Catalog.Properties["owner"] != "in time" || h.Files != 1 {
		t.Errorf("got %q, %d files and the properties %q", codes, h.Files, h.Catalog.Properties)
	}
}
