package judge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/normalize"
	"github.com/weir/weir/internal/rules/tablestate"
)

// BenchmarkCommitPath times the pure steps of a batch of 1,000 one-file commits, so its ms/op are µs a commit.
func BenchmarkCommitPath(b *testing.B) {
	t := &table.Table{Name: "events", Settings: table.DefaultSettings()}
	t.PartitionBy = []string{"day"}
	items := make([]string, 1000)
	for i := range items {
		items[i] = fmt.Sprintf(`{"table":"events","id":"writer-%09[1]d","add":[{"path":"day=2026-01-01/writer-%09[1]d.parquet",`+
			`"size":100000,"rows":1000,"partition":{"day":"2026-01-01"}}]}`, i)
	}
	body := []byte("[" + strings.Join(items, ",") + "]")
	var drafts batch.Drafts
	var receipts []txlog.Receipt
	commits := make([]txlog.Commit, len(items))
	step := func(name string, work func() error) {
		if err := work(); err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = work()
			}
		})
	}
	step("decode", func() error { drafts = nil; return strictjson.DecodeLoosely(body, &drafts) })
	step("normalize", func() (err error) {
		for i := 0; i < len(drafts) && err == nil; i++ {
			commits[i], err = normalize.For(t).Commit(drafts[i], ident.FreshID)
		}
		return err
	})
	step("judge", func() error {
		state := tablestate.New(t, time.Now())
		state.MakeRoom(judge.NeedOf(commits))
		receipts = judge.Batch(state, txlog.Entry{}, commits)
		return nil
	})
	step("reply", func() error { _, err := json.Marshal(receipts); return err })
}
