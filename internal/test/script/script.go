// Package script runs tests that are written as scripts.
//
// A script is a datadriven file. Each block is some steps, one a line, and below the dashes all that they print:
//
//	# Pollers are served in turn.
//	case
//	queue t1 user=1
//	poll a
//	----
//	a gets 1 of t1
//
// The step "case" starts a fresh world. A block without it goes on in the world of the block before.
package script

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/datadriven"
)

// World is what the steps of one case act on.
type World interface {
	Do(step *Step)
}

// Run runs each script that matches pattern as a subtest. start makes the world of a case.
func Run[W World](t *testing.T, pattern string, start func(*testing.T) W) {
	eachFile(t, pattern, func(t *testing.T, path string) { runFile(t, path, start) })
}

// RunInBubble is Run with a synctest bubble for each script, so that time is fake.
func RunInBubble[W World](t *testing.T, pattern string, start func(*testing.T) W) {
	eachFile(t, pattern, func(t *testing.T, path string) {
		synctest.Test(t, func(t *testing.T) { runFile(t, path, start) })
	})
}

func eachFile(t *testing.T, pattern string, run func(t *testing.T, path string)) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	if len(paths) == 0 {
		t.Fatalf("no script matches %s", pattern)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { run(t, path) })
	}
}

func runFile[W World](t *testing.T, path string, start func(*testing.T) W) {
	var world World
	datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
		var output strings.Builder
		for line := range strings.Lines(block.FullCmd() + "\n" + block.Input) {
			step := parse(t, block.Pos, line, &output)
			switch {
			case step.Verb == "case":
				world = start(t)
			case world == nil:
				step.Fatalf("a script starts with the step case")
			default:
				world.Do(step)
			}
			step.checkAllRead()
		}
		return output.String()
	})
}

func parse(t *testing.T, position, line string, output *strings.Builder) *Step {
	step := &Step{t: t, place: fmt.Sprintf("%s: %s", position, strings.TrimSpace(line)), output: output}
	verb, args, err := datadriven.ParseLine(line)
	step.Must(err)
	step.Verb = verb
	step.unread = args
	return step
}
