package localstack

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	probeTimeout = 2 * time.Second
)

// Probe returns nil if the server at addr is ready. It is called until it does.
type Probe func(ctx context.Context, addr string) error

// HTTPProbe waits for a 200 from a GET of path.
func HTTPProbe(path string) Probe {
	// This transport uses no proxy and leaves no connection open.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return func(ctx context.Context, addr string) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", path, resp.Status)
		}
		return nil
	}
}

func accepts(ctx context.Context, addr string) error {
	return exchange(ctx, addr, nil, func(*bufio.Reader) error { return nil })
}

// exchange sends a request over a new connection and lets check read the reply.
func exchange(ctx context.Context, addr string, request []byte, check func(*bufio.Reader) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(request); err != nil {
		return err
	}
	return check(bufio.NewReader(conn))
}

// poll calls try until it succeeds. If the context ends first, the error wraps
// both that and the last failure.
func poll(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}
