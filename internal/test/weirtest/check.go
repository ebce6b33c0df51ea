package weirtest

import (
	"reflect"
	"strings"
	"testing"
	"time"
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

// WantWords ends the test unless the output holds all the words.
func WantWords(t testing.TB, output string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Fatalf("%q is missing from:\n%s", word, output)
		}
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
