package weirtest

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/internal/server/localstack"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got is want.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// Eventually waits for background work that gives no signal. It asks less often as time goes by, to leave that work the cores.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	const shortestPause, longestPause = 25 * time.Millisecond, 250 * time.Millisecond
	started := time.Now()
	for asked := started; !done(); asked = time.Now() {
		waited := time.Since(started)
		if waited > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(max(shortestPause, min(waited/8, longestPause)-time.Since(asked)))
	}
}

// Later starts a call and returns a function that waits for its result.
func Later[T any](call func() T) func() T {
	result := make(chan T, 1)
	go func() {
		defer close(result) // the call may end the test instead of returning
		result <- call()
	}()
	return func() T { return <-result }
}

// strict is set in CI, where a test that cannot run is a failure.
func strict() bool { return os.Getenv("WEIR_TEST_STRICT") == "1" }

// Data returns a path in the folder of real test data, and skips the test if there is none.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("WEIR_TEST_DATA")
	if dir == "" {
		t.Skip("WEIR_TEST_DATA does not name a folder of real test data")
	}
	return filepath.Join(dir, name)
}

// Tool returns the path of a program from one of the sets that .ci/tools installs, and skips the test without it.
func Tool(t testing.TB, set, program string) string {
	t.Helper()
	path, err := localstack.FindIn(set, program)
	if err != nil && strict() {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}
