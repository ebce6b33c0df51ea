package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// Step is one line of a script: a verb, then bare words and key=value pairs. Reading an argument uses it up, and one
// that is left over fails the test, so that a misspelt one cannot pass unseen.
type Step struct {
	Verb string

	t      *testing.T
	place  string
	unread []datadriven.CmdArg
	output *strings.Builder
}

// Pair is one key=value argument.
type Pair struct{ Key, Value string }

// Printf adds a line to what the block prints.
func (s *Step) Printf(format string, args ...any) { fmt.Fprintf(s.output, format+"\n", args...) }

// Fatalf fails the test, and names the step.
func (s *Step) Fatalf(format string, args ...any) {
	s.t.Fatalf("%s: %s", s.place, fmt.Sprintf(format, args...))
}

// Must fails the test on an error.
func (s *Step) Must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// Word reads the next bare word, which must be there.
func (s *Step) Word() string {
	arg, found := s.read(isWord)
	if !found {
		s.Fatalf("a word is missing")
	}
	return arg.Key
}

// Words reads all bare words that are left.
func (s *Step) Words() []string {
	var words []string
	for slices.ContainsFunc(s.unread, isWord) {
		words = append(words, s.Word())
	}
	return words
}

// OneOf reads the next bare word, which must be one of the choices.
func (s *Step) OneOf(choices ...string) string {
	word := s.Word()
	if !slices.Contains(choices, word) {
		s.Fatalf("%s is not one of %v", word, choices)
	}
	return word
}

// Duration reads the next bare word as a duration.
func (s *Step) Duration() time.Duration {
	duration, err := time.ParseDuration(s.Word())
	s.Must(err)
	return duration
}

// Flag reports whether the step has this bare word.
func (s *Step) Flag(word string) bool {
	_, found := s.read(func(arg datadriven.CmdArg) bool { return isWord(arg) && arg.Key == word })
	return found
}

// Text reads the value under a key.
func (s *Step) Text(key, otherwise string) string {
	arg, found := s.read(func(arg datadriven.CmdArg) bool { return !isWord(arg) && arg.Key == key })
	if !found {
		return otherwise
	}
	return arg.SingleVal(s.t)
}

// Int reads the number under a key.
func (s *Step) Int(key string, otherwise int64) int64 {
	number, err := strconv.ParseInt(s.Text(key, strconv.FormatInt(otherwise, 10)), 10, 64)
	s.Must(err)
	return number
}

// Pairs reads all pairs that have one of the keys, in their order.
func (s *Step) Pairs(keys ...string) []Pair {
	var pairs []Pair
	for {
		arg, found := s.read(func(arg datadriven.CmdArg) bool { return !isWord(arg) && slices.Contains(keys, arg.Key) })
		if !found {
			return pairs
		}
		pairs = append(pairs, Pair{arg.Key, arg.SingleVal(s.t)})
	}
}

func isWord(arg datadriven.CmdArg) bool { return len(arg.Vals) == 0 }

func (s *Step) read(matches func(datadriven.CmdArg) bool) (datadriven.CmdArg, bool) {
	i := slices.IndexFunc(s.unread, matches)
	if i < 0 {
		return datadriven.CmdArg{}, false
	}
	arg := s.unread[i]
	s.unread = slices.Delete(s.unread, i, i+1)
	return arg, true
}

func (s *Step) checkAllRead() {
	if len(s.unread) > 0 {
		s.Fatalf("unknown arguments %v", s.unread)
	}
}
