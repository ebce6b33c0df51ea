package e2e

import (
	"bytes"
	"encoding/hex"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestARequestCanBeFollowedIntoItsFlush(t *testing.T) {
	t.Parallel()
	var spans sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var traces tracepb.TracesData
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &traces) != nil {
			t.Error("the export cannot be read")
		}
		for _, span := range traces.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			spans.Store(span.GetName(), span)
		}
	}))
	t.Cleanup(collector.Close)
	var log bytes.Buffer
	weir := weirtest.New(t).Start(func(c *server.Config) {
		c.OTLPEndpoint, c.Log = collector.URL, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	weir.Create("t", `{}`)
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	reply := weir.Do("POST /tables/t/commits", adding("", "a"), "X-Request-Id: mine-1", "traceparent: 00-"+traceID+"-b7ad6b7169203331-01").Want(200)
	equal(t, "the client's id", reply.Header.Get("X-Request-Id"), "mine-1")
	equal(t, "the length of an id made in place of a bad one", len(weir.Do("GET /tables", "", "X-Request-Id: a b").Header.Get("X-Request-Id")), 16)

	weirtest.Eventually(t, "the flush is exported", func() bool { _, exported := spans.Load("flush"); return exported })
	weir.Stop()
	flush, _ := spans.Load("flush")
	request, _ := spans.Load("POST /tables/{table}/commits")
	link := flush.(*tracepb.Span).GetLinks()[0]
	equal(t, "the linked trace", hex.EncodeToString(link.GetTraceId()), traceID)
	equal(t, "the linked span", link.GetSpanId(), request.(*tracepb.Span).GetSpanId())
	equal(t, "the flush's log line", strings.Contains(log.String(), "msg=flush table=t commits=1 requests=[mine-1]"), true)
}
