package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Error gives the detail, and the code if there is one.
func (p *Problem) Error() string {
	if p.Code == "" {
		return p.Detail
	}
	return p.Detail + " (" + p.Code + ")"
}

// ErrorCode returns the code of the [Problem] in err, such as "file_exists", or "" if it holds none.
func ErrorCode(err error) string {
	problem, ok := errors.AsType[*Problem](err)
	if ok {
		return problem.Code
	}
	return ""
}

// Reply is what every generated ...WithResponse call returns.
type Reply interface {
	StatusCode() int
	GetBody() []byte
}

// Check turns the results of a generated call into an error: nil for a 2xx reply, and a *[Problem] for any other.
//
//	err := api.Check(conn.DeleteTableWithResponse(ctx, "events"))
func Check(reply Reply, err error) error {
	if err != nil {
		return err
	}
	status := reply.StatusCode()
	if status < 200 || status > 299 {
		return problemIn(status, reply.GetBody())
	}
	return nil
}

// Value is like [Check], and also returns the body of a 200, 201 or 202.
//
//	table, err := api.Value(conn.GetTableWithResponse(ctx, "events"))
func Value[T any](reply interface {
	Reply
	GetJSON200() *T
}, err error) (T, error) {
	var value T
	if err := Check(reply, err); err != nil {
		return value, err
	}
	parsed := reply.GetJSON200()
	if parsed != nil {
		return *parsed, nil
	}
	if err := json.Unmarshal(reply.GetBody(), &value); err != nil {
		return value, fmt.Errorf("the reply does not come from a Weir server: %.100q", reply.GetBody())
	}
	return value, nil
}

// problemIn also describes the replies of proxies and other servers, which have no code.
func problemIn(status int, body []byte) *Problem {
	var problem Problem
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" {
		title := http.StatusText(status)
		problem = Problem{Title: title, Detail: fmt.Sprintf("the server answered %d %s: %.100q", status, title, body)}
	}
	problem.Status = status
	return &problem
}
