package faults

import (
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// later starts a call and returns a function that waits for its result.
func later[T any](call func() T) func() T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return func() T { return <-result }
}
