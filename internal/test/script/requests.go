package script

import (
	"context"
	"slices"
)

// Request is a call that a script has begun under a name, and that ends in a later step.
type Request struct {
	Ctx    context.Context
	Cancel context.CancelFunc
	// Deadline is closed by a step.
	Deadline chan struct{}
	Answer   chan string

	name string
}

// Requests are those whose answers have not been printed, oldest first.
type Requests []*Request

// Begin adds a request under the step's next word.
func (rs *Requests) Begin(ctx context.Context, step *Step) *Request {
	r := &Request{name: step.Word(), Deadline: make(chan struct{}), Answer: make(chan string, 1)}
	r.Ctx, r.Cancel = context.WithCancel(ctx)
	*rs = append(*rs, r)
	return r
}

// Named finds the request that the step's next word names.
func (rs *Requests) Named(step *Step) *Request {
	name := step.Word()
	i := slices.IndexFunc(*rs, func(r *Request) bool { return r.name == name })
	if i < 0 {
		step.Fatalf("%s is not waiting", name)
	}
	return (*rs)[i]
}

// Report prints the name and answer of each request that has one, with a separator between them.
func (rs *Requests) Report(step *Step, separator string) {
	*rs = slices.DeleteFunc(*rs, func(r *Request) bool {
		select {
		case answer := <-r.Answer:
			step.Printf("%s%s%s", r.name, separator, answer)
			return true
		default:
			return false
		}
	})
}
