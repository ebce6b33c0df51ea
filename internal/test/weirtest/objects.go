package weirtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/objects"
)

// OpenObjects opens only the object store of Stores, which needs no migrated database.
func (e *Env) OpenObjects() *Env {
	e.T.Helper()
	store, err := objects.Open(e.Config.S3)
	Must(e.T, err)
	e.T.Cleanup(store.Close)
	e.Stores.Objects = store
	return e
}

// Keys lists the objects under a prefix.
func (e *Env) Keys(prefix objectkey.Location) (keys []string) {
	e.T.Helper()
	for object, err := range e.Stores.Objects.List(e.T.Context(), prefix, "") {
		Must(e.T, err)
		keys = append(keys, object.Key)
	}
	return keys
}

// Put writes an object.
func (e *Env) Put(at objectkey.Location, data []byte) {
	e.T.Helper()
	Must(e.T, e.Stores.Objects.Put(e.T.Context(), at, data))
}

// Get reads an object.
func (e *Env) Get(at objectkey.Location) []byte {
	e.T.Helper()
	data, err := e.Stores.Objects.Get(e.T.Context(), at, 1<<30)
	Must(e.T, err)
	return data
}

// Intercept sees a request to the object store, and reports whether it has answered.
type Intercept func(http.ResponseWriter, *http.Request) bool

// FrontS3 returns the URL of a proxy for the object store, which passes on what intercept has not answered.
func (e *Env) FrontS3(intercept Intercept) string {
	e.T.Helper()
	target, err := url.Parse(server.LocalStores(e.Stack).S3.Endpoint)
	Must(e.T, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, req *http.Request) {
		if !intercept(reply, req) {
			proxy.ServeHTTP(reply, req)
		}
	}))
	e.T.Cleanup(front.Close)
	return front.URL
}

// RefuseS3 answers with an error as S3 does, and returns true for an Intercept.
func RefuseS3(reply http.ResponseWriter, status int, code, message string) bool {
	reply.WriteHeader(status)
	_, _ = fmt.Fprintf(reply, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	return true
}

// RefuseDeltaWrites is an Intercept that fails writes to Delta logs while refusing is set.
func RefuseDeltaWrites(refusing *atomic.Bool, status int, code string) Intercept {
	return func(reply http.ResponseWriter, req *http.Request) bool {
		writesDelta := req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/_delta_log/")
		return refusing.Load() && writesDelta && RefuseS3(reply, status, code, "no")
	}
}
