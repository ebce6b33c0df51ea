package txlog

import "github.com/weir/weir/internal/model/fault"

// Status is how far a commit has come.
type Status string

// A commit is Committed or Rejected for good. An Accepted one is queued, and a Refused one is not.
const (
	Committed Status = "committed"
	Rejected  Status = "rejected"
	Accepted  Status = "accepted"
	Refused   Status = "refused"
)

// Receipt is the answer to a commit.
type Receipt struct {
	Table   string       `json:"table"`
	ID      string       `json:"id"`
	Digest  string       `json:"digest"`
	Status  Status       `json:"status"`
	Version int64        `json:"version,omitzero"`
	Rows    int64        `json:"rows,omitzero"`
	Error   *fault.Error `json:"error,omitzero"`
}

// Failed reports whether the commit is known not to have applied.
func (r *Receipt) Failed() bool { return r.Status == Rejected || r.Status == Refused }

// Verdict is the lasting decision on a commit id: the version that applied it, or why none did.
type Verdict struct {
	Digest string
	// By names the token that the commit came with.
	By        string
	Version   int64
	Rejection *fault.Error
	// Rows counts those that applied, if the commit was sent as rows.
	Rows int64
}

// Fails reports whether a commit with the verdict's id and this digest has failed.
func (v Verdict) Fails(digest string) bool { return v.Rejection != nil || v.Digest != digest }

// Receipt answers the commit with this id and digest, which may not be the one that the verdict is about.
func (v Verdict) Receipt(tableName, id, digest string) Receipt {
	switch {
	case v.Digest != digest:
		return Refusal(tableName, id, digest, Reused(id))
	case v.Rejection != nil:
		return Receipt{Table: tableName, ID: id, Digest: digest, Status: Rejected, Error: v.Rejection}
	}
	return Receipt{Table: tableName, ID: id, Digest: digest, Status: Committed, Version: v.Version, Rows: v.Rows}
}

// Refusal answers a commit that gets no verdict.
func Refusal(tableName, id, digest string, why error) Receipt {
	return Receipt{Table: tableName, ID: id, Digest: digest, Status: Refused, Error: fault.From(why)}
}

// Reused says that an id belongs to another body.
func Reused(id string) *fault.Error {
	return fault.Errorf(fault.IDReused, "the id %q was already used for a different body", id)
}

// ErrSkipped answers the commits of an ordered request after its first failure.
var ErrSkipped = fault.Errorf(fault.Skipped, "an earlier commit to this table in the same ordered request failed")
