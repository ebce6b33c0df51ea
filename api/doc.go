// Package api is Weir's HTTP API for Go programs: the types, client and server interface generated from openapi.yaml,
// and [Conn], a client that retries and waits for verdicts. Start with [Connect].
//
// It is the only package of this module that is offered to other programs, and it only ever grows.
package api

//go:generate go tool oapi-codegen -config codegen.yaml ../openapi.yaml
