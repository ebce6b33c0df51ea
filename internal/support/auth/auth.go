// Package auth reads the tokens file and tells what a token may do.
package auth

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/strictjson"
)

// Roles is a set of roles.
type Roles uint8

// The rights that roles are made of. Every token is Known, and Admin is all.
const (
	Known Roles = 1 << iota
	Reader
	Sender
	Appender
	remover
	Compactor
	adminOnly
	Writer = Appender | remover
	Admin  = Known | Reader | Sender | Writer | Compactor | adminOnly
	// Anyone is the empty set. A route that needs it takes no token.
	Anyone Roles = 0
)

var rolesByName = map[string]Roles{
	"reader": Reader, "sender": Sender, "appender": Reader | Sender | Appender, "writer": Reader | Sender | Writer,
	"compactor": Reader | Compactor, "admin": Admin,
}

// Check refuses unless r includes all that is needed.
func (r Roles) Check(needed Roles) error {
	if r&needed == needed {
		return nil
	}
	name := map[Roles]string{
		Reader: "reader", Sender: "writer, appender or sender", Appender: "writer or appender", Writer: "writer", Compactor: "compactor", Admin: "admin",
	}[needed]
	return fault.Errorf(fault.Forbidden, "this needs a token with the %s role", name)
}

type grant struct {
	hash  [sha256.Size]byte
	roles Roles
	// role is the word for roles in the file.
	role, name string
	// tables are globs. Nil stands for all tables.
	tables []string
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
		g, err := parseLine(words)
		if err != nil {
			return nil, fmt.Errorf("line %d %w", i+1, err)
		}
		grants = append(grants, g)
	}
	if len(grants) == 0 {
		return nil, errors.New("it is empty of tokens; each line should be a role and a token")
	}
	return grants, nil
}

func parseLine(words []string) (grant, error) {
	roles, known := rolesByName[strings.ToLower(words[0])]
	switch {
	case len(words) < 2:
		return grant{}, errShape
	case !known:
		return grant{}, errors.New("must start with reader, sender, appender, writer, compactor or admin")
	case strings.ContainsFunc(words[1], func(c rune) bool { return c < '!' || c > '~' || c == '"' || c == '\'' }):
		return grant{}, errors.New("has a token that is not printable ASCII, or has quotes")
	}
	g := grant{hash: sha256.Sum256([]byte(words[1])), roles: Known | roles, role: strings.ToLower(words[0])}
	for _, word := range words[2:] {
		if strings.HasPrefix(word, "#") {
			break
		}
		if err := g.set(word); err != nil {
			return grant{}, err
		}
	}
	return g, nil
}

var (
	errShape  = errors.New("must be a role and a token, with space between them, and then at most name=NAME and tables=GLOB,GLOB without spaces")
	tableGlob = regexp.MustCompile(`^[a-z0-9_*-]+(\.[a-z0-9_*-]+)?$`)
)

func (g *grant) set(option string) error {
	key, value, _ := strings.Cut(option, "=")
	key = strings.ToLower(key)
	switch {
	case key == "name" && g.name == "":
		g.name = value
		if ident.CheckID("", value) != nil || strings.EqualFold(value, ident.OwnName) {
			return errors.New("needs a name of letters, digits and ._:- other than weir")
		}
	case key == "tables" && g.tables == nil:
		g.tables = strings.Split(strings.ToLower(value), ",")
		if slices.ContainsFunc(g.tables, func(glob string) bool { return !tableGlob.MatchString(glob) }) {
			return errors.New("must give tables as names with commas and no spaces between them, in which * stands for any characters")
		}
	default:
		return errShape
	}
	return nil
}

const identityDigits = 12

// Access returns what the file gives a token. It compares in constant time.
func (t *Tokens) Access(token string) (access Access) {
	hash := sha256.Sum256([]byte(token))
	grants := *t.grants.Load()
	for i := range grants {
		if subtle.ConstantTimeCompare(hash[:], grants[i].hash[:]) == 1 {
			access.grants = append(access.grants, &grants[i])
			access.Name = cmp.Or(access.Name, grants[i].name)
		}
	}
	access.Identity = access.Name
	if access.Identity == "" {
		access.Identity = "token-" + ident.Digest(hash[:])[:identityDigits]
	}
	return access
}
