package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestCreatingIsIdempotent(t *testing.T) {
	env, weir := start(t, `{"compaction": {"minFiles": 20}}`)
	created := weir.Table("t")
	equal(t, "location", created.Location, "s3://"+env.Config.Bucket+"/tables/t/")
	equal(t, "defaults beside a setting", []int64{*created.Compaction.MinFiles, *created.Compaction.MaxFiles}, []int64{20, 100})

	weir.Patch("t", `{"compaction": {"maxFiles": 50}}`)
	weir.Do("PUT /tables/t", "\xef\xbb\xbf{ \"compaction\":\r\n{\"minFiles\":20}}").Want(200)
	weir.Do("PUT /tables/t", `{}`).WantProblem(409, "table_exists")
	patched := weir.Table("t")
	equal(t, "merged settings", []int64{*patched.Compaction.MinFiles, *patched.Compaction.MaxFiles}, []int64{20, 50})
	equal(t, "a reply sent back as a patch", weir.Patch("t", weirtest.JSON(patched)), patched)
}

func TestANameUsedAgainIsAnotherTable(t *testing.T) {
	env, weir := start(t, `{}`)
	other := env.Start()
	first := weir.Table("t")
	other.Do("POST /tables/t/commits", adding("c", "a")).Want(200)

	weir.Do("DELETE /tables/t", "").Want(204)
	other.Do("GET /tables/t", "").WantProblem(404, "table_not_found")
	second := weir.Create("t", `{}`)
	if second.Location == first.Location || second.Version != 0 {
		t.Fatalf("the new table is %+v", second)
	}
	other.Do("POST /tables/t/commits", adding("c", "b")).Want(200)
	equal(t, "files", weirtest.Paths(weir.List("t")), []string{"b"})
}

func TestLocationsStayApart(t *testing.T) {
	env, weir := start(t, `{}`)
	at := func(key string) string { return fmt.Sprintf(`{"location": "s3://%s/%s"}`, env.Config.Bucket, key) }
	given := weir.Create("given", at("lake/a"))
	equal(t, "deleteFiles", *given.Retention.DeleteFiles, false)
	weir.Create("neighbour", at("lake/a2"))
	env.Put(env.Stores.Own("delta/_delta_log/00000000000000000000.json"), []byte("{}"))
	for _, key := range []string{"lake/a/", "lake", "lake/a/b", "tables/t", "tables", "", "_weir/x", "delta"} {
		weir.Do("PUT /tables/u", at(key)).WantProblem(409, "location_in_use")
	}
	weir.Do("PUT /tables/u", `{"location": "s3://no-such-bucket/x"}`).WantProblem(400, "invalid_request", "location")
}

func TestBadSettingsNameTheirField(t *testing.T) {
	_, weir := start(t, `{"schema": [{"name": "day", "type": "date"}, {"name": "n", "type": "long"}], "partitionBy": ["day"]}`)
	for body, field := range map[string]string{
		``:                                               "empty",
		`{"partitionBy": [" day"]}`:                      "partitionBy",
		`[]`:                                             "object",
		`{"compaction": {"minfiles": 3}}`:                "minfiles",
		`{"compaction": {"minFiles": 1}}`:                "minFiles",
		`{"compaction": {"minFiles": "3"}}`:              "compaction.minFiles",
		`{"compaction": {"maxFiles": 5}}`:                "maxFiles",
		`{"compaction": {"leaseSeconds": 0}}`:            "leaseSeconds",
		`{"throttle": {"slowFiles": 30000}}`:             "slowFiles",
		`{"throttle": {"slowFiles": 5, "stopFiles": 0}}`: "slowFiles",
		`{"compaction": {"groups": []}}`:                 "groups",
		`{"schema": [{"name":"a","type":"x"}]}`:          "schema[0]",
	} {
		weir.Do("PUT /tables/u", body).WantProblem(400, "invalid_request", field)
		weir.Do("PATCH /tables/t", body).WantProblem(400, "invalid_request", field)
	}
	weir.Do("PUT /tables/Upper", `{}`).WantProblem(400, "invalid_request", "name")
	weir.Do("PATCH /tables/t", `{"partitionBy": []}`).WantProblem(400, "invalid_request", "partitionBy")
	grown := weir.Patch("t", `{"schema": [{"name": "day", "type": "date"}, {"name": "n", "type": "long"}, {"name": "s", "type": "string"}]}`)
	equal(t, "columns", len(grown.Schema), 3)
}

func TestTablesArePaged(t *testing.T) {
	_, weir := start(t, `{}`)
	weir.Create("a", `{}`)
	weir.Create("b", `{}`)
	var names []string
	for cursor, more := "", true; more; {
		page := weirtest.As[api.TablePage](weir.Do("GET /tables?limit=2&cursor="+cursor, "").Want(200))
		for _, listed := range page.Tables {
			names = append(names, listed.Name)
		}
		if more = page.NextCursor != nil; more {
			cursor = *page.NextCursor
		}
	}
	equal(t, "names", strings.Join(names, ","), "a,b,t")
	weir.Do("GET /tables?cursor=nonsense", "").WantProblem(400, "invalid_request", "cursor")
	weir.Do("GET /tables?limit=10001", "").WantProblem(400, "invalid_request", "limit")
	weir.Do("GET /tables?limit=x", "").WantProblem(400, "invalid_request", "limit")
}
