package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weir/weir/api"
)

var errRefused = errors.New("connection refused")

// step is one request that a script expects, and its answer. The status 0 is a connection error.
type step struct {
	request    string
	status     int
	body       string
	retryAfter string
	cutShort   bool
}

// script answers in memory, so that tests run on synctest's clock.
type script struct {
	t      *testing.T
	steps  []step
	bodies []string
}

func (s *script) Do(req *http.Request) (*http.Response, error) {
	got := req.Method + " " + req.URL.RequestURI()
	if len(s.steps) == 0 || s.steps[0].request != got {
		s.t.Fatalf("got %s, but the steps left are %v", got, s.steps)
	}
	next := s.steps[0]
	s.steps = s.steps[1:]
	if req.Body != nil {
		body, _ := io.ReadAll(req.Body)
		s.bodies = append(s.bodies, string(body))
	}
	if next.status == 0 {
		return nil, errRefused
	}
	recorder := httptest.NewRecorder()
	if strings.HasPrefix(next.body, "{") {
		recorder.Header().Set("Content-Type", "application/json")
	}
	if next.retryAfter != "" {
		recorder.Header().Set("Retry-After", next.retryAfter)
	}
	recorder.WriteHeader(next.status)
	_, _ = recorder.WriteString(next.body)
	reply := recorder.Result()
	if next.cutShort {
		reply.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return reply, nil
}

func play(t *testing.T, steps []step, test func(*testing.T, *api.Conn, *script), options ...api.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, steps: steps}
		conn, err := api.Connect("http://127.0.0.1", append(options, api.WithDoer(s))...)
		if err != nil {
			t.Fatal(err)
		}
		test(t, conn, s)
		if len(s.steps) > 0 {
			t.Errorf("never sent: %v", s.steps)
		}
	})
}

func problem(code string) string { return fmt.Sprintf(`{"code": %q, "detail": "why"}`, code) }

func receipt(status, code string) string {
	if code == "" {
		return fmt.Sprintf(`{"table": "t", "id": "c", "digest": "d", "status": %q}`, status)
	}
	return fmt.Sprintf(`{"table": "t", "id": "c", "digest": "d", "status": %q, "error": %s}`, status, problem(code))
}

func results(receipts ...string) string { return `{"results": [` + strings.Join(receipts, ",") + `]}` }

const (
	postCommit = "POST /tables/t/commits"
	getVerdict = "GET /tables/t/commits/c?digest=d"
	postMany   = "POST /commits"
)

func TestACommitIsResentUnderOneIDUntilItHasAVerdict(t *testing.T) {
	retries := 0
	play(t, []step{
		{request: postCommit},
		{request: postCommit, status: 502, body: "<html>"},
		{request: postCommit, status: 503, body: problem("unavailable")},
		{request: postCommit, status: 504},
		{request: postCommit, status: 429, body: problem("throttled"), retryAfter: "60"},
		{request: postCommit, status: 200, cutShort: true},
		{request: postCommit, status: 202, body: receipt("accepted", "")},
		{request: getVerdict, status: 200, body: receipt("accepted", "")},
		{request: getVerdict, status: 404, body: problem("commit_not_found")},
		{request: postCommit, status: 200, body: receipt("committed", "")},
	}, func(t *testing.T, conn *api.Conn, s *script) {
		start := time.Now()
		got, err := conn.CommitAndWait(t.Context(), "t", api.Commit{Remove: []string{"a"}})
		if err != nil || got.Status != "committed" {
			t.Fatalf("got %+v, %v", got, err)
		}
		if bodies := slices.Compact(s.bodies); len(bodies) != 1 || got.ID == "" || !strings.Contains(bodies[0], got.ID) {
			t.Errorf("the bodies are %q, and the id is %q", bodies, got.ID)
		}
		if time.Since(start) < time.Minute || retries != 6 {
			t.Errorf("%d retries took %v", retries, time.Since(start))
		}
	}, api.WithRetryHook(func(error) { retries++ }))
}

