package compat

import (
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// replica is a running weir serve of either version, with a client for it.
type replica struct {
	*weirtest.Client
	env     *weirtest.Env
	process *proctest.Process
}

func serve(env *weirtest.Env, weir proctest.Weir, flags ...string) replica {
	env.T.Helper()
	process, client := weir.Serve(env, string(weir), flags...)
	return replica{Client: client, env: env, process: process}
}

// onEachRelease runs a test in parallel for every release.
func onEachRelease(t *testing.T, test func(*testing.T, proctest.Weir)) {
	t.Helper()
	t.Parallel()
	for _, release := range []proctest.Weir{proctest.FirstRelease, proctest.Released} {
		t.Run(string(release[:7]), func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// startReleased runs a release on an installation that nothing else has touched.
func startReleased(t *testing.T, release proctest.Weir, flags ...string) replica {
	t.Helper()
	return serve(weirtest.NewUnmigrated(t), release, flags...)
}

// startCurrent runs this checkout on an installation of its own.
func startCurrent(t *testing.T) replica {
	t.Helper()
	return serve(weirtest.NewUnmigrated(t), proctest.Current)
}

// upgrade stops the replica, and starts this checkout on what it has left.
func (r replica) upgrade(flags ...string) replica {
	r.env.T.Helper()
	r.process.Terminate()
	return serve(r.env, proctest.Current, flags...)
}
