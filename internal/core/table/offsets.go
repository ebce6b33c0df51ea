package table

import (
	"cmp"
	"strings"

	"github.com/weir/weir/internal/core/fault"
)

// PutSourcePrefix starts the sources by which weir put knows its inputs. They have no owner, since one token often creates a
// table from a file and another goes on loading it.
const PutSourcePrefix = "weir-put:"

// Offset is the stored position of a stream source.
type Offset struct {
	Source string
	Offset int64
	// Owner names the first token that moved it. It is empty until one has.
	Owner string
}

// Owner is a token in its right to move offsets. The zero value stands for a server without tokens.
type Owner struct {
	Name string `json:"name"`
	// Restricted is set for a token that may not move the offsets of others.
	Restricted bool `json:"restricted,omitzero"`
}

// Author is who sends a commit.
type Author struct {
	// By is the name that the log shows. It may be empty.
	By    string
	Owner Owner
}

// Sign records a commit's author.
func (c *Commit) Sign(author Author) {
	c.By = author.By
	if len(c.Offsets) > 0 {
		c.Owner = author.Owner
	}
}

func (s *State) checkOffsets(commit *Commit) *fault.Error {
	for _, move := range commit.Offsets {
		stored, known := s.Offsets[move.Source]
		switch {
		case commit.Owner.Restricted && stored.Owner != "" && stored.Owner != commit.Owner.Name:
			return fault.Errorf(fault.Forbidden, "source %q belongs to the token named %q, and this one is %q: use another source, "+
				"or give this token that name", move.Source, stored.Owner, commit.Owner.Name)
		case known && stored.Offset != move.From:
			return fault.Errorf(fault.OffsetConflict, "source %q stands at %d, not at %d", move.Source, stored.Offset, move.From)
		}
	}
	return nil
}

func (s *State) moveOffsets(commit *Commit) {
	for _, move := range commit.Offsets {
		moved := Offset{Source: move.Source, Offset: move.To}
		if !strings.HasPrefix(move.Source, PutSourcePrefix) {
			moved.Owner = cmp.Or(s.Offsets[move.Source].Owner, commit.Owner.Name)
		}
		s.Offsets[move.Source] = moved
		s.Changes.Offsets[move.Source] = moved
	}
}
