package txlog

import (
	"strings"

	"github.com/weir/weir/internal/model/table"
)

// Salvage is what came of the events that did not fit the table.
type Salvage struct {
	Rescued []table.FieldCount `json:"rescued,omitempty"`
	// Letters have the events that cannot be rows.
	Letters []Letter `json:"letters,omitempty"`
}

// Letter becomes a dead letter if its commit applies. Its Body has Events events, one a line if they are several.
type Letter struct {
	Reason string `json:"reason"`
	Events int64  `json:"events"`
	Body   string `json:"body"`
}

// Salvage is empty unless the commit was sent as events.
func (c *Commit) Salvage() Salvage {
	if c.Rows == nil || c.Rows.Salvage == nil {
		return Salvage{}
	}
	return *c.Rows.Salvage
}

// Totals counts the rescued values, and the events in letters.
func (s Salvage) Totals() (rescued, dead int64) {
	for _, field := range s.Rescued {
		rescued += field.Count
	}
	for _, letter := range s.Letters {
		dead += letter.Events
	}
	return rescued, dead
}

// Bytes is about how much room it takes in a batch.
func (s Salvage) Bytes() int {
	const itemBytes = 64
	size := itemBytes * len(s.Rescued)
	for _, letter := range s.Letters {
		size += itemBytes + len(letter.Reason) + len(letter.Body) + strings.Count(letter.Body, `"`) + strings.Count(letter.Body, `\`)
	}
	return size
}
