// Package auth reads the tokens file and tells which roles a token has. It is not offered to other programs.
package auth

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/strictjson"
)

// Roles is a set of roles.
type Roles uint8

// The roles. Every one of them may read, and Admin is all.
const (
	Reader Roles = 1 << iota
	Writer
	Compactor
	adminOnly
	Admin = Reader | Writer | Compactor | adminOnly
	// Anyone is the empty set. A route that needs it takes no token.
	Anyone Roles = 0
)

var rolesByName = map[string]Roles{"reader": Reader, "writer": Reader | Writer, "compactor": Reader | Compactor, "admin": Admin}

// Check refuses unless r includes all that is needed.
func (r Roles) Check(needed Roles) error {
	if r&needed == needed {
		return nil
	}
	name := map[Roles]string{Reader: "reader", Writer: "writer", Compactor: "compactor", Admin: "admin"}[needed]
	return fault.Errorf(fault.Forbidden, "this needs a token with the %s role", name)
}

type grant struct {
	hash  [sha256.Size]byte
	roles Roles
}

// Tokens are those of a tokens file.
type Tokens struct {
	path   string
	grants atomic.Pointer[[]grant]
}

// Load reads a tokens file.
func Load(path string) (*Tokens, error) {
	t := &Tokens{path: path}
	return t, t.Reload()
}

// Reload reads the file again. After an error, the tokens stay as they were.
func (t *Tokens) Reload() error {
	data, err := os.ReadFile(t.path)
	if err != nil {
		return fmt.Errorf("read the tokens file: %w", err)
	}
	grants, err := parse(data)
	if err != nil {
		return fmt.Errorf("the tokens file %s: %w", t.path, err)
	}
	t.grants.Store(&grants)
	return nil
}

// parse never quotes the file, since any word in it may be a token.
func parse(data []byte) ([]grant, error) {
	if strictjson.IsUTF16(data) {
		return nil, errors.New("it is UTF-16; save it as UTF-8")
	}
	text := string(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))
	var grants []grant
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		roles, known := rolesByName[strings.ToLower(words[0])]
		switch {
		case len(words) < 2 || len(words) > 2 && !strings.HasPrefix(words[2], "#"):
			return nil, fmt.Errorf("line %d must be a role and a token, with space between them", i+1)
		case !known:
			return nil, fmt.Errorf("line %d must start with reader, writer, compactor or admin", i+1)
		case strings.ContainsFunc(words[1], func(c rune) bool { return c < '!' || c > '~' || c == '"' || c == '\'' }):
			return nil, fmt.Errorf("the token on line %d must be printable ASCII, without quotes", i+1)
		}
		grants = append(grants, grant{hash: sha256.Sum256([]byte(words[1])), roles: roles})
	}
	if len(grants) == 0 {
		return nil, errors.New("it is empty of tokens; each line should be a role and a token")
	}
	return grants, nil
}

// Roles returns the roles that the file gives a token, or Anyone. It compares in constant time.
func (t *Tokens) Roles(token string) Roles {
	hash := sha256.Sum256([]byte(token))
	var roles int
	for _, g := range *t.grants.Load() {
		roles |= subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], g.hash[:]), int(g.roles), 0)
	}
	return Roles(roles) //nolint:gosec // only bits of Roles are set
}
