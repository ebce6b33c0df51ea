package web

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/support/auth"
)

// authorize sets the caller's Access, and refuses the request unless it has the needed role for some table.
func (c *Call) authorize(needed auth.Roles) error {
	tokens := c.front.Tokens
	switch {
	case needed == auth.Anyone:
		return nil
	case tokens == nil:
		c.Access = auth.Unlimited
		return c.checkOrigin()
	}
	scheme, token, _ := strings.Cut(c.Request.Header.Get("Authorization"), " ")
	// Some shippers know no other way to send a secret.
	_, password, isBasic := c.Request.BasicAuth()
	if isBasic {
		token = password
	} else if !strings.EqualFold(scheme, "Bearer") {
		return fault.Errorf(fault.Unauthenticated, "this server needs a token: send it as Authorization: Bearer TOKEN, or as the password of Basic authentication")
	}
	c.Access = tokens.Access(strings.TrimSpace(token))
	if c.Access.Roles() == auth.Anyone {
		return fault.Errorf(fault.Unauthenticated, "the token is not in this server's tokens file")
	}
	return c.Access.Roles().Check(needed)
}

// Parameter returns a parameter of the route's path, unescaped.
func (c *Call) Parameter(name string) string {
	value := chi.URLParam(c.Request, name)
	plain, err := url.PathUnescape(value)
	if err != nil {
		return value
	}
	return plain
}

// checkOrigin keeps web pages from using a server that has no tokens. A GET counts too, since one of them leases jobs.
func (c *Call) checkOrigin() error {
	asPost := &http.Request{Method: http.MethodPost, Host: c.Request.Host, URL: c.Request.URL, Header: c.Request.Header}
	if c.front.origins.Check(asPost) != nil {
		return fault.Errorf(fault.Forbidden, "a server without tokens refuses cross-origin requests from browsers")
	}
	// With DNS rebinding, a page points its own name at loopback, which makes its requests same-origin.
	if !c.front.AnyHost && strings.HasPrefix(c.Request.UserAgent(), "Mozilla/") {
		host := (&url.URL{Host: c.Request.Host}).Hostname()
		if host != "localhost" && net.ParseIP(host) == nil {
			return fault.Errorf(fault.Forbidden, "a server without tokens answers browsers only as localhost or by its address")
		}
	}
	return nil
}
