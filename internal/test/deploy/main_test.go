package deploy

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const ids = `{"schema": [{"name": "id", "type": "long"}], "ingest": {"windowMs": 0}, "compaction": {"minFiles": 3}}`

func TestMain(m *testing.M) { proctest.Main(m) }

func deployPath(name string) string { return filepath.Join(weirtest.Root(), "docs", "deploy", name) }

// run runs a program of a tool set to its end.
func run(t *testing.T, set, program string, args ...string) string {
	t.Helper()
	return proctest.Output(t, localstack.Command{Path: weirtest.Tool(t, set, program), Args: args})
}

func send(client *weirtest.Client, name string, from, to int) {
	for id := from; id <= to; id++ {
		client.Append(name, "", fmt.Sprintf(`[{"id": %d}]`, id))
	}
}

func wantInDelta(env *weirtest.Env, name string, rows, sum int64) {
	env.T.Helper()
	deltatest.Await(env, name)
	got := deltatest.Read(env, name, deltatest.Query{Sum: "id"})
	weirtest.Equal(env.T, "rows and their sum in Delta", []int64{got.Rows, got.Sum}, []int64{rows, sum})
}

// doTheMainJob sends rows, waits for a compactor to merge them, and reads them as Delta.
func doTheMainJob(env *weirtest.Env, client *weirtest.Client) {
	env.T.Helper()
	client.Create("t", ids)
	for id := 1; id <= 3; id++ {
		send(client, "t", id, id)
		client.List("t") // else two rows could share a file, and leave too few for a job
	}
	weirtest.Eventually(env.T, "the files are merged", func() bool { return client.Table("t").Files == 1 })
	wantInDelta(env, "t", 3, 6)
}
