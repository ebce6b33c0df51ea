package contain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// startWithTokens has the table t, and returns a client for a token.
func startWithTokens(t *testing.T, env *weirtest.Env, tokens string) (as func(token string) *weirtest.Client) {
	replica, _ := subject.Serve(env, "replica", "--tokens-file", proctest.WriteFile(t, "tokens", "admin root\n"+tokens))
	as = func(token string) *weirtest.Client { return env.Client(replica.URL(), token) }
	as("root").Create("t", idTable)
	return as
}

const appendAs = `
def append_as(url, token):
    import pyarrow as pa
    store = {"s3.endpoint": storage["aws_endpoint_url"], "s3.region": storage["aws_region"]}
    table = RestCatalog("weir", uri=url + "/iceberg", token=token, **store).load_table("default.t")
    for n in (1, 2):
        table.append(pa.table({"id": [n]}))
    return sorted(table.scan().to_arrow()["id"].to_pylist())
`

func TestAnAppendersKeysPutOnlyInItsOwnFolder(t *testing.T) {
	env := newEnv(t)
	if env.Stack.EmbeddedS3 {
		t.Skip("the embedded S3 server has no STS")
	}
	as := startWithTokens(t, env, "appender a name=shop:eu\nappender b\nappender c")
	as("root").Commit("t", api.Commit{Add: []api.File{storeRows(env, as("root"), "theirs", `{"id": 100}`)}})
	keys := func(token string) api.Credentials {
		return weirtest.As[api.Credentials](as(token).Do("POST /tables/t/credentials", "").Want(200))
	}
	puts := func(keys api.Credentials, path string) bool {
		client, err := minio.New(strings.TrimPrefix(env.Config.S3.Endpoint, "http://"), &minio.Options{
			Region: keys.Region, Creds: credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		})
		weirtest.Must(t, err)
		_, err = client.PutObject(t.Context(), env.Config.Bucket, place(env, path).Key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err == nil
	}
	a, b, c := keys("a"), keys("b"), keys("c")
	weirtest.Equal(t, "over another's file", puts(a, "theirs"), false)
	weirtest.Equal(t, "into its own folder", puts(a, a.Prefix+"x") && puts(b, b.Prefix+"x"), true)
	weirtest.Equal(t, "into another's folder", puts(b, a.Prefix+"x") || puts(c, b.Prefix+"x"), false)

	weirtest.Equal(t, "what PyIceberg reads", icebergtest.NewPyIceberg(env, as("a").URL, appendAs).Run("append_as", "a"), "[1, 2, 100]")
}

func moving(source string, from int) string {
	return fmt.Sprintf("POST /tables/t/rows?source=%s&from=%d&to=%d", source, from, from+1)
}

func TestAnOffsetBelongsToTheFirstTokenThatMovesIt(t *testing.T) {
	as := startWithTokens(t, newEnv(t), "appender a name=ann\nappender a2 name=ann\nappender b\nappender c\nwriter w")
	const row = `{"id": 1}`
	for token, source := range map[string]string{"a": "anns", "b": "bs", "w": "writers"} {
		as(token).Do(moving(source, 0), row).Want(200)
		as("c").Do(moving(source, 1), row).WantProblem(403, "forbidden", source)
	}
	as("c").Do("POST /tables/t/commits", `{"offsets": [{"source": "anns", "from": 1, "to": 9}]}`).WantProblem(403, "forbidden", `"ann"`)
	bulk := as("c").Do("POST /commits", `{"commits": [{"table": "t", "offsets": [{"source": "anns", "from": 1, "to": 9}]}]}`)
	weirtest.Equal(t, "in bulk", weirtest.As[api.ReceiptList](bulk).Results[0].Error.Code, "forbidden")

	// A writer may mend it, and it stays its owner's, whose token may have been replaced.
	as("w").Do(moving("anns", 1), row).Want(200)
	as("a2").Do(moving("anns", 2), row).Want(200)
	as("root").Do(moving("weir-put:1", 0), row).Want(200)
	as("c").Do(moving("weir-put:1", 1), row).Want(200)
	weirtest.Equal(t, "rows", as("root").Table("t").Rows, 7)
}

func TestASenderSeesOnlyWhatItHasSent(t *testing.T) {
	as := startWithTokens(t, newEnv(t), "sender s name=shop\nsender other\nsender both tables=t\nreader both tables=u")
	as("s").Do(moving("shops", 0)+"&id=mine", `{"id": 1}`).Want(200)
	as("other").Do(moving("others", 0)+"&id=theirs", `{"id": 2}`).Want(200)
	as("other").Do(moving("shops", 1), `{"id": 3}`).WantProblem(403, "forbidden")

	as("s").Do("GET /tables/t/commits/mine", "").Want(200)
	as("other").Do("GET /tables/t/commits/theirs", "").Want(200)
	as("s").Do("GET /tables/t/commits/theirs", "").WantProblem(403, "forbidden")
	offsets := weirtest.As[api.OffsetPage](as("s").Do("GET /tables/t/offsets", "").Want(200)).Offsets
	weirtest.Equal(t, "offsets", offsets, []api.Offset{{Source: "shops", Offset: 1, Owner: "shop"}})
	as("s").Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(403)
	weirtest.Equal(t, "tables for a token that only sends to t", len(weirtest.As[api.TablePage](as("both").Do("GET /tables", "")).Tables), 0)
}
