package txlog

import (
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/strictjson"
)

// The stored form of a commit is encoded by hand. It defines the digest, so it must not change with a library; and
// reflection would be most of a commit's cost. All text in it has been checked to be UTF-8.

// AppendJSON appends the commit in its stored form.
func (c *Commit) AppendJSON(data []byte) []byte {
	data = strictjson.AppendText(append(data, `{"id":`...), c.ID)
	data = strictjson.AppendText(append(data, `,"digest":`...), c.Digest)
	if c.Follows {
		data = append(data, `,"follows":true`...)
	}
	if c.By != "" {
		data = strictjson.AppendText(append(data, `,"by":`...), c.By)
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
	data = strictjson.AppendList(data, "add", c.Add, datafile.AppendJSON)
	data = strictjson.AppendList(data, "remove", c.Remove, strictjson.AppendText)
	data = strictjson.AppendList(data, "removePartitions", c.RemovePartitions, func(data []byte, p datafile.Partition) []byte { return append(data, p.Key()...) })
	data = strictjson.AppendList(data, "offsets", c.Offsets, appendMove)
	if c.Job != nil {
		data = strictjson.AppendText(append(strictjson.AppendName(data, "job"), `{"id":`...), c.Job.ID)
		data = append(strictjson.AppendText(append(data, `,"token":`...), c.Job.Token), '}')
	}
	data = strictjson.AppendOptional(data, "premise", c.Base)
	data = strictjson.AppendOptional(data, "undo", c.Undo)
	data = strictjson.AppendOptional(data, "schema", c.Schema)
	data = strictjson.AppendOptional(data, "spec", c.Spec)
	data = strictjson.AppendOptional(data, "write", c.Write)
	data = strictjson.AppendOptional(data, "stage", c.Stage)
	data = strictjson.AppendOptional(data, "resolution", c.Resolution)
	return append(data, '}')
}

func appendMove(data []byte, m OffsetMove) []byte {
	data = strictjson.AppendText(append(data, `{"source":`...), m.Source)
	data = strconv.AppendInt(append(data, `,"from":`...), m.From, 10)
	data = strconv.AppendInt(append(data, `,"to":`...), m.To, 10)
	return append(data, '}')
}
