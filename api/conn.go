package api

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	idleConnections = 1024
	// replyTimeout is far beyond the longest wait that a server grants by default.
	replyTimeout = 2 * time.Minute
)

// Conn is a client that is safe for concurrent use. It has every generated call, and sends a request again after a
// connection error or a 429, 502, 503 or 504, with a jittered backoff that honours Retry-After.
//
// A commit that removes files is only safe to send again under an id. [Conn.CommitAndWait] sees to that; with the
// generated calls, give the id yourself.
type Conn struct {
	*ClientWithResponses
	sender *sender
}

// Option configures a [Conn].
type Option func(*sender)

// WithToken sends a bearer token with every request. An empty one is left out.
func WithToken(token string) Option {
	return func(s *sender) { s.token = strings.TrimSpace(token) }
}

// WithDoer sends requests through doer, such as an *http.Client with your own TLS settings. The default keeps
// connections alive for a thousand concurrent calls.
func WithDoer(doer HttpRequestDoer) Option {
	return func(s *sender) { s.doer = doer }
}

// WithPatience bounds how long a request is retried after its first failure; 0 turns retries off. By default it is
// retried until its context ends. The wait for the verdict on an accepted commit is bounded only by the context.
func WithPatience(timeout time.Duration) Option {
	return func(s *sender) { s.retryTimeout = timeout }
}

// WithRetryHook calls hook with the cause before each pause for a retry, from the goroutine that made the call.
func WithRetryHook(hook func(cause error)) Option {
	return func(s *sender) { s.onRetry = hook }
}

// Connect returns a client of the server at a URL such as http://127.0.0.1:8080. It sends nothing yet.
func Connect(serverURL string, options ...Option) (*Conn, error) {
	at, err := url.Parse(serverURL)
	if err != nil || at.Host == "" || at.Scheme != "http" && at.Scheme != "https" {
		return nil, fmt.Errorf("the server's URL must look like http://127.0.0.1:8080, not %q", serverURL)
	}
	s := &sender{doer: newHTTPClient(), retryTimeout: forever}
	for _, option := range options {
		option(s)
	}
	if strings.ContainsFunc(s.token, unicode.IsControl) {
		return nil, errors.New("the token must be one line of text")
	}
	client, err := NewClientWithResponses(serverURL, WithHTTPClient(s))
	if err != nil {
		return nil, err
	}
	return &Conn{ClientWithResponses: client, sender: s}, nil
}

func newHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   idleConnections,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: replyTimeout,
	}}
}

// Close drops idle connections. Calls in progress go on.
func (c *Conn) Close() {
	pool, ok := c.sender.doer.(interface{ CloseIdleConnections() })
	if ok {
		pool.CloseIdleConnections()
	}
}

// Files yields a table's live files in byte order of path, all from one version. params may be nil. An error is the
// last thing yielded.
func (c *Conn) Files(ctx context.Context, table string, params *ListFilesParams) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		var next ListFilesParams
		if params != nil {
			next = *params
		}
		for {
			page, err := Value(c.ListFilesWithResponse(ctx, table, &next))
			if err != nil {
				yield(File{}, err)
				return
			}
			for _, file := range page.Files {
				if !yield(file, nil) {
					return
				}
			}
			next.Cursor = page.NextCursor
			if next.Cursor == nil || *next.Cursor == "" {
				return
			}
		}
	}
}
