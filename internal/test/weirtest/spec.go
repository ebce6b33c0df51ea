package weirtest

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
)

// checkedBytes keeps the largest replies from the slow validator. As still holds them to the generated types.
const checkedBytes = 64 << 10

// Spec loads openapi.yaml.
var Spec = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile(filepath.Join(Root(), "openapi.yaml"))
})

var specRouter = sync.OnceValues(func() (routers.Router, error) {
	spec, err := Spec()
	if err != nil {
		return nil, err
	}
	anywhere := *spec
	anywhere.Servers = nil
	return legacy.NewRouter(&anywhere)
})

func checkAgainstSpec(request *http.Request, reply Reply) error {
	router, err := specRouter()
	if err != nil {
		return err
	}
	route, parameters, err := router.FindRoute(request)
	if err != nil || len(reply.Body) > checkedBytes {
		return nil //nolint:nilerr // pages and unknown routes are not in the spec
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route},
		Status:                 reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body)),
	})
}

// WantEveryOperation fails the test for each operation that none of the requests, such as "GET /tables", calls.
func WantEveryOperation(t testing.TB, spec *openapi3.T, requests []string) {
	t.Helper()
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			call := regexp.MustCompile("^" + method + " " + parameter.ReplaceAllString(path, `[^/?]+`) + `(\?|$)`)
			if !slices.ContainsFunc(requests, call.MatchString) {
				t.Errorf("nothing calls %s %s", method, path)
			}
		}
	}
}
