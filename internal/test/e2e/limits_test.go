package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestBodiesThatWouldSwellAreRefused(t *testing.T) {
	_, weir := start(t, `{}`)
	nested := strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000)
	weir.Do("POST /tables/t/commits", `{"add": [{"path": "a", "size": 1, "rows": 1, "stats": {"minValues": `+nested+`}}]}`).WantProblem(400, "invalid_request", "nested")
	weir.Do("POST /tables/t/commits", strings.Repeat("[", 1<<20)).WantProblem(400, "invalid_request", "nested")
	weir.Do("POST /commits", `{"commits": [`+strings.Repeat("{},", 2<<20)+`{}]}`).WantProblem(413, "too_large")
	weir.Do("POST /commits", `{"commits": [`+strings.Repeat("{},", 10_000)+`{}]}`).WantProblem(413, "too_large", "10000")
}

func TestTooManyWaitingRequests(t *testing.T) {
	t.Parallel()
	weir := weirtest.New(t).Start(func(c *server.Config) { c.MaxWaiting = 1 })
	weir.Create("t", batchOf(2))
	parked := weirtest.Later(func() weirtest.Reply { return weir.Do("GET /jobs", "") })
	weirtest.Eventually(t, "the poll is parked", func() bool { return weir.Metric("weir_parked_polls") == 1 })
	weir.Do("GET /jobs", "").WantProblem(503, "unavailable", "waiting")
	weir.Do("POST /tables/t/commits", adding("", "a")).Want(202)
	weir.Stop()
	equal(t, "the parked poll at shutdown", string(parked().Want(200).Body), `{"jobs":[]}`+"\n")
}

func TestASlowLargeBodyLeavesRoomForSmallOnes(t *testing.T) {
	t.Parallel()
	weir := weirtest.New(t).Start(func(c *server.Config) { c.MaxBodyBytes = 16 << 20 })
	weir.Create("t", `{}`)
	slow, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(weir.URL, "http://"))
	weirtest.Must(t, err)
	defer func() { _ = slow.Close() }()
	_, err = fmt.Fprintf(slow, "POST /tables/t/commits HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n{", 8<<20)
	weirtest.Must(t, err)
	weirtest.Eventually(t, "the body has its room", func() bool { return weir.Metric("weir_body_bytes") == 8<<20 })

	large := adding("", "large") + strings.Repeat(" ", 1<<20)
	equal(t, "Retry-After", weir.Do("POST /tables/t/commits", large).WantProblem(503, "unavailable", "in flight").Header.Get("Retry-After"), "1")
	weir.Add("t", "small", 1)

	weirtest.Must(t, slow.(*net.TCPConn).CloseWrite())
	response, err := http.ReadResponse(bufio.NewReader(slow), nil)
	weirtest.Must(t, err)
	weirtest.Must(t, response.Body.Close())
	equal(t, "a body cut short", response.StatusCode, 400)

	// Without a length, a body is sent in chunks.
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, weir.URL+"/tables/t/commits", io.MultiReader(strings.NewReader(large)))
	weirtest.Must(t, err)
	response, err = http.DefaultClient.Do(request)
	weirtest.Must(t, err)
	weirtest.Must(t, response.Body.Close())
	equal(t, "a large body once there is room", response.StatusCode, 200)
}
