package records

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/strictjson"
)

// Change is one of Debezium's.
type Change struct {
	// Op is a Patch if the row lacks the values that have not changed. Row is an empty object for a Truncate.
	Op  packed.Op
	Row Value
	// Inserts is set if the change needs no earlier row.
	Inserts bool
	// Unavailable names the columns that a Patch lacks.
	Unavailable []string
	// Position is zero unless the database is Postgres.
	Position Position
	// Snapshot is set if the row was read from the table while the log stood still.
	Snapshot bool
}

// Position is a change's place in Postgres's log. Its own LSN would not do alone: an insert is logged before it waits for the
// transaction that deletes its key. So changes go first by the commit that came before their own.
type Position struct{ LastCommit, LSN int64 }

// String sorts as positions do.
func (p Position) String() string { return fmt.Sprintf("%016X/%016X", p.LastCommit, p.LSN) }

// envelope is the part of a change that matters here.
type envelope struct {
	Op     string         `json:"op"`
	Before jsontext.Value `json:"before"`
	After  jsontext.Value `json:"after"`
	Source struct {
		LSN      jsontext.Value `json:"lsn"`
		Sequence jsontext.Value `json:"sequence"`
		Snapshot jsontext.Value `json:"snapshot"`
	} `json:"source"`
}

// ReadChange takes a change out of its envelope.
func ReadChange(value Value) (Change, error) {
	var e envelope
	if json.Unmarshal(value.JSON, &e, lenient) != nil || e.Op == "" {
		return Change{}, errors.New("it is no change of Debezium's: it has no op")
	}
	c := Change{
		Row: Value{JSON: e.After, Shape: value.Shape.member("after")}, Position: e.position(),
		Inserts: e.Op == "c" || e.Op == "r", Snapshot: e.Op == "r" && string(e.Source.Snapshot) != `"incremental"`,
	}
	if c.Snapshot {
		c.Position = Position{LastCommit: c.Position.LSN}
	}
	switch e.Op {
	case "c", "r", "u":
	case "d":
		c.Op, c.Row.JSON = packed.Delete, e.Before
	case "t":
		c.Op, c.Row.JSON = packed.Truncate, jsontext.Value("{}")
	default:
		return Change{}, fmt.Errorf("its op is %.20q", e.Op)
	}
	if c.Row.JSON.Kind() != '{' {
		return Change{}, errors.New("it has no row")
	}
	c.leaveOutUnavailable()
	return c, nil
}

// position takes the change's own LSN for the last commit if the connector has seen none yet.
func (e *envelope) position() (p Position) {
	var text string
	var sequence [2]*string
	p.LSN, _ = strconv.ParseInt(string(e.Source.LSN), 10, 64)
	p.LastCommit = p.LSN
	if json.Unmarshal(e.Source.Sequence, &text) == nil && json.Unmarshal([]byte(text), &sequence) == nil && sequence[0] != nil {
		p.LastCommit, _ = strconv.ParseInt(*sequence[0], 10, 64)
	}
	return p
}

// placeholders stand for a large value that has not changed, and so is not in Postgres's log. Each type has its own.
var placeholders = func() (all [][]byte) {
	const text = "__debezium_unavailable_value"
	const asUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	numbers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(text)), " ", ",")
	for _, form := range []string{text, base64.StdEncoding.EncodeToString([]byte(text)), hex.EncodeToString([]byte(text))} {
		all = append(all, fmt.Appendf(nil, "%q", form), fmt.Appendf(nil, "[%q]", form))
	}
	pair := fmt.Sprintf("{%q:%[1]q}", text)
	return append(all, []byte(numbers), fmt.Appendf(nil, "[%q]", asUUID), []byte(pair), fmt.Appendf(nil, "%q", pair))
}()

func (c *Change) leaveOutUnavailable() {
	if !slices.ContainsFunc(placeholders, func(p []byte) bool { return bytes.Contains(c.Row.JSON, p) }) {
		return
	}
	kept := []byte{'{'}
	eachMember(c.Row.JSON, func(name string, value jsontext.Value) {
		if slices.ContainsFunc(placeholders, func(p []byte) bool { return bytes.Equal(value, p) }) {
			c.Unavailable = append(c.Unavailable, name)
		} else {
			kept = append(strictjson.AppendName(kept, name), value...)
		}
	})
	kept = append(kept, '}')
	c.Row.JSON = kept
	if c.Op == packed.Upsert && c.Unavailable != nil {
		c.Op = packed.Patch
	}
}
