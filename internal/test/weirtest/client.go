package weirtest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/api"
)

// Client sends raw requests, once each, and holds every reply against openapi.yaml.
type Client struct {
	URL string
	// Conn is the retrying client that users get.
	Conn  *api.Conn
	env   *Env
	token string
	http  *http.Client
	// ignoresSpec is set for a server of another release.
	ignoresSpec bool
}

// Client makes a client for a server. The token may be empty.
func (e *Env) Client(url, token string) *Client {
	e.T.Helper()
	conn, err := api.Connect(url, api.WithToken(token))
	Must(e.T, err)
	c := &Client{URL: url, Conn: conn, env: e, token: token, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: patience}}
	e.T.Cleanup(func() { conn.Close(); c.http.CloseIdleConnections() })
	return c
}

// Reply is an answer, or with a status of 0 the lack of one.
type Reply struct {
	Status  int
	Header  http.Header
	Body    []byte
	t       testing.TB
	request string
}

// Do sends a request such as "GET /tables", with headers given as "Name: value". It is safe in any goroutine.
func (c *Client) Do(request, body string, headers ...string) Reply {
	return c.DoContext(context.Background(), request, body, headers...)
}

// DoContext is Do for a request that the test may abandon.
func (c *Client) DoContext(ctx context.Context, request, body string, headers ...string) Reply {
	reply := Reply{t: c.env.T, request: request}
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		reply.Body = []byte(err.Error())
		return reply
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
		if name == "Host" {
			req.Host = value
		}
	}
	response, err := c.http.Do(req)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		reply.Body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		reply.Body = []byte(err.Error())
		return reply
	}
	reply.Status = response.StatusCode
	reply.Header = response.Header
	fromBalancer := reply.Header.Get("Content-Type") == "text/html" && (reply.Status == http.StatusBadGateway || reply.Status == http.StatusGatewayTimeout)
	if c.ignoresSpec || fromBalancer {
		return reply
	}
	if err := checkAgainstSpec(req, reply); err != nil {
		c.env.T.Errorf("%s: the reply breaks openapi.yaml: %v", request, err)
	}
	return reply
}

// Want ends the test unless the reply has this status.
func (r Reply) Want(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%.200s: got %d %.600s, want %d", r.request, r.Status, r.Body, status)
	}
	return r
}

// WantProblem ends the test unless the reply is this problem, with a detail that holds all the given words.
func (r Reply) WantProblem(status int, code string, words ...string) Reply {
	r.t.Helper()
	problem := As[api.Problem](r.Want(status))
	Equal(r.t, r.request+": "+problem.Detail, problem.Code, code)
	for _, word := range words {
		if !strings.Contains(problem.Detail, word) {
			r.t.Fatalf("%.200s: the detail %q does not say %q", r.request, problem.Detail, word)
		}
	}
	return r
}

// As decodes a reply, which must have no field that T lacks.
func As[T any](r Reply) (value T) {
	r.t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		r.t.Fatalf("%.200s: %v in %d %.600s", r.request, err, r.Status, r.Body)
	}
	return value
}

// JSON encodes a request's body.
func JSON[T any](value T) string {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(body)
}
