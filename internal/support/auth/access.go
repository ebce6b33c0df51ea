package auth

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
)

// Access is what one token may do. Its zero value may do nothing.
type Access struct {
	// Name is the token's in the log. It may be empty.
	Name string
	// Identity tells the token from others in what it owns: its name, or else a digest of it. Without tokens it is empty.
	Identity string
	grants   []*grant
}

// Unlimited is the access of everybody to a server without tokens.
var Unlimited = Access{grants: []*grant{{roles: Admin, role: "admin"}}}

// Grants yields the role of each of the token's lines, with the tables that it is bound to.
func (a Access) Grants() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, g := range a.grants {
			if !yield(g.role, g.tables) {
				return
			}
		}
	}
}

func (a Access) rolesWhere(applies func(*grant) bool) (roles Roles) {
	for _, g := range a.grants {
		if g.tables == nil || applies(g) {
			roles |= g.roles
		}
	}
	return roles
}

// Roles are those that the token has for any table.
func (a Access) Roles() Roles { return a.rolesWhere(func(*grant) bool { return true }) }

// everywhere are those that it has for all tables.
func (a Access) everywhere() Roles { return a.rolesWhere(func(*grant) bool { return false }) }

// On are those that it has for one table.
func (a Access) On(tableName string) Roles {
	return a.rolesWhere(func(g *grant) bool {
		return slices.ContainsFunc(g.tables, func(glob string) bool { return matches(glob, ident.ShortName(tableName)) })
	})
}

// Check refuses unless the token has the needed role for a table.
func (a Access) Check(needed Roles, tableName string) error {
	roles := a.On(tableName)
	if roles == Anyone {
		return fault.Errorf(fault.Forbidden, "this token is bound to other tables than %.140q", tableName)
	}
	return roles.Check(needed)
}

// Sees reports whether the token may read a table.
func (a Access) Sees(tableName string) bool { return a.On(tableName)&Reader != 0 }

// OnlyOwn returns the token's identity if it may see nothing of a table but what it has sent itself, and else "".
func (a Access) OnlyOwn(tableName string) string {
	if a.Sees(tableName) {
		return ""
	}
	return a.Identity
}

// Author is the token as the author of a commit to a table. A sender always has a name, by which it finds its verdicts.
func (a Access) Author(tableName string) txlog.Author {
	owner := txlog.Owner{Name: a.Identity, Restricted: a.On(tableName)&remover == 0}
	return txlog.Author{By: cmp.Or(a.Name, a.OnlyOwn(tableName)), Owner: owner}
}

// SeesNamespace reports whether the token could read some table in it.
func (a Access) SeesNamespace(namespace string) bool {
	reaches := func(glob string) bool {
		own, _ := ident.SplitName(glob)
		start, _, open := strings.Cut(glob, "*")
		return matches(own, namespace) || open && !strings.Contains(glob, ".") && strings.HasPrefix(namespace, start)
	}
	return a.rolesWhere(func(g *grant) bool { return slices.ContainsFunc(g.tables, reaches) })&Reader != 0
}

// matches lets a star stand for any characters, the dot too.
func matches(glob, name string) bool {
	rest, inDefault := strings.CutPrefix(glob, ident.DefaultNamespace+".")
	if inDefault {
		return !strings.Contains(name, ".") && matches(rest, name)
	}
	matched, _ := path.Match(glob, name) // parse has checked the glob
	return matched
}

// For is the role that a user's change needs.
func For(change *txlog.Change) Roles {
	if change.Removes() {
		return Writer
	}
	return Appender
}

// CheckLocation refuses unless the token may put a table wherever it likes.
func (a Access) CheckLocation() error {
	if a.everywhere() != Admin {
		return fault.Errorf(fault.Forbidden, "a token that is bound to tables can create them only at their default locations")
	}
	return nil
}
