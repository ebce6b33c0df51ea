package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

// Postgres reads no member of JSON that has a NUL anywhere. So each such text must be refused, or stop no query.
func TestANulStopsNoLaterWork(t *testing.T) {
	env, weir := start(t, `{`+mailColumns+`}`)
	catalog := newAppender(t, env, weir.Client, "t")
	addFile(weir, mailRow(1, "bo"))

	weir.AwaitErasure("t", weir.Erase("t", `{"where": {"mail": ["a\u0000b"]}}`), "to delete the old files")
	weir.Erase("t", eraseAnn)
	_, err := env.Stores.DB.ClockSteppedBack(t.Context())
	weirtest.Must(t, err)

	update := func(text string) weirtest.Reply {
		return catalog.send(`{"requirements": [], "updates": [` + text + `]}`)
	}
	for what, reply := range map[string]weirtest.Reply{
		"a property":        update(`{"action": "set-properties", "updates": {"owner": "a\u0000b"}}`),
		"a property's name": update(`{"action": "set-properties", "updates": {"a\u0000b": "me"}}`),
		"a tag":             update(fmt.Sprintf(`{"action": "set-snapshot-ref", "ref-name": "a\u0000b", "type": "tag", "snapshot-id": %d}`, catalog.load().Current().ID)),
		"a column's doc": update(`{"action": "add-schema", "schema": {"type": "struct", "fields": [
			{"id": 1, "name": "id", "type": "long", "required": false, "doc": "a\u0000b"}, {"id": 2, "name": "mail", "type": "string", "required": false}]}},
			{"action": "set-current-schema", "schema-id": -1}`),
		"a group":           weir.Do("PATCH /tables/t", `{"compaction": {"groups": [{"name": "a\u0000b"}]}}`),
		"a revert's prefix": weir.Do("POST /tables/t/revert", `{"id": "r", "fromVersion": 1, "idPrefix": "a\u0000b"}`),
		"a revert's writer": weir.Do("POST /tables/t/revert", `{"id": "s", "fromVersion": 1, "by": "a\u0000b"}`),
	} {
		if reply.Status != 400 || !regexp.MustCompile(`NUL|must match|\\x00`).Match(reply.Body) {
			t.Errorf("%s got %d: %s", what, reply.Status, reply.Body)
		}
	}
	weir.Do("POST /tables/t/events", `{"id": 2, "a\u0000b": 1}`).Want(200)
	weir.Do("GET /iceberg/v1/namespaces/default/tables", "").Want(200)
	weir.Do("DELETE /tables/t", "").Want(204)
	weir.Do("POST /tables/t/undelete", "").Want(200)
	wantSound(env, "t")
}
