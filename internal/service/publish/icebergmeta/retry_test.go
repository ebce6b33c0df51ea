package icebergmeta

import (
	"slices"
	"testing"
)

func TestRetriesBackOffAndNeverEnd(t *testing.T) {
	var due []int
	for ticks := 1; ticks <= 600; ticks++ {
		if isRetryDue(ticks) {
			due = append(due, ticks)
		}
	}
	if want := []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 384, 512}; !slices.Equal(due, want) {
		t.Errorf("got retries at %v, want %v", due, want)
	}
}
