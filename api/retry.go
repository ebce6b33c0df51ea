package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
	forever    = time.Duration(math.MaxInt64)
)

// errRetryTimeout tells the caller of pause to stop retrying and return its last failure. Users never see it.
var errRetryTimeout = errors.New("the time for retries has run out")

// sender is the retrying transport under a Conn.
type sender struct {
	doer  HttpRequestDoer
	token string
	// retryTimeout is how long a request is retried after its first failure.
	retryTimeout time.Duration
	onRetry      func(error)
}

// Do sends a request, and retries temporary failures. Once retryTimeout has passed, it returns the last reply or error.
func (s *sender) Do(req *http.Request) (*http.Response, error) {
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	if err := makeRepeatable(req); err != nil {
		return nil, err
	}
	retries := backoff{sender: s}
	for {
		reply, body, err := s.sendOnce(req)
		cause := err
		atLeast := time.Duration(0)
		switch {
		case err == nil && !retryableStatus(reply.StatusCode):
			return reply, nil
		case err == nil:
			cause = problemIn(reply.StatusCode, body)
			atLeast = retryAfter(reply.Header)
		case req.Context().Err() != nil || misconfigured(err):
			return nil, err
		}
		stop := retries.pause(req.Context(), cause, atLeast)
		if errors.Is(stop, errRetryTimeout) {
			return reply, err
		}
		if stop != nil {
			return nil, stop
		}
	}
}

func makeRepeatable(req *http.Request) error {
	if req.Body == nil || req.GetBody != nil {
		return nil
	}
	body, err := io.ReadAll(req.Body)
	req.ContentLength = int64(len(body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return errors.Join(err, req.Body.Close())
}

// sendOnce reads the whole reply, so that one that is cut short is retried too.
func (s *sender) sendOnce(original *http.Request) (reply *http.Response, body []byte, err error) {
	req := *original // the transport may still be reading the body of the try before
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	if reply, err = s.doer.Do(&req); err != nil {
		return nil, nil, err
	}
	body, err = io.ReadAll(reply.Body)
	_ = reply.Body.Close()
	if err != nil {
		return nil, nil, fmt.Errorf("reading the reply to %s %s: %w", req.Method, req.URL.Path, err)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, body, nil
}

func retryableStatus(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// misconfigured finds the connection errors that waiting does not cure.
func misconfigured(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 0), 3600)) * time.Second
}

// backoff spaces the tries of one request.
type backoff struct {
	sender *sender
	since  time.Time
	step   time.Duration
}

// pause waits for atLeast and a growing, random time more, so that refused clients do not all return together.
func (b *backoff) pause(ctx context.Context, cause error, atLeast time.Duration) error {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.step = min(max(2*b.step, firstPause), maxPause)
	length := atLeast + b.step/2 + rand.N(b.step/2)
	if length > b.sender.retryTimeout-time.Since(b.since) {
		return errRetryTimeout
	}
	if b.sender.onRetry != nil {
		b.sender.onRetry(cause)
	}
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w while retrying after: %w", ctx.Err(), cause)
	}
}
