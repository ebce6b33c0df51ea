package handlers

import (
	"context"
	"encoding/base64"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

const (
	defaultWait  = 20 * time.Second
	defaultLimit = 1000
	// maxCursorBytes leaves room for the longest partition key.
	maxCursorBytes = 16 << 10
)

var (
	errCrowded = table.Errorf(table.Unavailable, "this replica has too many waiting requests")
	noPatience = closedChannel()
)

func closedChannel() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

// or returns the value of a parameter, or fallback if it was left out.
func or[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func explainParameter(err error) error {
	if bad, ok := errors.AsType[*api.InvalidParamFormatError](err); ok {
		return table.Invalidf("the parameter %s is malformed, or is given twice", bad.ParamName)
	}
	return table.Invalidf("%s", table.Clip(err.Error(), 200))
}

// patience returns a channel that is closed when the request has waited long enough, or the replica shuts down.
func (c *call) patience(seconds *api.Wait) (<-chan struct{}, error) {
	wait := or(seconds, defaultWait.Seconds())
	if wait < 0 || math.IsNaN(wait) {
		return nil, table.Invalidf("wait must be a number of seconds, 0 or more")
	} else if wait == 0 {
		return noPatience, nil
	}
	if c.api.waiting.Add(1) > c.api.options.MaxWaiting {
		c.api.waiting.Add(-1)
		return nil, errCrowded
	}
	ctx, cancel := context.WithTimeout(c.api.serving, time.Duration(min(wait, c.api.options.MaxWait.Seconds())*float64(time.Second)))
	c.endWait = cancel
	return ctx.Done(), nil
}

// commitPatience is patience for a commit, which can always be accepted without waiting.
func (c *call) commitPatience(seconds *api.Wait) (<-chan struct{}, error) {
	patience, err := c.patience(seconds)
	if errors.Is(err, errCrowded) {
		return noPatience, nil
	}
	return patience, err
}

// cursor is the place in a list at which a page starts.
type cursor struct {
	// List names the list, so that a cursor is refused by any other.
	List    string `json:"l"`
	After   string `json:"a,omitzero"`
	Version int64  `json:"v,omitzero"`
	// resumed is set if the cursor came with the request.
	resumed bool
	limit   int
}

// parseCursor reads a request's limit and cursor for the named list.
func parseCursor(list string, limit *api.Limit, given *api.Cursor) (cursor, error) {
	at := cursor{List: list}
	if or(given, "") != "" {
		at = cursor{}
		text, err := base64.RawURLEncoding.DecodeString(*given)
		if err != nil || json.Unmarshal(text, &at) != nil || at.List != list || table.CheckText("", at.After, maxCursorBytes) != nil {
			return cursor{}, table.Invalidf("cursor is not a nextCursor of this list")
		}
		at.resumed = true
	}
	if at.limit = or(limit, defaultLimit); at.limit < 1 || at.limit > table.MaxItems {
		return cursor{}, table.Invalidf("limit must be from 1 to %d", table.MaxItems)
	}
	return at, nil
}

func (at cursor) asRange() postgres.Range { return postgres.Range{After: at.After, Limit: at.limit} }

func (at cursor) String() string {
	text, _ := json.Marshal(at) // made of checked text and a number
	return base64.RawURLEncoding.EncodeToString(text)
}

// pageEnd is part of every list's reply.
type pageEnd struct {
	NextCursor string `json:"nextCursor,omitzero"`
}

// endOf gives a page its next cursor, if more follows. name tells an item's place in the list.
func endOf[T any](page postgres.Page[T], at cursor, name func(T) string) pageEnd {
	if !page.More {
		return pageEnd{}
	}
	at.After = name(page.Items[len(page.Items)-1])
	return pageEnd{NextCursor: at.String()}
}

// views converts the items of a list for a reply.
func views[T, View any](items []T, view func(T) View) []View {
	converted := make([]View, len(items))
	for i, item := range items {
		converted[i] = view(item)
	}
	return converted
}

// serveList answers one page of a plain list, as the member of the given name.
func serveList[T, View any](c *call, member, list string, limit *api.Limit, given *api.Cursor,
	read func(postgres.Range) (postgres.Page[T], error), name func(T) string, view func(T) View,
) error {
	at, err := parseCursor(list+" "+member, limit, given)
	if err != nil {
		return err
	}
	page, err := read(at.asRange())
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Items map[string][]View `json:",embed"` //nolint:staticcheck // an option of the JSON library in use
		pageEnd
	}{map[string][]View{member: views(page.Items, view)}, endOf(page, at, name)})
}

func itself[T any](item T) T { return item }
