package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func shownRows(weir *weirtest.Client, query string) string {
	return weirtest.JSON(weirtest.As[api.RowPage](weir.Do("GET /tables/t/rows?"+query, "").Want(200)).Rows)
}

func TestRowsAreShownNewestFirstAndBounded(t *testing.T) {
	t.Parallel()
	weir := weirtest.New(t).Start().Client
	weir.Create("t", `{"schema": [{"name": "id", "type": "long"}, {"name": "day", "type": "date"}, {"name": "text", "type": "string"}], "partitionBy": ["day"]}`)
	weirtest.Equal(t, "no rows", shownRows(weir, ""), `[]`)
	weir.Append("t", "", `{"id": 9007199254740993, "day": "2026-01-02"}`)
	weirtest.Equal(t, "a row that was answered", shownRows(weir, ""), `[{"id":9007199254740993,"day":"2026-01-02"}]`)
	weir.Append("t", "", `{"id": 2, "day": "2026-01-01"} {"id": 3, "day": "2026-01-01"}`)
	weirtest.Equal(t, "the newest", shownRows(weir, "limit=1"), `[{"id":2,"day":"2026-01-01"}]`)

	weir.Append("t", "", strings.Repeat(fmt.Sprintf(`{"text": %q}`, strings.Repeat("a", 1<<20)), 6))
	weirtest.Equal(t, "rows of a megabyte", strings.Count(shownRows(weir, ""), "text"), 4)
	for query, cause := range map[string]string{"limit=0": "from 1 to 1000", "limit=1001": "from 1 to 1000", "key=1": "no key"} {
		weir.Do("GET /tables/t/rows?"+query, "").WantProblem(400, "invalid_request", cause)
	}
	weir.Patch("t", `{"verifyFiles": false}`)
	weir.Add("t", "day=2026-01-01/missing", 1)
	weir.Do("GET /tables/t/rows", "").WantProblem(400, "invalid_file", "missing")
}

func TestTheRowOfAKeyIsShown(t *testing.T) {
	t.Parallel()
	weir := weirtest.New(t).Start().Client
	weir.Create("t", `{"schema": [{"name": "id", "type": "long"}, {"name": "shop", "type": "string"}, {"name": "n", "type": "long"}], "key": ["shop", "id"]}`)
	weir.Append("t", "", `{"id": 1, "shop": "a", "n": 1} {"id": 2, "shop": "a", "n": 1} {"id": 3, "shop": "a", "n": 1}`)
	weir.Drained("t")
	shownRows(weir, "")
	weir.Append("t", "", `{"id": 1, "shop": "a", "n": 2} {"id": 2, "shop": "a", "_op": "delete"}`)
	weirtest.Equal(t, "live rows", shownRows(weir, ""), `[{"id":1,"shop":"a","n":2},{"id":3,"shop":"a","n":1}]`)
	for key, want := range map[string]string{`["a",1]`: `[{"id":1,"shop":"a","n":2}]`, `["a",2]`: `[]`, `["b",1]`: `[]`} {
		weirtest.Equal(t, key, shownRows(weir, "key="+url.QueryEscape(key)), want)
	}
	for key, cause := range map[string]string{`a`: "must be JSON", `1`: "each of the columns", `["a","x"]`: `"id"`, `["a",null]`: `"id"`, `["a",{}]`: `"id"`} {
		weir.Do("GET /tables/t/rows?key="+url.QueryEscape(key), "").WantProblem(400, "invalid_request", cause)
	}
}
