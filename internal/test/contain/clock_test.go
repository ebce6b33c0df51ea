package contain

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestNothingGoesEarlyWhilePostgresIsAhead(t *testing.T) {
	t.Parallel()
	env, clock := weirtest.NewWithClock(t)
	env.OpenObjects()
	_, c := start(env, idTable)
	c.Append("t", "id=first", `{"id": 1}`)
	c.Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(200)
	c.Commit("t", api.Commit{RemovePartitions: []api.Partition{{}}})
	c.Do("GET /iceberg/v1/namespaces/default/tables/t", "").Want(200)
	c.AwaitPublished("t")
	c.Create("staged", `{}`)
	c.Do("PUT /tables/staged/stages/s", "").Want(201)
	c.Create("deleted", `{}`)
	c.Do("DELETE /tables/deleted", "").Want(204)
	c.Create("canary", `{`+brief+`}`)
	before := env.Keys(place(env, ""))

	weirtest.Must(t, clock.Set(30*24*time.Hour))
	// Each change of retention brings a visit. The canary's takes as long as the steps that could have come early.
	for i := range 2 {
		c.Patch("t", fmt.Sprintf(`{"retention": {"logSeconds": %d}}`, 600_000+i))
		weirtest.Must(t, clock.Set(0))
		c.Do("POST /tables/canary/commits", weirtest.Adding(fmt.Sprint("canary", i))).Want(200)
		weirtest.Must(t, clock.Set(30*24*time.Hour))
		weirtest.Eventually(t, "the canary's verdict has expired", func() bool {
			return env.Count(`SELECT count(*) FROM verdicts WHERE key LIKE '%canary%'`) == 0
		})
	}
	weirtest.Must(t, clock.Set(0))

	after := env.Keys(place(env, ""))
	weirtest.Equal(t, "objects that are gone", slices.DeleteFunc(before, func(key string) bool { return slices.Contains(after, key) }), []string{})
	weirtest.Equal(t, "the first commit's version", c.Append("t", "id=first", `{"id": 1}`).Version, 1)
	c.Do("GET /tables/t/log?after=0", "").Want(200)
	c.Do("GET /tables/staged/stages/s", "").Want(200)
	c.Do("POST /tables/deleted/undelete", "").Want(200)
}
