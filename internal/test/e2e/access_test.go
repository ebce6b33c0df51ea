package e2e

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/weirtest"
)

// startGuarded runs a replica on which each role's token is its name with "-secret" after it.
func startGuarded(t *testing.T, tweaks ...func(*server.Config)) (weir *weirtest.Replica, as func(role string) *weirtest.Client) {
	t.Helper()
	t.Parallel()
	env := weirtest.New(t)
	tokens := env.WithTokens("reader reader-secret\nsender sender-secret\nappender appender-secret\nwriter writer-secret\ncompactor compactor-secret\nadmin admin-secret\n")
	weir = env.Start(append(tweaks, tokens)...)
	return weir, func(role string) *weirtest.Client { return env.Client(weir.URL, role+"-secret") }
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	weir, as := startGuarded(t)
	allowed := map[string][]string{
		"reader":           {"reader", "appender", "writer", "compactor", "admin"},
		"reader-or-sender": {"reader", "sender", "appender", "writer", "compactor", "admin"},
		"sender":           {"sender", "appender", "writer", "admin"},
		"appender":         {"appender", "writer", "admin"},
		"writer":           {"writer", "admin"},
		"compactor":        {"compactor", "admin"},
		"per-item":         {"appender", "writer", "compactor", "admin"},
		"admin":            {"admin"},
	}
	clients := map[string]*weirtest.Client{"nobody": weir.Client, "stranger": as("stranger")}
	for _, role := range allowed["reader-or-sender"] {
		clients[role] = as(role)
	}
	spec, err := weirtest.Spec()
	weirtest.Must(t, err)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			needed, _ := operation.Extensions["x-role"].(string)
			if allowed[needed] == nil && needed != "anyone" {
				t.Errorf("%s %s has no x-role", method, path)
			}
			request := method + " " + strings.NewReplacer("{table}", "t", "{id}", "x", "{stage}", "s").Replace(path) + "?wait=0"
			for role, client := range clients {
				want := 0
				switch {
				case needed == "anyone" || slices.Contains(allowed[needed], role):
				case role == "nobody" || role == "stranger":
					want = 401
				default:
					want = 403
				}
				if got := client.Do(request, "").Status; got == 0 || got >= 500 || got != want && (want != 0 || got == 401 || got == 403) {
					t.Errorf("%s as %s: got %d", request, role, got)
				}
			}
		}
	}
	for _, page := range []string{"/openapi.yaml", "/docs", "/ui"} {
		weir.Do("GET "+page, "").Want(200)
	}
}

func TestATokenLearnsItsNameAndRoles(t *testing.T) {
	env := weirtest.New(t)
	guarded := env.Start(env.WithTokens("Sender secret name=shop tables=shop.*\nreader secret\nadmin other\n"))
	describe := func(c *weirtest.Client) string {
		return strings.TrimSpace(string(c.Do("GET /token", "").Want(200).Body))
	}
	equal(t, "the token", describe(env.Client(guarded.URL, "secret")), `{"name":"shop","roles":[{"role":"sender","tables":["shop.*"]},{"role":"reader","tables":[]}]}`)
	equal(t, "anybody", describe(env.Start().Client), `{"name":"","roles":[{"role":"admin","tables":[]}]}`)
}

func TestBulkItemsNeedTheirOwnRoles(t *testing.T) {
	var log bytes.Buffer
	weir, as := startGuarded(t, func(c *server.Config) {
		c.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	as("admin").Create("t", pairs)
	as("writer").Add("t", "f", 2)
	job := as("compactor").Lease()
	shown := string(as("reader").Do("GET /tables/t/jobs", "").Body) + string(as("reader").Do("GET /jobs/"+job.ID, "").Body)
	mixed := weirtest.JSON(api.CommitList{Commits: []api.TableCommit{
		{Table: "t", Add: weirtest.Files("g", 1)},
		{Table: "t", Job: &api.JobRef{ID: job.ID, Token: job.Token}, Add: weirtest.Result(job).Outputs},
	}})
	equal(t, "as writer", bulk(as("writer"), "", mixed), []string{"committed", "refused forbidden"})
	equal(t, "as compactor", bulk(as("compactor"), "", mixed), []string{"refused forbidden", "committed"})

	shown += string(as("reader").Do("GET /tables/t/log", "").Body) + string(as("stranger").Do("GET /tables", "").Body)
	weir.Stop()
	if shown += log.String(); strings.Contains(shown, job.Token) || strings.Contains(shown, "-secret") {
		t.Errorf("a secret is shown in %s", shown)
	}
}

func TestReloadingTokens(t *testing.T) {
	weir, as := startGuarded(t)
	file := weir.TokensFile()
	weirtest.Must(t, os.WriteFile(file, []byte("\xef\xbb\xbf# new\r\nReader\tnew-secret \r\n"), 0o600))
	weirtest.Must(t, weir.Server.ReloadTokens())
	as("admin").Do("GET /tables", "").WantProblem(401, "unauthenticated")
	weirtest.Must(t, os.WriteFile(file, []byte("swapped-secret admin\n"), 0o600))
	if err := weir.Server.ReloadTokens(); err == nil || strings.Contains(err.Error(), "swapped") || !strings.Contains(err.Error(), "line 1") {
		t.Errorf("reloading a broken file: %v", err)
	}
	as("new").Do("GET /tables", "").Want(200)
}

func TestWithoutTokensOnlyThisMachineAndNoWebPageGetsIn(t *testing.T) {
	env, weir := start(t, `{}`)
	for _, request := range []string{"GET /jobs?wait=0", "DELETE /tables/t"} {
		weir.Do(request, "", "Sec-Fetch-Site: cross-site").WantProblem(403, "forbidden")
		weir.Do(request, "", "Origin: http://elsewhere.test").WantProblem(403, "forbidden")
		weir.Do(request, "", "Host: rebound.test", "User-Agent: Mozilla/5.0").WantProblem(403, "forbidden")
	}
	weir.Do("GET /tables/t", "", "Origin: "+weir.URL, "Sec-Fetch-Site: same-origin").Want(200)

	config := env.Config
	config.Listen = "0.0.0.0:0"
	if _, err := server.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), "--insecure-no-auth") {
		t.Errorf("listening beyond loopback: %v", err)
	}
}
