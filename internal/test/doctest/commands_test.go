package doctest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// byDay is a table whose jobs no compactor takes.
const byDay = `{"partitionBy": ["day"], "compaction": {"groups": [{"name": "nobody", "maxBytes": 0}]}}`

func (d *dev) weir(t *testing.T, args string) string {
	t.Helper()
	return run(t, d.command(t, weir(t), strings.Fields(args)...))
}

func testListings(t *testing.T, d *dev) {
	client := d.client(t)
	location := client.Create("listed", byDay).Location
	client.Add("listed", "day=1/", 2)
	client.Commit("listed", api.Commit{ID: "odd", Add: []api.File{{Path: "day=2/\x1b[2J\n", Size: 5, Rows: 12345}}})

	weirtest.Equal(t, "files", d.weir(t, "files listed"), `ROWS    SIZE    PATH
10      1.0 kB  day=1/000000
10      1.0 kB  day=1/000001
12,345  5 B     "day=2/\x1b[2J\n"
`)
	weirtest.Equal(t, "URLs", d.weir(t, "files listed --at-version 1 --urls"), location+"day=1/000000\n"+location+"day=1/000001\n")
	var file api.File
	weirtest.Must(t, json.Unmarshal([]byte(d.weir(t, "files listed --prefix day=2 --json")), &file))
	weirtest.Equal(t, "path", file.Path, "day=2/\x1b[2J\n")

	weirtest.WantWords(t, d.weir(t, "tables"), "ADMISSION", "listed", "12,365")
	weirtest.WantWords(t, d.weir(t, "log listed"), "VERSION", "\n1 ", "\n2 ", "odd", "12,345")
	weirtest.WantWords(t, d.weir(t, "log listed --after 2"), "no versions")
	weirtest.WantWords(t, d.weir(t, "compact listed --partition day=2"), "nothing to plan")
	weirtest.WantWords(t, d.weir(t, "compact listed"), "queued", "user", "day=1")
	client.Add("listed", "day=3/", 2)
	d.weir(t, "compact listed")
	weirtest.Equal(t, "jobs", strings.Count(d.weir(t, "jobs listed --json"), "\n"), 2)
	weirtest.Equal(t, "limited jobs", strings.Count(d.weir(t, "jobs listed --json --limit 1"), "\n"), 1)
	weirtest.WantWords(t, d.weir(t, "__complete files li"), "listed\n")
	weirtest.WantWords(t, d.weir(t, "whoami"), "admin of all tables")
	weirtest.WantWords(t, d.weir(t, "version"), "weir "+proctest.Version)

	client.Add("listed", "day=4/", 1001)
	weirtest.Equal(t, "files of two pages", strings.Count(d.weir(t, "files listed --prefix day=4 --urls"), "\n"), 1001)
}

func testFollow(t *testing.T, d *dev) {
	client := d.client(t)
	client.Create("followed", byDay)
	cmd := d.command(t, weir(t), "log", "followed", "--follow", "--json")
	output, err := cmd.StdoutPipe()
	weirtest.Must(t, err)
	background(t, cmd)
	lines := bufio.NewReader(output)
	for _, prefix := range []string{"day=1/", "day=2/"} {
		client.Add("followed", prefix, 1)
		line, err := lines.ReadString('\n')
		weirtest.Must(t, err)
		weirtest.WantWords(t, line, prefix)
	}
	weirtest.Must(t, cmd.Process.Signal(os.Interrupt))
	weirtest.Must(t, cmd.Wait())
}

func testStages(t *testing.T, d *dev) {
	client := d.client(t)
	client.Create("staged", byDay)
	client.Add("staged", "day=1/", 1)
	weirtest.WantWords(t, d.weir(t, "stage open staged fix --partition day=1 --ttl 1h"), "open on version 1")
	weirtest.WantWords(t, d.weir(t, "stage list staged"), "fix", "open", "day=1")
	weirtest.WantWords(t, d.weir(t, "__complete stage diff staged f"), "fix\n")
	client.Do("POST /tables/staged/stages/fix/changes", `{"remove": ["day=1/000000"], "add": [{"path": "day=1/new", "size": 1, "rows": 1}]}`).Want(http.StatusOK)
	weirtest.Equal(t, "diff", d.weir(t, "stage diff staged fix"), "CHANGE   PATH\nremoved  day=1/000000\nadded    day=1/new\n")
	weirtest.WantWords(t, d.weir(t, "stage files staged fix"), "day=1/new")
	for range 2 {
		weirtest.WantWords(t, d.weir(t, "stage publish staged fix"), "as version 2")
	}
	d.weir(t, "stage open staged scratch")
	d.weir(t, "stage drop staged scratch")
	weirtest.WantWords(t, d.weir(t, "stage list staged"), "no stages")
}

func testErrors(t *testing.T, d *dev) {
	d.client(t).Create("faulty", byDay)
	// It hangs up on every request. A closed port could be taken by another test's server.
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	for args, advice := range map[string]string{
		"tables --url " + down.URL:       "Start one with weir dev",
		"files missing":                  "weir tables lists",
		"files":                          "takes TABLE",
		"stage diff faulty":              "takes TABLE and STAGE",
		"stage diff faulty missing":      "weir stage list",
		"stage pubish":                   "unknown command",
		"compact faulty --partition day": "must look like day=",
	} {
		output, err := d.command(t, weir(t), strings.Fields(args)...).CombinedOutput()
		if err == nil {
			t.Errorf("weir %s succeeded", args)
		}
		weirtest.WantWords(t, string(output), advice)
	}
}

func testAdministration(t *testing.T, d *dev) {
	client := d.client(t)
	d.weir(t, "create team.typed id:long! price:decimal(9,2) at:timestamp --partition-by day(at) --set compaction.minFiles=20")
	d.weir(t, "alter team.typed note:string --set compaction.codec=snappy")
	typed := client.Table("team.typed")
	weirtest.Equal(t, "settings", fmt.Sprint(typed.VerifyFiles, len(typed.Schema), *typed.Compaction.MinFiles, *typed.Compaction.Codec), "true 4 20snappy")

	client.Create("managed", byDay)
	client.Add("managed", "day=1/", 2)
	client.Add("managed", "day=2/", 1)
	d.weir(t, "compact managed")
	weirtest.WantWords(t, d.weir(t, "status managed"), "1 waiting in the group nobody")
	job := client.Poll("group=nobody&table=managed")[0]
	client.Fail(job, api.Failure{BadInputs: []string{"day=1/000000"}, Reason: "torn"})
	weirtest.WantWords(t, d.weir(t, "quarantine managed"), "day=1/000000", "torn")
	output, _ := d.command(t, weir(t), "verify", "managed").CombinedOutput()
	weirtest.WantWords(t, string(output), "is quarantined", "not sound")
	d.weir(t, "quarantine managed --remove")
	d.weir(t, "remove managed day=1/000001 --partition day=2")
	weirtest.Equal(t, "files", client.Table("managed").Files, 0)
	weirtest.WantWords(t, d.weir(t, "restore managed --to-version 2"), "brought back 3 files")
	d.weir(t, "delete managed")
	weirtest.WantWords(t, d.weir(t, "tables --deleted"), "KEPT UNTIL", "managed")
	weirtest.WantWords(t, d.weir(t, "doctor"), "ok    Postgres keeps sessions", "ok    S3 deletes")
	weirtest.WantWords(t, d.weir(t, "undelete managed"), "3 files")
}
