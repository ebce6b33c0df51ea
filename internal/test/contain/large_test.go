package contain

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const filesPerCommit = 10_000

func wantPeakBelow(t *testing.T, p *proctest.Process, megabytes int64) {
	t.Helper()
	if peak := p.PeakBytes() / 1e6; peak >= megabytes {
		t.Errorf("the peak is %d MB, want less than %d", peak, megabytes)
	}
}

// seed adds files with long names, which take the memory of many more.
func seed(c *weirtest.Client, route string, files int) {
	for n := range files / filesPerCommit {
		prefix := fmt.Sprintf("p=a/%s-%d-", strings.Repeat("f", 200), n)
		c.Do("POST /tables/t/"+route, weirtest.JSON(api.Commit{Add: weirtest.Files(prefix, filesPerCommit)})).Want(200)
	}
}

func TestWorkOnManyFilesTakesBoundedMemory(t *testing.T) {
	const files = 80_000
	env := newEnv(t)
	// By default, garbage alone may take a replica past this test's bound. With a lower limit, only what it holds can.
	command := subject.ServeCommand(t, env.Config.StoreConfig)
	command.Env = append(command.Env, "GOMEMLIMIT=220MiB")
	replica := proctest.Run(t, "replica", command)
	c := env.Client(replica.URL(), "")
	c.Create("t", withSchema)
	seed(c, "commits", files)
	c.AwaitPublished("t")
	weirtest.Must(t, errors.Join(replica.Stop(), replica.Start(t.Context())))

	c.Patch("t", `{"compaction": {"enabled": true}, "throttle": {"stopFiles": 0}}`)
	c.Do("POST /tables/t/compactions", `{}`).Want(202)
	c.Do("PUT /tables/t/stages/s", `{}`).Want(201)
	weirtest.Equal(t, "jobs that the stage has left waiting", len(c.Jobs("t", "queued")), 0)
	c.Do("DELETE /tables/t/stages/s", "").Want(204)
	c.Do("POST /tables/t/compactions", `{}`).Want(202)
	replacement := api.Commit{RemovePartitions: []api.Partition{{"p": new("a")}}, Add: weirtest.Files("p=a/new", 1)}
	receipt, err := c.Conn.CommitAndWait(t.Context(), "t", replacement)
	weirtest.Must(t, err)
	c.AwaitPublished("t")
	weirtest.Eventually(t, "a snapshot covers the commit", func() bool {
		return env.Count(`SELECT count(*) FROM tables WHERE (head->'snapshots'->>'through')::bigint = version`) == 1
	})
	logged := weirtest.As[api.LogPage](c.Do(fmt.Sprint("GET /tables/t/log?after=", receipt.Version-1), "").Want(200)).Entries[0].Commits[0]
	wantPeakBelow(t, replica, 320)

	weirtest.Equal(t, "removed and added in the log", []int{len(logged.Removed), len(logged.Added)}, []int{files, 1})
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), 1)
	weirtest.Equal(t, "jobs that the commit has left waiting", len(c.Jobs("t", "queued")), 0)
	awaitFiles(t, c, 1)
	subject.Output(env, "rebuild", "t")
	weirtest.Equal(t, "files after a rebuild", weirtest.Paths(c.List("t")), []string{"p=a/new000000"})
}

func TestALargeStageIsPublishedWholeOrNotAtAll(t *testing.T) {
	const files = 30_000
	env := newEnv(t)
	_, c := start(env, withSchema)
	c.Add("t", "p=z/", 2)
	stage := func(name, removed string) {
		c.Do("PUT /tables/t/stages/"+name, `{}`).Want(201)
		seed(c, "stages/"+name+"/changes", files)
		c.Do("POST /tables/t/stages/"+name+"/changes", weirtest.JSON(api.Commit{Remove: []string{removed}})).Want(200)
	}
	// The removal is last in order, so it is in the last part.
	stage("late", "p=z/000000")
	c.Commit("t", api.Commit{Remove: []string{"p=z/000000"}})
	c.Do("POST /tables/t/stages/late/publish", "").WantProblem(409, "file_not_found", "p=z/000000")
	weirtest.Equal(t, "files", len(c.List("t")), 1)

	stage("sound", "p=z/000001")
	first := weirtest.As[api.Receipt](c.Do("POST /tables/t/stages/sound/publish", "").Want(200))
	weirtest.Equal(t, "a repeat", weirtest.As[api.Receipt](c.Do("POST /tables/t/stages/sound/publish", "").Want(200)), first)
	awaitFiles(t, c, files)
	logged := weirtest.As[api.LogPage](c.Do("GET /tables/t/log?after=2", "").Want(200)).Entries[0].Commits[0]
	weirtest.Equal(t, "removed and added in the log", []int{len(logged.Removed), len(logged.Added)}, []int{1, files})
	c.AwaitPublished("t")
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), files)
	subject.Output(env, "rebuild", "t")
	weirtest.Equal(t, "files after a rebuild", len(c.List("t")), files)
}

func TestClientsThatDoNotReadCostLittleAndAreCutOff(t *testing.T) {
	const clients = 40
	env := newEnv(t)
	replica, c := start(env, `{"partitionBy": ["p"], "compaction": {"enabled": false}}`)
	// A page is larger than what the sockets between the two can hold.
	for n := range 2 {
		c.Add("t", fmt.Sprintf("p=a/%s%d-", strings.Repeat("folder/", 100), n), filesPerCommit/2)
	}
	var conns []net.Conn
	for range clients {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", replica.Addr())
		weirtest.Must(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "GET /tables/t/files?limit=10000 HTTP/1.1\r\nHost: %s\r\n\r\n", replica.Addr())
		weirtest.Must(t, err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		_, err := conn.Read(make([]byte, 1))
		weirtest.Must(t, err)
	}
	wantPeakBelow(t, replica, 512)
	weirtest.Equal(t, "files for a client that reads", len(c.List("t")), filesPerCommit)
	// Once the server has closed a connection, writing to it fails.
	weirtest.Eventually(t, "the first client is cut off", func() bool {
		_, err := conns[0].Write([]byte("\r\n"))
		return err != nil
	})
}

func TestLargeVersionsArePublishedFromTheirPartsIfTheirObjectsAreLost(t *testing.T) {
	const files = 30_000
	env := newEnv(t)
	refuse(env, func(r *http.Request, _ string) (int, string) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/w-") {
			return http.StatusNotFound, "NoSuchKey"
		}
		return 0, ""
	})
	_, c := start(env, withSchema)
	c.Add("t", "p=z/", 2)
	c.Do("PUT /tables/t/stages/s", `{}`).Want(201)
	seed(c, "stages/s/changes", files)
	c.Do("POST /tables/t/stages/s/publish", "").Want(200)
	c.AwaitPublished("t")
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), files+2)

	commit := api.Commit{RemovePartitions: []api.Partition{{"p": new("a")}}, Remove: []string{"p=z/000000"}, Add: weirtest.Files("p=a/new", 3)}
	_, err := c.Conn.CommitAndWait(t.Context(), "t", commit)
	weirtest.Must(t, err)
	c.AwaitPublished("t")
	weirtest.Equal(t, "files in the Delta log", deltaFiles(env), 4)
}
