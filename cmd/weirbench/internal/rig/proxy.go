package rig

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/support/loop"
)

// DelayPuts makes every object PUT of the site's later processes take longer, as on a distant store.
func (s *Site) DelayPuts(delay time.Duration) {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	forward := &httputil.ReverseProxy{
		// The Host header stays as it is, because requests are signed for it.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = s.rig.Stack.S3.Addr()
		},
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || loop.Sleep(r.Context(), delay) {
			forward.ServeHTTP(w, r)
		}
	}))
	s.S3.Endpoint = proxy.URL
	s.closers = append(s.closers, func() error {
		proxy.Close()
		transport.CloseIdleConnections()
		return nil
	})
}

// Meter counts the bytes that go to and from a store.
type Meter struct{ atomic.Int64 }

func (m *Meter) Write(p []byte) (int, error) {
	m.Add(int64(len(p)))
	return len(p), nil
}

// Meter puts a counting proxy in front of a store, and changes the store's URL to match.
func (s *Site) Meter(storeURL *string) (*Meter, error) {
	at, err := url.Parse(*storeURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	storeAddr := at.Host
	meter := new(Meter)
	at.Host = listener.Addr().String()
	*storeURL = at.String()

	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relay(client, storeAddr, meter) })
		}
	})
	s.closers = append(s.closers, func() error {
		defer relays.Wait()
		return listener.Close()
	})
	return meter, nil
}

// relay copies both ways until either side closes. The client sees any failure as a closed connection.
func relay(client net.Conn, storeAddr string, meter *Meter) {
	defer client.Close()
	store, err := net.Dial("tcp", storeAddr)
	if err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(store, io.TeeReader(client, meter))
		_ = store.Close()
	})
	_, _ = io.Copy(client, io.TeeReader(store, meter))
	_ = client.Close()
	sending.Wait()
}
