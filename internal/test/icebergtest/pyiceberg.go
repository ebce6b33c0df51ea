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

// PyIceberg is a Python process of one test.
type PyIceberg struct {
	env         *weirtest.Env
	url, source string
	process     pyproc.Process
}

// NewPyIceberg makes one for a replica, with the functions in source.
func NewPyIceberg(env *weirtest.Env, url, source string) *PyIceberg {
	weirtest.Tool(env.T, "iceberg", "python")
	p := &PyIceberg{env: env, url: url, source: source, process: pyproc.Process{ToolSet: "iceberg", Program: prelude}}
	env.T.Cleanup(p.process.Close)
	return p
}

// Run calls a function with the replica's URL and the arguments, and returns its result as JSON.
func (p *PyIceberg) Run(function string, args ...string) string {
	p.env.T.Helper()
	return string(pyproc.Call[jsontext.Value](p.env, &p.process, p.source, function, append([]string{p.url}, args...)...))
}

// IDs reads the column id through a filter, which may be empty. They come sorted.
func (p *PyIceberg) IDs(name, filter string) []int64 {
	p.env.T.Helper()
	return pyproc.Call[[]int64](p.env, &p.process, "", "read_ids", p.url, name, filter)
}
