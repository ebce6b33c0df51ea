package table_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/core/batch"
	"github.com/weir/weir/internal/core/strictjson"
	"github.com/weir/weir/internal/core/table"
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
	var receipts []table.Receipt
	commits := make([]table.Commit, len(items))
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
			commits[i], err = t.Normalize(drafts[i], table.FreshID)
		}
		return err
	})
	step("judge", func() error {
		state := table.NewState(t, time.Now())
		state.MakeRoom(table.NeedOf(commits))
		receipts = state.Judge(table.Entry{}, commits)
		return nil
	})
	step("reply", func() error { _, err := json.Marshal(receipts); return err })
}
