package doctest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func testTypeScript(t *testing.T, d *dev) {
	dir := t.TempDir()
	node := func(program string, args ...string) string {
		cmd := d.command(t, weirtest.Tool(t, "node", program), args...)
		cmd.Dir = dir
		return run(t, cmd)
	}
	modules := filepath.Join(filepath.Dir(filepath.Dir(weirtest.Tool(t, "node", "tsc"))), "node_modules")
	weirtest.Must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	write(t, dir, "client.mts", read(t, inRepo("docs/examples/client.mts")))
	node("openapi-typescript", inRepo("openapi.yaml"), "-o", "weir.d.ts")
	node("tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext", "client.mts")
	cmd := d.command(t, "node", filepath.Join(dir, "client.mjs"))
	weirtest.WantWords(t, run(t, cmd), "committed 3 files in version 1", "merged 3 files in version 2")
}

const checkClicks = `
import sys, polars as pl
assert pl.read_parquet(sys.argv[1:])["id"].to_list() == list(range(1000))
`

func testPython(t *testing.T, d *dev) {
	python, client := python(t), d.client(t)
	client.Create("clicks", `{"schema": [{"name": "id", "type": "long"}, {"name": "page", "type": "string"}], "sortBy": ["id"],
		"verifyFiles": true, "ingest": {"windowMs": 0}, "compaction": {"groups": [{"name": "python", "maxBytes": 0}]}}`)
	lines := make([]string, 1000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id": %d, "page": "/%d"}`+"\n", i, i%7)
	}
	writer := func() *exec.Cmd {
		cmd := d.command(t, python, inRepo("docs/examples/stream_writer.py"), "clicks", "stdin")
		cmd.Stderr = t.Output()
		return cmd
	}

	// The first run is killed in the middle of its stream, with rows read that it has not committed.
	first := writer()
	stream, err := first.StdinPipe()
	weirtest.Must(t, err)
	background(t, first)
	_, err = io.WriteString(stream, strings.Join(lines[:550], ""))
	weirtest.Must(t, err)
	weirtest.Eventually(t, "the writer has committed", func() bool { return len(client.List("clicks")) > 0 })
	weirtest.Must(t, first.Process.Kill())
	weirtest.Eventually(t, "a second run has finished the stream", func() bool {
		// A run stops if the killed one's last commit lands after it has read the offset.
		again := writer()
		again.Stdin = strings.NewReader(strings.Join(lines, ""))
		return again.Run() == nil
	})
	weirtest.Equal(t, "rows", client.Table("clicks").Rows, 1000)

	weirtest.Equal(t, "each run has left files", len(client.List("clicks")) > 1, true)
	client.Do("POST /tables/clicks/compactions", "").Want(202)
	compactor := d.command(t, python, inRepo("docs/examples/compactor.py"), "python")
	compactor.Stderr = t.Output()
	background(t, compactor)
	weirtest.Eventually(t, "the files are one", func() bool { return client.Table("clicks").Files == 1 })
	urls := strings.Fields(d.weir(t, "files clicks --urls"))
	run(t, d.command(t, python, append([]string{"-c", checkClicks}, urls...)...))
}

func testPythonPackage(t *testing.T, d *dev) {
	run(t, d.command(t, python(t), "-m", "pytest", "-q", "-p", "no:cacheprovider", "--import-mode=importlib", inRepo("api/python/tests")))
}

const goProgram = `package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir/weir/api"
)

func main() {
	conn, err := api.Connect(os.Getenv("WEIR_URL"))
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := conn.CommitAndWait(context.Background(), "from-go", api.Commit{Add: []api.File{{Path: "a", Size: 1, Rows: 1}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt.Status, receipt.Version)
}
`

func testGoModule(t *testing.T, d *dev) {
	d.client(t).Create("from-go", `{}`)
	dir := proctest.OutsideModule(t, weirtest.Root(), goProgram)
	cmd := d.command(t, "go", "run", ".")
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "GOPROXY=off", "GOWORK=off")
	weirtest.WantWords(t, run(t, cmd), "committed 1")
}
