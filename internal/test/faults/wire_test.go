package faults

import (
	"bytes"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func init() { toxics.Register("tap", new(tap)) }

// wire is a proxy in front of a server.
type wire struct {
	*toxiproxy.Proxy
	requests, replies *tap
}

func newWire(t testing.TB, upstream string) *wire {
	t.Helper()
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(owner, upstream, proctest.FreeAddr(t), upstream)
	tapInto := func(stream string) *tap {
		added, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "tap", "stream": "` + stream + `"}`))
		weirtest.Must(t, err)
		return added.Toxic.(*tap)
	}
	w := &wire{Proxy: proxy, requests: tapInto("upstream"), replies: tapInto("downstream")}
	weirtest.Must(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return w
}

// silence leaves the open connections open but dead, as when an address has moved to another machine. New ones work.
func (w *wire) silence() {
	w.requests.era.Add(1)
	w.replies.era.Add(1)
}

// reroute puts a wire before the server in a URL.
func reroute(t testing.TB, address *string) *wire {
	t.Helper()
	parsed, err := url.Parse(*address)
	weirtest.Must(t, err)
	w := newWire(t, parsed.Host)
	parsed.Host = w.Listen
	*address = parsed.String()
	return w
}

// tap is a toxic that acts on what the bytes say, which toxiproxy's own cannot.
type tap struct {
	trap atomic.Pointer[trap]
	// Connections that were opened in an earlier era carry nothing.
	era atomic.Int64
}

// trap springs on every chunk that holds its bait.
type trap struct {
	bait string
	// delay holds the chunk back. Without one, the chunk is dropped and its connection cut.
	delay  time.Duration
	spring func()
}

// set leaves a trap in place for a while from its first catch, and reports whether there was one.
func (t *tap) set(bait string, delay, hold time.Duration) bool {
	const patience = time.Second
	sprung := make(chan struct{})
	t.trap.Store(&trap{bait: bait, delay: delay, spring: sync.OnceFunc(func() { close(sprung) })})
	defer t.trap.Store(nil)
	select {
	case <-sprung:
		time.Sleep(hold)
		return true
	case <-time.After(patience):
		return false
	}
}

// Pipe implements toxics.Toxic. A tap is never removed, so it is never interrupted.
func (t *tap) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	era := t.era.Load()
	for chunk := range stub.Input {
		if trap := t.trap.Load(); trap != nil && bytes.Contains(chunk.Data, []byte(trap.bait)) {
			trap.spring()
			if time.Sleep(trap.delay); trap.delay == 0 {
				stub.Close()
			}
		}
		if !stub.Closed() && t.era.Load() == era {
			stub.Output <- chunk
		}
	}
}