func TestARejectionIsAProblemWhetherItComesAtOnceOrLater(t *testing.T) {
	const complete = "POST /jobs/j/complete"
	for _, steps := range [][]step{
		{{request: complete, status: 409, body: problem("lease_lost")}},
		{
			{request: complete, status: 202, body: receipt("accepted", "")},
			{request: getVerdict, status: 200, body: receipt("rejected", "lease_lost")},
		},
	} {
		play(t, steps, func(t *testing.T, conn *api.Conn, _ *script) {
			_, err := conn.CompleteAndWait(t.Context(), "j", api.Completion{Token: "k"})
			if got, ok := errors.AsType[*api.Problem](err); !ok || got.Status != 409 || got.Code != "lease_lost" {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestGivingUpReportsTheLastFailure(t *testing.T) {
	play(t, []step{{request: postCommit}}, func(t *testing.T, conn *api.Conn, _ *script) {
		if got, err := conn.CommitAndWait(t.Context(), "t", api.Commit{}); !errors.Is(err, errRefused) || got.ID == "" {
			t.Errorf("got %+v, %v", got, err)
		}
	}, api.WithPatience(0))

	throttled := []step{{request: postCommit, status: 429, body: problem("throttled"), retryAfter: "60"}}
	play(t, throttled, func(t *testing.T, conn *api.Conn, _ *script) {
		if _, err := conn.CommitAndWait(t.Context(), "t", api.Commit{}); api.ErrorCode(err) != "throttled" {
			t.Errorf("got %v", err)
		}
	}, api.WithPatience(time.Second))
	play(t, throttled, func(t *testing.T, conn *api.Conn, _ *script) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := conn.CommitAndWait(ctx, "t", api.Commit{})
		if !errors.Is(err, context.DeadlineExceeded) || api.ErrorCode(err) != "throttled" {
			t.Errorf("got %v", err)
		}
	})
}

func TestABodyThatCannotBeRewoundIsResentWhole(t *testing.T) {
	play(t, []step{{request: "PUT /tables/t"}, {request: "PUT /tables/t", status: 201, body: `{"name": "t"}`}},
		func(t *testing.T, conn *api.Conn, s *script) {
			body := iotest.OneByteReader(strings.NewReader("{}"))
			got, err := api.Value(conn.CreateTableWithBodyWithResponse(t.Context(), "t", "application/json", body))
			if err != nil || got.Name != "t" || !slices.Equal(s.bodies, []string{"{}", "{}"}) {
				t.Errorf("got %+v, %v, after sending %q", got, err, s.bodies)
			}
		})
}

func TestRepliesOfOtherServersAreErrors(t *testing.T) {
	for _, status := range []int{200, 404, 500} {
		play(t, []step{{request: "GET /tables/t", status: status, body: "<html>"}}, func(t *testing.T, conn *api.Conn, _ *script) {
			if _, err := api.Value(conn.GetTableWithResponse(t.Context(), "t")); err == nil || !strings.Contains(err.Error(), "<html>") {
				t.Errorf("%d: got %v", status, err)
			}
		})
	}
}

func TestOnlyUnsettledItemsAreResent(t *testing.T) {
	committed := receipt("committed", "")
	play(t, []step{
		{request: postMany, status: 200, body: results(receipt("refused", "throttled"), receipt("rejected", "file_exists"),
			receipt("accepted", ""), receipt("refused", "invalid_request"))},
		{request: postMany, status: 200, body: results(committed, committed)},
	}, func(t *testing.T, conn *api.Conn, s *script) {
		items := []api.TableCommit{{Table: "t"}, {Table: "t"}, {Table: "t", Job: &api.JobRef{ID: "j"}}, {Table: "t"}}
		receipts, err := conn.CommitAllAndWait(t.Context(), api.CommitList{Commits: items})
		var statuses []string
		for _, receipt := range receipts {
			statuses = append(statuses, receipt.Status)
		}
		if err != nil || !slices.Equal(statuses, []string{"committed", "rejected", "committed", "refused"}) {
			t.Fatalf("got %q, %v", statuses, err)
		}
		var first, second api.CommitList
		_, _ = json.Unmarshal([]byte(s.bodies[0]), &first), json.Unmarshal([]byte(s.bodies[1]), &second)
		if id := second.Commits[0].ID; id == "" || id != first.Commits[0].ID || second.Commits[1].ID != "" || items[0].ID != "" {
			t.Errorf("sent %q, and left the caller with %+v", s.bodies, items)
		}
	})
}

func TestAnOrderedListIsResentWhole(t *testing.T) {
	committed := receipt("committed", "")
	play(t, []step{
		{request: postMany, status: 200, body: results(committed, receipt("refused", "queue_full"), receipt("refused", "skipped"))},
		{request: postMany, status: 200, body: results(committed, receipt("rejected", "file_exists"), receipt("refused", "skipped"))},
	}, func(t *testing.T, conn *api.Conn, s *script) {
		_, err := conn.CommitAllAndWait(t.Context(), api.CommitList{Ordered: true, Commits: make([]api.TableCommit, 3)})
		if err != nil || s.bodies[0] != s.bodies[1] {
			t.Errorf("got %v after sending %q", err, s.bodies)
		}
	})
}

func TestFilesFollowsTheCursor(t *testing.T) {
	play(t, []step{
		{request: "GET /tables/t/files", status: 200, body: `{"files": [{"path": "a"}, {"path": "b"}], "nextCursor": "n"}`},
		{request: "GET /tables/t/files?cursor=n", status: 200, body: `{"files": [{"path": "c"}], "nextCursor": "m"}`},
		{request: "GET /tables/t/files?cursor=m", status: 410, body: problem("version_expired")},
	}, func(t *testing.T, conn *api.Conn, _ *script) {
		var got []string
		for file, err := range conn.Files(t.Context(), "t", nil) {
			got = append(got, file.Path+api.ErrorCode(err))
		}
		if !slices.Equal(got, []string{"a", "b", "c", "version_expired"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestTheTokenIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	conn, err := api.Connect(server.URL, api.WithToken("secret\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := api.Check(conn.DeleteTableWithResponse(t.Context(), "t")); err != nil {
		t.Error(err)
	}
}

func TestMistakesInTheSetUpAreNotRetried(t *testing.T) {
	if _, err := api.Connect("127.0.0.1:8080"); err == nil {
		t.Error("a URL without a scheme was taken")
	}
	if _, err := api.Connect("http://127.0.0.1", api.WithToken("a\nb")); err == nil {
		t.Error("a token of two lines was taken")
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	conn, err := api.Connect(strings.Replace(server.URL, "http", "https", 1))
	if err != nil {
		t.Fatal(err)
	}
	if err := api.Check(conn.GetHealthWithResponse(t.Context())); !errors.Is(err, http.ErrSchemeMismatch) {
		t.Errorf("got %v", err)
	}
}
