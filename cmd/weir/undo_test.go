package main

import (
	"testing"
	"time"
)

func TestAWholeSecondEndsARangeAtItsEnd(t *testing.T) {
	second := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		flag, text string
		after      time.Duration
	}{
		{"from-time", "2026-01-01T10:00:00Z", 0},
		{"to-time", "2026-01-01T10:00:00Z", time.Second - time.Microsecond},
		{"to-time", "2026-01-01T10:00:00.0Z", 0},
	} {
		cmd := revertCommand()
		if err := cmd.Flags().Set(c.flag, c.text); err != nil {
			t.Fatal(err)
		}
		got, err := timeFlag(cmd, c.flag)
		if err != nil || got.Sub(second) != c.after {
			t.Errorf("--%s %s: got %v, %v", c.flag, c.text, got, err)
		}
	}
}
