package native

import (
	"encoding/base64"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
)

const (
	defaultLimit = 1000
	// maxCursorBytes leaves room for the longest partition key.
	maxCursorBytes = 16 << 10
)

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
		if err != nil || json.Unmarshal(text, &at) != nil || at.List != list || ident.CheckText("", at.After, maxCursorBytes) != nil {
			return cursor{}, fault.Invalidf("cursor is not a nextCursor of this list")
		}
		at.resumed = true
	}
	at.limit = or(limit, defaultLimit)
	if at.limit < 1 || at.limit > table.MaxItems {
		return cursor{}, fault.Invalidf("limit must be from 1 to %d", table.MaxItems)
	}
	return at, nil
}

func (at cursor) asRange() page.Range { return page.Range{After: at.After, Limit: at.limit} }

func (at cursor) String() string {
	text, _ := json.Marshal(at) // made of checked text and a number
	return base64.RawURLEncoding.EncodeToString(text)
}

// nextCursor returns nil unless more follows a page. name tells an item's place in the list.
func nextCursor[T any](found page.Of[T], at cursor, name func(T) string) *string {
	if !found.More {
		return nil
	}
	at.After = name(found.Items[len(found.Items)-1])
	return new(at.String())
}

// list describes a plain list, whose items of type T are shown as a Page.
type list[T, Page any] struct {
	// id names the list in its cursors.
	id   string
	read func(page.Range) (page.Of[T], error)
	name func(T) string
	show func(items []T, next *string) Page
}

// serve answers with one page.
func (l list[T, Page]) serve(c *web.Call, limit *api.Limit, given *api.Cursor) error {
	at, err := parseCursor(l.id, limit, given)
	if err != nil {
		return err
	}
	if err := c.StartPage(at.pageKind()); err != nil {
		return err
	}
	found, err := l.read(at.asRange())
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, l.show(found.Items, nextCursor(found, at, l.name)))
}

func (at cursor) pageKind() web.PageKind {
	const smallPageItems = 1000
	if at.limit > smallPageItems {
		return web.LargePage
	}
	return web.SmallPage
}
