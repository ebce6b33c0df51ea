// Package icebergtest runs PyIceberg for tests.
package icebergtest

import (
	_ "embed"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/test/pyproc"
	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed prelude.py
var prelude string

// shared serves a test binary's tests, because its imports are slow.
var shared = pyproc.Process{Program: prelude}

// PyIceberg calls PyIceberg on one replica.
type PyIceberg struct {
	env         *weirtest.Env
	url, source string
	process     *pyproc.Process
}

// NewPyIceberg makes one for a replica, with the functions in source.
func NewPyIceberg(env *weirtest.Env, url, source string) *PyIceberg {
	weirtest.Tool(env.T, "readers", "python")
	return &PyIceberg{env: env, url: url, source: source, process: &shared}
}

// Alone moves to a new process, for a function that forks.
func (p *PyIceberg) Alone() *PyIceberg {
	p.process = &pyproc.Process{Program: prelude}
	p.env.T.Cleanup(p.process.Close)
	return p
}

// Run calls a function with the replica's URL and the arguments, and returns its result as JSON.
func (p *PyIceberg) Run(function string, args ...string) string {
	p.env.T.Helper()
	return string(pyproc.Call[jsontext.Value](p.env, p.process, p.source, function, append([]string{p.url}, args...)...))
}

// IDs reads the column id through a filter, which may be empty. They come sorted.
func (p *PyIceberg) IDs(name, filter string) []int64 {
	p.env.T.Helper()
	return pyproc.Call[[]int64](p.env, p.process, "", "read_ids", p.url, name, filter)
}
