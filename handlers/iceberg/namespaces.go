package iceberg

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/support/auth"
)

// maxListed is large, since a client that knows nothing of pages takes the first for all.
const maxListed = 100_000

type namespace struct {
	Levels     []string          `json:"namespace"`
	Properties map[string]string `json:"properties"`
}

// list reads a page of names, and returns the token of the next one if there is any.
func list(c *web.Call, sees func(string) bool, read func(page.Range) (page.Of[string], error)) (names []string, next *string, err error) {
	query := c.Request.URL.Query()
	r := page.Range{After: query.Get("pageToken"), Limit: maxListed}
	if query.Has("pageSize") {
		size, _ := strconv.Atoi(query.Get("pageSize"))
		r.Limit = min(size, maxListed)
	}
	if r.Limit < 1 || r.After != "" && ident.CheckTableName(r.After) != nil {
		return nil, nil, fault.Invalidf("pageSize must be 1 or more, and pageToken one that the catalog has given")
	}
	found, err := page.Filter(r, func(name string) string { return name }, read, sees)
	if found.More {
		next = new(found.Items[len(found.Items)-1])
	}
	return found.Items, next, err
}

func (a *api) listNamespaces(c *web.Call) error {
	names, next, err := list(c, c.Access.SeesNamespace, func(r page.Range) (page.Of[string], error) {
		parent := c.Request.URL.Query().Get("parent")
		if parent == "" {
			return a.catalog.Namespaces(c.Ctx, r)
		}
		_, err := a.catalog.Namespace(c.Ctx, parent)
		return page.Of[string]{}, err
	})
	if err != nil {
		return err
	}
	levels := [][]string{}
	for _, name := range names {
		levels = append(levels, []string{name})
	}
	return reply(c, struct {
		Namespaces [][]string `json:"namespaces"`
		Next       *string    `json:"next-page-token,omitempty"`
	}{levels, next})
}

func (a *api) createNamespace(c *web.Call) error {
	var request namespace
	if err := decode(c, &request); err != nil {
		return err
	}
	for i, level := range request.Levels {
		request.Levels[i] = strings.ToLower(level)
	}
	if err := checkOwns(c, strings.Join(request.Levels, ".")); err != nil {
		return err
	}
	if err := a.catalog.CreateNamespace(c.Ctx, request.Levels, request.Properties); err != nil {
		return err
	}
	return a.replyNamespace(c, request.Levels[0])
}

func (a *api) loadNamespace(c *web.Call) error { return a.replyNamespace(c, namespaceName(c)) }

func (a *api) replyNamespace(c *web.Call, name string) error {
	properties, err := a.catalog.Namespace(c.Ctx, name)
	if err != nil {
		return err
	}
	return reply(c, namespace{[]string{name}, properties})
}

func (a *api) namespaceExists(c *web.Call) error {
	_, err := a.catalog.Namespace(c.Ctx, namespaceName(c))
	return c.NoContent(err)
}

// checkOwns wants an admin of every table that a namespace could have.
func checkOwns(c *web.Call, namespace string) error {
	return c.Access.Check(auth.Admin, namespace+".*")
}

func (a *api) dropNamespace(c *web.Call) error {
	if err := checkOwns(c, namespaceName(c)); err != nil {
		return err
	}
	return c.NoContent(a.catalog.DropNamespace(c.Ctx, namespaceName(c)))
}

func (a *api) alterNamespace(c *web.Call) error {
	var request struct {
		Updates  map[string]string `json:"updates"`
		Removals []string          `json:"removals"`
	}
	if err := cmp.Or(checkOwns(c, namespaceName(c)), decode(c, &request)); err != nil {
		return err
	}
	for _, key := range request.Removals {
		_, isUpdated := request.Updates[key]
		if isUpdated {
			sendError(c, http.StatusUnprocessableEntity, "UnprocessableEntityException", "a property cannot be both set and removed")
			return nil
		}
	}
	removed, err := a.catalog.AlterNamespace(c.Ctx, namespaceName(c), request.Updates, request.Removals)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(request.Removals, func(key string) bool { return slices.Contains(removed, key) })
	return reply(c, map[string][]string{
		"updated": append([]string{}, slices.Sorted(maps.Keys(request.Updates))...),
		"removed": append([]string{}, removed...), "missing": append([]string{}, missing...),
	})
}
