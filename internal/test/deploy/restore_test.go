package deploy

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// postgresTool runs the program that lies beside the server's own.
func postgresTool(t *testing.T, name string, args ...string) {
	server, err := localstack.Find("postgres")
	weirtest.Must(t, err)
	server, err = filepath.EvalSymlinks(server)
	weirtest.Must(t, err)
	proctest.Output(t, localstack.Command{Path: filepath.Join(filepath.Dir(server), name), Args: args})
}

const (
	lateIDs  = `{"schema": [{"name": "id", "type": "long"}], "partitionBy": ["bucket(2, id)"], "ingest": {"windowMs": 60000}}`
	lateKeys = `{"schema": [{"name": "id", "type": "long"}], "key": ["id"], "ingest": {"windowMs": 60000}}`
)

// This follows the steps in docs/operations.md.
func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	env := weirtest.NewAlone(t)
	replica, client := proctest.Current.Serve(env, "before")
	client.Create("t", ids)
	send(client, "t", 1, 2)
	deltatest.Await(env, "t")
	weirtest.Equal(t, "ids at the backup", icebergtest.NewPyIceberg(env, replica.URL(), "").IDs("default.t", ""), []int64{1, 2})
	// These rows are committed before the backup, and written after it.
	client.Create("late", lateIDs)
	send(client, "late", 1, 1)
	client.List("late")
	client.Append("late", "", `[{"id": 2}, {"id": 3}, {"id": 2}]`)
	send(client, "late", 4, 4)
	weirtest.Equal(t, "unwritten rows at the backup", env.Table("late").Unwritten.Rows, 4)
	client.Create("keyed", lateKeys)
	send(client, "keyed", 1, 3)
	client.List("keyed")
	client.Append("keyed", "", `[{"id": 2, "_op": "delete"}, {"id": 3}, {"id": 7}]`)
	weirtest.Equal(t, "unwritten changes at the backup", env.Table("keyed").Unwritten.Rows, 3)
	backup := filepath.Join(t.TempDir(), "weir.dump")
	postgresTool(t, "pg_dump", "--format=custom", "--file", backup, env.Config.PostgresURL)

	client.Append("keyed", "", `[{"id": 7, "_op": "delete"}]`)
	client.List("keyed")
	send(client, "late", 100, 100)
	client.List("late")
	weirtest.Eventually(t, "the rows objects are gone", func() bool {
		return len(env.Keys(env.Stores.Own(objectkey.RowsObjects(env.Table("late").ID)))) == 0
	})

	// The work that will be lost has a compaction, a checkpoint and Iceberg snapshots.
	stopCompactor := client.Compactor()
	checkpointed := func() bool {
		return slices.ContainsFunc(env.Keys(env.Table("t").Location), func(key string) bool { return strings.HasSuffix(key, "_last_checkpoint") })
	}
	for id := 100; !checkpointed(); id++ {
		send(client, "t", id, id)
		deltatest.Await(env, "t")
	}
	weirtest.Equal(t, "Iceberg is ahead", len(icebergtest.NewPyIceberg(env, replica.URL(), "").IDs("default.t", "")) > 2, true)
	stopCompactor()
	replica.Terminate()

	weirtest.Must(t, env.Redis().FlushAll(t.Context()).Err())
	restore(t, env, backup)
	wantFailure(env, "run weir rewind", "verify", "t")
	rewound := proctest.Current.Output(env, "rewind")
	weirtest.Equal(t, "rewind names the table", strings.Contains(rewound, "rewound t:"), true)
	weirtest.Equal(t, "rewind counts the rows", strings.Contains(rewound, "brought back 4 unwritten rows"), true)
	weirtest.Equal(t, "a second rewind finds nothing", strings.Contains(proctest.Current.Output(env, "rewind"), "rewound "), false)
	proctest.Current.Output(env, "verify", "t")
	wantInDelta(env, "t", 2, 3)

	replica, client = proctest.Current.Serve(env, "after")
	client.Compactor()
	send(client, "t", 3, 4)
	wantInDelta(env, "t", 4, 10)
	client.List("late")
	wantInDelta(env, "late", 5, 12)
	weirtest.Equal(t, "the keyed table's ids", icebergtest.NewPyIceberg(env, replica.URL(), "").IDs("default.keyed", ""), []int64{1, 3, 7})
	weirtest.Equal(t, "ids in Iceberg", icebergtest.NewPyIceberg(env, replica.URL(), "").IDs("default.t", ""), []int64{1, 2, 3, 4})
	proctest.Current.Output(env, "verify", "t")
}

// restore loads the backup into a new database, and points the installation at that.
func restore(t *testing.T, env *weirtest.Env, backup string) {
	env.Exec("CREATE DATABASE restored")
	database, err := url.Parse(env.Config.PostgresURL)
	weirtest.Must(t, err)
	database.Path = "/restored"
	env.Config.PostgresURL = database.String()
	postgresTool(t, "pg_restore", "--exit-on-error", "--dbname", env.Config.PostgresURL, backup)
	env.Migrate()
}

// wantFailure runs weir, which must fail with these words.
func wantFailure(env *weirtest.Env, words string, args ...string) {
	env.T.Helper()
	weir := proctest.Current.Command(env.T, env.Config.StoreConfig, args...)
	command := exec.CommandContext(env.T.Context(), weir.Path, weir.Args...)
	command.Env = weir.Env
	output, err := command.CombinedOutput()
	if err == nil || !strings.Contains(string(output), words) {
		env.T.Errorf("weir %s did not fail with %q: %v\n%s", args[0], words, err, output)
	}
}

func TestARewindLeavesWhatItWouldHarmAndGoesOn(t *testing.T) {
	t.Parallel()
	env := weirtest.New(t)
	replica, client := proctest.Current.Serve(env, "weir")
	names := []string{"released", "trimmed", "usual"}
	for _, name := range names {
		client.Create(name, ids)
		send(client, name, 1, 1)
		deltatest.Await(env, name)
	}
	replica.Terminate()
	version := func(name string, n int64) objectkey.Location {
		return env.Table(name).Location.Join(delta.Folder + delta.VersionName(n))
	}
	env.Put(version("released", 2), []byte(`{"commitInfo":{"engineInfo":"another"}}`+"\n"))
	for _, name := range names[1:] {
		env.Put(version(name, 2), env.Get(version(name, 1)))
	}
	weirtest.Must(t, env.Stores.Objects.Delete(t.Context(), env.Config.Bucket, []string{version("trimmed", 0).Key}))

	wantFailure(env, "released is not rewound: it has been released", "rewind")
	wantFailure(env, "trimmed is not rewound: its Delta log has been trimmed", "rewind")
	for _, name := range names {
		weirtest.Equal(t, name+" keeps its version", len(env.Keys(version(name, 2))) == 1, name != "usual")
	}
}
