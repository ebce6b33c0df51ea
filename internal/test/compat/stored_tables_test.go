package compat

import (
	"net/http"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const nestedSchema = `[
	{"name": "day", "type": "date"},
	{"name": "price", "type": "decimal(9,2)"},
	{"name": "seen", "type": "timestamp_ntz"},
	{"name": "tags", "type": {"type": "array", "elementType": "string", "containsNull": true}},
	{"name": "buyer", "type": {"type": "struct", "fields": [
		{"name": "name", "type": "string", "nullable": true, "metadata": {}},
		{"name": "visits", "nullable": true, "metadata": {}, "type": {
			"type": "map", "keyType": "string", "valueContainsNull": true,
			"valueType": {"type": "array", "elementType": "long", "containsNull": true}}}]}}]`

// everySetting leaves none at its default.
const everySetting = `{
	"schema": [{"name": "day", "type": "date"}, {"name": "n", "type": "long"}],
	"partitionBy": ["day"], "sortBy": ["n"], "verifyFiles": true,
	"batching": {"maxCommits": 7, "windowMs": 5},
	"compaction": {
		"enabled": false, "ratio": 1.5, "minFiles": 3, "maxFiles": 30, "targetBytes": 1000000, "maxAgeSeconds": 70,
		"leaseSeconds": 40, "stallSeconds": 80, "maxAttempts": 5, "allowRowChange": true,
		"groups": [{"name": "small", "maxBytes": 1000}, {"name": "large", "maxBytes": 0}]},
	"throttle": {"slowFiles": 50, "stopFiles": 60},
	"retention": {"deleteFiles": false, "removedFileSeconds": 1000, "commitSeconds": 2000, "logSeconds": 3000},
	"stages": {"foldRemovals": 9}}`

func TestTablesKeepTheirSettings(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		bodies := map[string]string{
			"plain":   `{}`,
			"tuned":   everySetting,
			"nested":  `{"partitionBy": ["day"], "schema": ` + nestedSchema + `}`,
			"placed":  `{"location": "s3://` + old.env.Config.Bucket + `/elsewhere/"}`,
			"patched": `{"schema": [{"name": "a", "type": "long"}]}`,
		}
		for name, body := range bodies {
			old.Create(name, body)
		}
		old.Patch("patched", `{"schema": [{"name": "a", "type": "long"}, {"name": "b", "type": "string"}], "compaction": {"minFiles": 20}}`)
		before := transcript{to: old}
		for name, body := range bodies {
			before.do(http.StatusOK, "GET /tables/"+name, "")
			before.do(http.StatusOK, "PUT /tables/"+name, body)
		}
		before.do(http.StatusOK, "GET /tables", "")

		current := old.upgrade()
		before.wantSameFrom(current)
		for name := range bodies {
			current.Do("PUT /tables/"+name, `{"batching": {"maxCommits": 1}}`).WantProblem(http.StatusConflict, "table_exists")
			// This stores the settings in today's form.
			current.Patch(name, `{}`)
		}
		// A schema may only be repeated or extended, so the stored one must equal its text.
		current.Patch("nested", `{"schema": `+nestedSchema+`}`)
		before.wantSameFrom(current)
	})
}

func TestADeletedTableStaysApartFromTheNextOfItsName(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		old := startReleased(t, release)
		former := old.Create("t", `{`+sampleColumns+`}`).Location
		old.commitSample("t", 1)
		old.Do("DELETE /tables/t", "").Want(http.StatusNoContent)

		current := old.upgrade()
		current.Do("GET /tables/t", "").WantProblem(http.StatusNotFound, "table_not_found")
		weirtest.Equal(t, "the new table has another folder", current.Create("t", `{`+sampleColumns+`}`).Location != former, true)
		current.commitSample("t", 2)
		current.AwaitPublished("t")
		current.wantDeltaRows("t", 2)
	})
}
