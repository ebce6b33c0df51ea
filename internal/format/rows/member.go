package rows

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
)

// member is a field, with what decoding must remember of it.
type member struct {
	*packed.Field
	parts    []*member
	position int
	// depth counts the structs, arrays and maps around its parts.
	depth int

	// These are a struct's. byName is made on first use, with names in lower case. visits counts its values.
	byName   map[string]*member
	required []*member
	visits   int
	// first is the member that came first in the struct's last value.
	first *member
	// matched has the member for each field of an Arrow stream, which are the same in every batch.
	matched []*member

	// These are a struct member's. seenAt is its parent's visits when it was last given. next is what followed it,
	// and spelling how its name was given.
	seenAt   int
	next     *member
	spelling string
}

func newMember(f *packed.Field) *member { return newMemberAt(f, 0) }

func newMemberAt(f *packed.Field, depth int) *member {
	m := &member{Field: f, spelling: f.Name, depth: depth}
	for position, field := range f.Fields {
		part := newMemberAt(field, depth+1)
		part.position = position
		if position == 0 {
			m.first = part
		} else {
			m.parts[position-1].next = part
		}
		m.parts = append(m.parts, part)
		if part.Required {
			m.required = append(m.required, part)
		}
	}
	return m
}

// find returns a struct's member, whatever the case of its name, or nil.
func (m *member) find(name string) *member {
	if m.byName == nil {
		m.byName = make(map[string]*member, len(m.parts))
		for _, part := range m.parts {
			m.byName[strings.ToLower(part.Name)] = part
		}
	}
	return m.byName[strings.ToLower(name)]
}

// see notes that the struct's current value gives a member.
func (m *member) see(part *member) error {
	if part.seenAt == m.visits {
		return &Problem{Column: part.Path, Reason: "is given twice"}
	}
	part.seenAt = m.visits
	return nil
}

// checkComplete refuses a struct's current value if it lacks a member that is not nullable.
func (m *member) checkComplete() error {
	for _, part := range m.required {
		if part.seenAt != m.visits {
			return &Problem{Column: part.Path, Reason: "is missing, but is not nullable"}
		}
	}
	return nil
}

func (m *member) checkNullable() error {
	if m.Required {
		return &Problem{Column: m.Path, Value: "null", Reason: "is not allowed, since the column is not nullable"}
	}
	return nil
}

func (m *member) unknown(name, value string) error {
	const shownNames = 12
	if m.Path == "" && name == table.OpField {
		return &Problem{Column: name, Reason: "says what to do with a key's row, but the table has no key"}
	}
	var names []string
	for _, part := range m.parts[:min(len(m.parts), shownNames)] {
		names = append(names, shown(part.Name))
	}
	if len(m.parts) > shownNames {
		names = append(names, "…")
	}
	if m.Path != "" {
		name = m.Path + "." + name
	}
	if value != "" {
		value = "(with the value " + value + ") "
	}
	return &Problem{Column: name, Reason: fmt.Sprintf(
		"%sis not in the table, which has %s: add it to the schema, or set ingest.unknownFields to ignore", value, strings.Join(names, ", "))}
}

func (m *member) refuse(value, reason string) error {
	return &Problem{Column: m.Path, Value: value, Reason: reason}
}

func (m *member) mismatch() string { return "is not of the type " + shown(m.Type.String()) }

// keys refuses a map's key that comes twice, since readers would keep different ones.
type keys map[string]bool

func (k keys) add(key *member, value []byte) error {
	if k[string(value)] {
		text := "…"
		if !key.Type.Nested() {
			text = quotedValue(key.Type, value)
		}
		return key.refuse(text, "is given twice")
	}
	if len(k) == packed.MaxMapEntries {
		return packed.ErrRowTooLarge
	}
	k[string(value)] = true
	return nil
}

// match finds a struct's member for each name, or nil for one that is ignored.
func (d *decoder) match(m *member, names []string) ([]*member, error) {
	parts := make([]*member, len(names))
	m.visits++
	for i, name := range names {
		parts[i] = m.find(name)
		switch {
		case parts[i] != nil:
			if err := m.see(parts[i]); err != nil {
				return nil, err
			}
		case d.IgnoreUnknown:
		case name == "":
			return nil, noName(i)
		default:
			return nil, m.unknown(name, "")
		}
	}
	return parts, m.checkComplete()
}

func noName(position int) error {
	return &Problem{Reason: fmt.Sprintf("column %d has no name: name it, or leave it out (in pandas, with index=False)", position+1)}
}
