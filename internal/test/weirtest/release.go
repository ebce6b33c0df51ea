package weirtest

import (
	"errors"
	"testing"

	"github.com/weir/weir/internal/test/release"
)

// ReleaseRoot is Root for a release. It skips the test if the checkout's history lacks the release.
func ReleaseRoot(t testing.TB, commit release.Commit) string {
	t.Helper()
	root, err := commit.Source(t.Context())
	if errors.Is(err, release.ErrNoHistory) && !strict() {
		t.Skip(err)
	}
	Must(t, err)
	return root
}

// ReleaseClient is Client for a server of a release, whose replies may lack what openapi.yaml requires today.
func (e *Env) ReleaseClient(url, token string) *Client {
	e.T.Helper()
	c := e.Client(url, token)
	c.ignoresSpec = true
	return c
}
