package table

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The stored form of a commit is encoded by hand. It defines the digest, so it must not change with a library; and
// reflection would be most of a commit's cost. All text in it has been checked to be UTF-8.

// AppendJSON appends the commit in its stored form.
func (c *Commit) AppendJSON(data []byte) []byte {
	data = appendText(append(data, `{"id":`...), c.ID)
	data = appendText(append(data, `,"digest":`...), c.Digest)
	if c.Follows {
		data = append(data, `,"follows":true`...)
	}
	if c.By != "" {
		data = appendText(append(data, `,"by":`...), c.By)
	}
	if c.Owner != (Owner{}) {
		owner, _ := json.Marshal(c.Owner) // a token's name is ASCII
		data = append(append(data, `,"owner":`...), owner...)
	}
	if c.Rows != nil {
		data = c.Rows.appendJSON(append(data, `,"rows":`...))
	}
	change := c.encoded
	if change == nil {
		change = c.appendJSON(nil)
	}
	if len(change) > len("{}") {
		data = append(data, ',')
	}
	return append(data, change[1:]...)
}

func (c *Change) appendJSON(data []byte) []byte {
	data = append(data, '{')
	data = appendList(data, "add", c.Add, appendFile)
	data = appendList(data, "remove", c.Remove, appendText)
	data = appendList(data, "removePartitions", c.RemovePartitions, func(data []byte, p Partition) []byte { return append(data, p.Key()...) })
	data = appendList(data, "offsets", c.Offsets, appendMove)
	if c.Job != nil {
		data = appendText(append(appendName(data, "job"), `{"id":`...), c.Job.ID)
		data = append(appendText(append(data, `,"token":`...), c.Job.Token), '}')
	}
	data = appendOptional(data, "premise", c.Premise)
	data = appendOptional(data, "undo", c.Undo)
	data = appendOptional(data, "schema", c.Schema)
	return append(data, '}')
}

// appendOptional adds a rare member to an open object by reflection, unless it is nil.
func appendOptional[T any](data []byte, name string, value *T) []byte {
	if value == nil {
		return data
	}
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // only invalid UTF-8 fails
	return append(appendName(data, name), encoded...)
}

func appendFile(data []byte, f File) []byte {
	data = appendText(append(data, `{"path":`...), f.Path)
	data = strconv.AppendInt(append(data, `,"size":`...), f.Size, 10)
	data = strconv.AppendInt(append(data, `,"rows":`...), f.Rows, 10)
	if f.Partition != nil {
		data = append(append(data, `,"partition":`...), f.PartitionKey()...)
	}
	if len(f.Stats) > 0 {
		data = append(append(data, `,"stats":`...), f.Stats...)
	}
	if f.ETag != "" {
		data = appendText(append(data, `,"etag":`...), f.ETag)
	}
	return append(data, '}')
}

func appendMove(data []byte, m OffsetMove) []byte {
	data = appendText(append(data, `{"source":`...), m.Source)
	data = strconv.AppendInt(append(data, `,"from":`...), m.From, 10)
	data = strconv.AppendInt(append(data, `,"to":`...), m.To, 10)
	return append(data, '}')
}

// appendList adds a member to an open object, unless its list is empty.
func appendList[T any](data []byte, name string, items []T, appendItem func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return data
	}
	data = append(appendName(data, name), '[')
	for _, item := range items {
		data = append(appendItem(data, item), ',')
	}
	data[len(data)-1] = ']'
	return data
}

func appendName(data []byte, name string) []byte {
	if data[len(data)-1] != '{' {
		data = append(data, ',')
	}
	return append(appendText(data, name), ':')
}

func appendText(data []byte, text string) []byte {
	data, _ = jsontext.AppendQuote(data, text) // only invalid UTF-8 fails
	return data
}
