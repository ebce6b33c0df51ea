package txlog

// PutSourcePrefix starts the sources by which weir put knows its inputs. They have no owner, since one token often creates a
// table from a file and another goes on loading it.
const PutSourcePrefix = "weir-put:"

// ConsumeSourcePrefix starts the sources of weir consume. Any other source takes its first move from anywhere. These stand at 0 until
// then, so that a consumer notices when its table has been replaced.
const ConsumeSourcePrefix = "weir-consume:"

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
