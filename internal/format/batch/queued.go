package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
)

// Invalid is a queued commit that fails this release's checks, as one that an older release accepted may.
type Invalid struct {
	Reason error
	// Body is the commit as it was queued, in a batch of its own.
	Body []byte
}

// ReadQueued decodes a stream entry, and checks each commit as intake would. A commit that fails keeps its place in the
// list, with only its id, its digest and Follows; invalid has the reason under its position. An error means that the
// entry is not a list of commits at all.
func ReadQueued(t *table.Table, data []byte) (commits []txlog.Commit, invalid map[int]Invalid, err error) {
	commits, err = Decode(data)
	if err == nil && allFit(t, commits) {
		return commits, map[int]Invalid{}, nil
	}
	text, rows := cutPacked(data)
	items, err := decode[jsontext.Value](text)
	if err != nil {
		return nil, nil, err
	}
	commits = make([]txlog.Commit, len(items))
	invalid = map[int]Invalid{}
	reasons := make([]error, len(items))
	for i, item := range items {
		reasons[i] = strictjson.Decode(item, "commits["+strconv.Itoa(i)+"]", &commits[i])
	}
	misshared := shareOut(commits, rows)
	for i, item := range items {
		reason := reasons[i]
		if reason == nil && commits[i].Rows != nil && len(commits[i].Add) == 0 {
			reason = misshared
		}
		if reason == nil {
			reason = check(t, &commits[i])
		}
		if reason != nil {
			commits[i] = identify(item)
			invalid[i] = Invalid{Reason: reason, Body: fmt.Appendf(nil, `{"formatVersion":%d,"commits":[%s]}`, FormatVersion, item)}
		}
	}
	return commits, invalid, nil
}

func allFit(t *table.Table, commits []txlog.Commit) bool {
	for i := range commits {
		if check(t, &commits[i]) != nil {
			return false
		}
	}
	return true
}

func check(t *table.Table, commit *txlog.Commit) error {
	if !isDigest(commit.Digest) {
		return fault.Invalidf("digest is not a digest")
	}
	if err := ident.CheckID("id", commit.ID); err != nil {
		return err
	}
	if commit.Rows != nil {
		return normalize.Rows(t, commit)
	}
	if !commit.FollowsShape(&t.Settings) {
		return nil // the judge rejects it, unless this copy of the table is behind
	}
	return normalize.For(commit.TableAfter(t)).Change(&commit.Change)
}

func isDigest(text string) bool {
	digest, err := hex.DecodeString(text)
	return err == nil && len(digest) == sha256.Size
}

// identify finds the id and digest under which a commit's writer will ask for its verdict. A commit that lacks them is
// named after the digest of its bytes, so that reading it again gives the same name.
func identify(item jsontext.Value) txlog.Commit {
	var given struct {
		ID      string `json:"id"`
		Digest  string `json:"digest"`
		Follows bool   `json:"follows"`
	}
	_ = json.Unmarshal(item, &given) // whatever it could read will do
	commit := txlog.Commit{ID: given.ID, Digest: given.Digest, Follows: given.Follows}
	if ident.CheckID("id", commit.ID) != nil || !isDigest(commit.Digest) {
		commit.Digest = ident.Digest(item)
		commit.ID = "unreadable-" + commit.Digest
	}
	return commit
}
