package doctest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/weirtest"
)

const collection = "docs/weir.postman_collection.json"

func testPostman(t *testing.T, d *dev) {
	newman := weirtest.Tool(t, "node", "newman")
	for range 2 {
		run(t, d.command(t, newman, "run", inRepo(collection), "--env-var", "baseUrl="+d.url, "--color", "off"))
	}
}

func TestPostmanCallsEveryOperation(t *testing.T) {
	type item struct {
		Item    []item
		Request struct{ Method, URL string }
	}
	var root item
	weirtest.Must(t, json.Unmarshal([]byte(read(t, inRepo(collection))), &root))
	var requests []string
	for _, folder := range root.Item {
		for _, step := range folder.Item {
			requests = append(requests, step.Request.Method+" "+strings.TrimPrefix(step.Request.URL, "{{baseUrl}}"))
		}
	}
	spec, err := weirtest.Spec()
	weirtest.Must(t, err)
	weirtest.WantEveryOperation(t, spec, requests)
}
