package handlers

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/auth"
)

func (c *call) authorize(needed auth.Roles) error {
	tokens := c.api.options.Tokens
	switch {
	case needed == auth.Anyone:
		return nil
	case tokens == nil:
		c.roles = auth.Admin
		return c.checkOrigin()
	}
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return table.Errorf(table.Unauthenticated, "this server needs a token: send it as Authorization: Bearer TOKEN")
	}
	if c.roles = tokens.Roles(strings.TrimSpace(token)); c.roles == auth.Anyone {
		return table.Errorf(table.Unauthenticated, "the token is not in this server's tokens file")
	}
	return c.roles.Check(needed)
}

// checkOrigin keeps web pages from using a server that has no tokens. A GET counts too, since one of them leases jobs.
func (c *call) checkOrigin() error {
	if c.api.origins.Check(&http.Request{Method: http.MethodPost, Host: c.r.Host, URL: c.r.URL, Header: c.r.Header}) != nil {
		return table.Errorf(table.Forbidden, "a server without tokens refuses cross-origin requests from browsers")
	}
	// A page can also point its own name at loopback, which makes its requests same-origin.
	if !c.api.options.AnyHost && strings.HasPrefix(c.r.UserAgent(), "Mozilla/") {
		if host := (&url.URL{Host: c.r.Host}).Hostname(); host != "localhost" && net.ParseIP(host) == nil {
			return table.Errorf(table.Forbidden, "a server without tokens answers browsers only as localhost or by its address")
		}
	}
	return nil
}
