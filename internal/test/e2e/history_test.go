package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/lightclient"
	"github.com/weir/weir/internal/test/weirtest"
)

const autoTable = `{` + rowColumns + `}`

func TestByDefaultOnlyWritersThatReadConflict(t *testing.T) {
	env, weir := start(t, autoTable)
	a := newAppender(t, env, weir.Client, "t")
	first, second, blind := a.prepare("a", nil), a.prepare("b", nil), a.prepare("c", nil)
	weir.Append("t", "", row(1))
	a.send(first).Want(200)
	a.send(second).Want(409)
	weir.Do("POST "+lightclient.Route("t"), blind, "User-Agent: PyIceberg/0.11.1").Want(409)
	weir.Do("POST "+lightclient.Route("t"), a.prepare("d", nil), "User-Agent: PyIceberg/0.12.0").Want(200)

	// Another replica must find a base that has a client's id.
	other := newAppender(t, env, env.Start().Client, "t")
	other.load()
	stale := a.prepare("stale", nil)
	a.send(a.prepare("e", nil)).Want(200)
	other.send(a.prepare("f", nil)).Want(200)
	weir.Do("POST "+lightclient.Route("t"), stale, "User-Agent: PyIceberg/0.12.0").Want(200)
}

func TestARepeatOfASinksBatchSucceedsAndAddsNothing(t *testing.T) {
	env, weir := start(t, autoTable)
	a := newAppender(t, env, weir.Client, "t")
	spark := map[string]string{"spark.sql.streaming.queryId": "q", "spark.sql.streaming.epochId": "4"}
	flink := map[string]string{"flink.job-id": "j", "flink.max-committed-checkpoint-id": "1"}
	for _, path := range []string{"a", "written again"} {
		a.send(a.prepare(path, spark)).Want(200)
		a.send(a.prepare("b", flink)).Want(200)
	}
	equal(t, "files", a.paths(a.load().Current()), []string{"a", "b"})
}

func TestLargeVersionsKeepTheChainOfSnapshots(t *testing.T) {
	env, weir := start(t, `{`+rowColumns+`, "compaction": {"enabled": false}}`)
	a := newAppender(t, env, weir.Client, "t")
	weir.Add("t", "first", 1)
	a.load()
	weir.Add("t", "bad", 2)
	weir.Do("POST /tables/t/revert", `{"fromVersion": 2}`).Want(200)
	for _, prefix := range []string{"x", "y", "z"} {
		weir.Add("t", prefix, 7000)
	}
	weir.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}})
	weir.Add("t", "last", 1)

	var operations []string
	var parent int64
	snapshots := a.load().Metadata.Snapshots
	for _, s := range snapshots {
		equal(t, "the parent", s.Parent, parent)
		operations, parent = append(operations, s.Summary["operation"]), s.ID
	}
	equal(t, "operations", slices.Compact(operations), []string{"append", "delete", "append", "overwrite", "append"})
	equal(t, "files after the revert", a.paths(snapshots[2]), []string{"first000000"})
	equal(t, "files at last", a.paths(a.load().Current()), []string{"last000000"})
}

func TestARollbackIsARestore(t *testing.T) {
	env, weir := start(t, autoTable)
	a := newAppender(t, env, weir.Client, "t")
	a.send(a.prepare("a", nil)).Want(200)
	target := a.load().Current().ID
	a.send(a.prepare("b", nil)).Want(200)
	rollback := func(to int64) string {
		return fmt.Sprintf(`{"requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": %d}],
			"updates": [{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": %d}]}`, a.load().Current().ID, to)
	}
	a.send(rollback(12345)).Want(400)
	stale, inPlace := rollback(target), rollback(a.load().Current().ID)
	a.send(a.prepare("unseen", nil)).Want(200)
	a.send(inPlace).Want(200)
	equal(t, "files after a rollback to where the writer was", weir.Table("t").Files, 3)
	a.send(stale).Want(409)
	request := rollback(target)
	a.send(request).Want(200)
	a.send(a.prepare("c", nil)).Want(200)
	a.send(request).Want(200)
	equal(t, "files", a.paths(a.load().Current()), []string{"a", "c"})
}

func TestWhatOtherEnginesNeedOfATable(t *testing.T) {
	_, weir := start(t, autoTable)
	type answer struct {
		Metadata    jsontext.Value    `json:"metadata"`
		Location    string            `json:"metadata-location"`
		Config      map[string]string `json:"config"`
		Credentials []struct {
			Prefix string            `json:"prefix"`
			Config map[string]string `json:"config"`
		} `json:"storage-credentials"`
	}
	load := func(userAgent string) answer {
		return weirtest.As[answer](weir.Do("GET /iceberg/v1/namespaces/Default/tables/T", "",
			"X-Iceberg-Access-Delegation: vended-credentials", "User-Agent: "+userAgent).Want(200))
	}
	loaded := load("duckdb")
	equal(t, "the name of "+loaded.Location, regexp.MustCompile(`/\d{5}-[0-9a-f-]{36}\.metadata\.json$`).MatchString(loaded.Location), true)
	if loaded.Config["s3.access-key-id"] == "" {
		t.Skip("the embedded S3 server has no STS")
	}
	equal(t, "the region", loaded.Config["s3.region"], "us-east-1")
	equal(t, "an endpoint that would override the user's", load("PyIceberg/0.12.0").Config["s3.endpoint"], "")
	renewed := weirtest.As[answer](weir.Do("GET /iceberg/"+loaded.Config["client.refresh-credentials-endpoint"], "").Want(200))
	equal(t, "renewed keys", renewed.Credentials[0].Config["s3.session-token"] != "", true)
}
