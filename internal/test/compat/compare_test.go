package compat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/test/weirtest"
)

// member is one value of a JSON document, without the values inside it.
type member struct {
	// shape is the JSON type, with an array's length.
	shape string
	// text is empty for an object or an array.
	text string
}

var scalarShapes = map[jsontext.Kind]string{'n': "null", 't': "a boolean", 'f': "a boolean", '"': "a string", '0': "a number"}

// members flattens a document. An empty one has no members.
func members(t testing.TB, document []byte) map[jsontext.Pointer]member {
	t.Helper()
	found := map[jsontext.Pointer]member{}
	decoder := jsontext.NewDecoder(bytes.NewReader(document))
	for {
		parent, position := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return found
		}
		weirtest.Must(t, err)
		at := decoder.StackPointer()
		switch kind := token.Kind(); {
		case kind == '}':
			found[at] = member{shape: "an object"}
		case kind == ']':
			found[at] = member{shape: fmt.Sprint("an array of ", position)}
		case kind == '{' || kind == '[': // noted at its end
		case parent == '{' && position%2 == 0: // a name
		default:
			found[at] = member{shape: scalarShapes[kind], text: token.String()}
		}
	}
}

// lostMembers describes the members of old that current lacks, or has in another shape, or, where pinned says so, with
// another value. Members may be added and reordered.
func lostMembers(t testing.TB, old, current []byte, pinned func(jsontext.Pointer) bool) (losses []string) {
	t.Helper()
	before, after := members(t, old), members(t, current)
	for _, at := range slices.Sorted(maps.Keys(before)) {
		was := before[at]
		is, found := after[at]
		switch {
		case !found:
			losses = append(losses, fmt.Sprintf("%s is gone", at))
		case is.shape != was.shape:
			losses = append(losses, fmt.Sprintf("%s was %s, and is %s", at, was.shape, is.shape))
		case is.text != was.text && pinned(at):
			losses = append(losses, fmt.Sprintf("%s was %s, and is %s", at, was.text, is.text))
		}
	}
	return losses
}

func everyValue(jsontext.Pointer) bool { return true }

// exchange is a request with the reply that it got.
type exchange struct {
	request, body string
	reply         weirtest.Reply
}

// transcript notes a replica's replies.
type transcript struct {
	to        replica
	exchanges []exchange
}

// do sends a request, which must get this status.
func (s *transcript) do(status int, request, body string) weirtest.Reply {
	s.to.env.T.Helper()
	reply := s.to.Do(request, body).Want(status)
	s.exchanges = append(s.exchanges, exchange{request: request, body: body, reply: reply})
	return reply
}

// wantSameFrom sends every request again to another replica, whose replies must hold all the values of the first ones.
func (s *transcript) wantSameFrom(other replica) {
	t := other.env.T
	t.Helper()
	for _, first := range s.exchanges {
		again := other.Do(first.request, first.body).Want(first.reply.Status)
		for _, loss := range lostMembers(t, first.reply.Body, again.Body, everyValue) {
			t.Errorf("%s %.100s: %s", first.request, first.body, loss)
		}
	}
}

// wantNoneLost fails for each of the release's names that the current ones lack.
func wantNoneLost(t testing.TB, old, current []string) {
	t.Helper()
	for _, name := range old {
		if !slices.Contains(current, name) {
			t.Errorf("only the release has %s", name)
		}
	}
}

func TestTheComparisonFindsEveryKindOfLoss(t *testing.T) {
	t.Parallel()
	const old = `{"list": [], "map": {}, "none": null, "deep": [{"n": 1}]}`
	for current, want := range map[string][]string{
		`{"deep": [{"more": 2, "n": 1}], "none": null, "map": {}, "list": []}`: nil,

		`{"list": null, "map": {}, "none": null, "deep": [{"n": 1}]}`: {"/list was an array of 0, and is null"},
		`{"list": [1], "map": {}, "none": null, "deep": [{"n": 1}]}`:  {"/list was an array of 0, and is an array of 1"},
		`{"list": [], "map": [], "none": null, "deep": [{"n": 1}]}`:   {"/map was an object, and is an array of 0"},
		`{"list": [], "map": {}, "deep": [{"n": 1}]}`:                 {"/none is gone"},
		`{"list": [], "map": {}, "none": null, "deep": [{"n": "1"}]}`: {"/deep/0/n was a number, and is a string"},
		`{"list": [], "map": {}, "none": null, "deep": [{"n": 2}]}`:   {"/deep/0/n was 1, and is 2"},
	} {
		weirtest.Equal(t, current, lostMembers(t, []byte(old), []byte(current), everyValue), want)
	}
}
