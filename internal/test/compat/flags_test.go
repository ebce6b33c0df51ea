package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

var (
	// A heading such as "Available Commands:", with its list.
	commandList = regexp.MustCompile(`(?m)^\S.*:\n((?:  [a-z][\w-]* +[A-Z].*\n)+)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+).*?(?:\(default ([^()]+)\))?$`)
)

// A flag's variable follows from its name, so this covers the variables too.
func TestNoCommandOrFlagIsLost(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release proctest.Weir) {
		env := &weirtest.Env{T: t}
		old := commandLine(env, release)
		for _, known := range []string{"weir stage open --ttl", "weir log -h", "weir serve --max-wait with the default 25"} {
			if !slices.Contains(old, known) {
				t.Fatalf("%q was not found in the release's help", known)
			}
		}
		wantNoneLost(t, old, commandLine(env, proctest.Current))
		// The help leaves these out. An unknown flag is an error.
		proctest.Current.Output(env, "put", "--s3-bucket", "b", "--s3-public-endpoint", "http://127.0.0.1", "--help")
	})
}

// commandLine lists what the help shows of a command and all below it: names, flags, short flags and defaults.
func commandLine(env *weirtest.Env, weir proctest.Weir, path ...string) []string {
	env.T.Helper()
	help := weir.Output(env, slices.Concat(path, []string{"--help"})...)
	command := strings.Join(slices.Concat([]string{"weir"}, path), " ")
	found := []string{command}
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, long, byDefault := match[1], match[2], match[3]
		found = append(found, command+" "+long)
		if short != "" {
			found = append(found, command+" "+short)
		}
		if byDefault != "" {
			found = append(found, command+" "+long+" with the default "+byDefault)
		}
	}
	// Commands are listed after the description, which may hold lists of its own.
	_, usage, _ := strings.Cut(help, "Usage:")
	for _, list := range commandList.FindAllStringSubmatch(usage, -1) {
		for line := range strings.Lines(list[1]) {
			below := slices.Concat(path, strings.Fields(line)[:1])
			found = append(found, commandLine(env, weir, below...)...)
		}
	}
	return found
}
