package uitest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestDiagnosisInBrowser(t *testing.T) {
	t.Parallel()
	browse := browser(t)
	env := weirtest.New(t)
	open, guarded := env.Start(), env.Start(env.WithTokens(tokens))

	open.Create("broken", `{}`)
	open.Add("broken", "gone", 12)
	stop := open.Compactor()
	weirtest.Eventually(t, "all are quarantined", func() bool { return *open.Table("broken").Quarantined == 12 })
	stop()
	for _, file := range weirtest.As[api.QuarantinePage](open.Do("GET /tables/broken/quarantine", "")).Files {
		weirtest.Equal(t, "other files in the reason "+file.Reason, strings.Count(strings.ReplaceAll(file.Reason, file.Path, ""), "gone"), 0)
	}
	env.Exec(`INSERT INTO dead_letters VALUES ($1, 'the store has lost it', 'key', now())`, env.Table("broken").ID+"object-1")

	open.Create("grouped", `{"throttle": {"slowFiles": 10, "stopFiles": 1000},
		"compaction": {"groups": [{"name": "default", "maxBytes": 1}, {"name": "large"}]}}`)
	open.Add("grouped", "a", 30)

	open.Create("wide", `{"partitionBy": ["zone", "area"], "compaction": {"enabled": false}}`)
	var pairs []api.File
	for area := range 1100 {
		pairs = append(pairs, weirtest.Files(fmt.Sprintf("zone=%s/area=%d/f", strings.Repeat("x", 80), area), 2)...)
	}
	open.Commit("wide", api.Commit{Add: pairs})

	longName := strings.Repeat("long", 15)
	open.Create(longName, `{}`)
	for i := range 30 {
		open.Create(fmt.Sprintf("shop.filler%02d", i), `{}`)
	}
	open.Create("shop.orders", `{"verifyFiles": false, "schema": [{"name": "tags", "type": {"type": "array", "elementType": "string", "containsNull": true}}]}`)
	open.Commit("shop.orders", api.Commit{Add: []api.File{{Path: "good", Size: 1, Rows: 1200}}})
	env.Client(guarded.URL, "writer-token-0123456789").
		Do("POST /tables/shop.orders/commits", `{"add": [{"path": "bad", "size": 1, "rows": 34}]}`).Want(http.StatusOK)

	browse("diagnosis.mjs", open.URL, guarded.URL, longName)
}

func TestAnOutageShowsInBrowser(t *testing.T) {
	t.Parallel()
	browse := browser(t)
	env := weirtest.NewAlone(t)
	replica := env.Start()
	replica.Create("t", `{}`)
	weirtest.Must(t, env.Stack.Redis.Kill())
	browse("outage.mjs", replica.URL)
}
