package normalize_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
)

// checkEncoding holds the stored form to what the struct tags say, since those read it back.
func checkEncoding(t rapid.TB, commit txlog.Commit) {
	commits := []txlog.Commit{commit}
	want, err := json.Marshal(batch.Stored[txlog.Commit]{FormatVersion: batch.FormatVersion, Commits: commits}, json.Deterministic(true))
	if got := batch.Encode(commits); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("stored as %s, want %s (%v)", got, want, err)
	}
}

func TestTheStoredFormIsPlainJSON(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a\"\\<&\n\x01\x7fé\u2028\uffff😀")), 1, 6, -1)
	partition := rapid.Custom(func(r *rapid.T) datafile.Partition {
		return datafile.Partition{"\uffff": rapid.Ptr(text, true).Draw(r, "first"), "😀": rapid.Ptr(text, true).Draw(r, "second")}
	})
	file := rapid.Custom(func(r *rapid.T) datafile.File {
		f := datafile.File{Path: text.Draw(r, "path"), Size: rapid.Int64Range(0, normalize.MaxFileBytes).Draw(r, "size"), Partition: partition.Draw(r, "partition").Key()}
		if rapid.Bool().Draw(r, "stats") {
			f.Stats = fmt.Appendf(nil, `{ "minValues": {"b": 1.50e0, "a": "\/\u%04x"} }`, rapid.IntRange(0, 0x2030).Draw(r, "escaped"))
		}
		return f
	})
	move := rapid.Custom(func(r *rapid.T) txlog.OffsetMove {
		return txlog.OffsetMove{Source: text.Draw(r, "source"), From: rapid.Int64Min(-9).Draw(r, "from")}
	})
	rapid.Check(t, func(r *rapid.T) {
		draft := txlog.Draft{Follows: rapid.Bool().Draw(r, "follows"), Change: txlog.Change{
			Add:              rapid.SliceOfNDistinct(file, 0, 2, func(f datafile.File) string { return f.Path }).Draw(r, "add"),
			Remove:           rapid.SliceOfNDistinct(text, 0, 2, rapid.ID).Draw(r, "remove"),
			RemovePartitions: rapid.SliceOfN(partition, 0, 2).Draw(r, "removePartitions"),
			Offsets:          rapid.SliceOfN(move, 0, 1).Draw(r, "offsets"),
		}}
		if len(draft.Add)+len(draft.Remove)+len(draft.RemovePartitions)+len(draft.Offsets) == 0 {
			checkEncoding(r, txlog.NewCommit("empty", draft.Change))
			return
		}
		commit, err := normalize.For(newTable("😀", "\uffff")).Commit(draft, ident.FreshID)
		if err != nil {
			r.Fatal(err)
		}
		checkEncoding(r, commit)
		checkEncoding(r, txlog.NewCommit("result", txlog.Change{Add: commit.Add, Job: &compaction.JobRef{ID: "j", Token: text.Draw(r, "token")}}))
	})
}
