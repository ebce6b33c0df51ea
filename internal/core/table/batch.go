package table

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// FormatVersion is that of the stream entries and transaction objects that this release writes.
	FormatVersion = 1
	// MaxObjectBytes bounds a transaction object that is read on a client's word.
	MaxObjectBytes = 64 << 20
)

// ErrNewerFormat marks what a later release wrote. It is not broken, so it must be left for that release.
var ErrNewerFormat = errors.New("written by a newer release of Weir")

// Batch is the stored form of a list of commits: a stream entry, or a transaction object.
type Batch struct {
	FormatVersion int      `json:"formatVersion"`
	Commits       []Commit `json:"commits"`
}

// EncodeBatch writes commits in their stored form.
func EncodeBatch(commits []Commit) []byte {
	size := 64
	for i := range commits {
		size += commits[i].StoredBytes()
	}
	data := fmt.Appendf(make([]byte, 0, size), `{"formatVersion":%d,"commits":[`, FormatVersion)
	for i := range commits {
		if i > 0 {
			data = append(data, ',')
		}
		data = commits[i].appendJSON(data)
	}
	return append(data, "]}"...)
}

// StoredBytes is about how much room a commit takes in a batch. It is known for commits made by Normalize.
func (c *Commit) StoredBytes() int { return len(c.encoded) + len(c.ID) + len(c.Digest) + 40 }

// DecodeBatch reads a batch in its stored form.
func DecodeBatch(data []byte) ([]Commit, error) {
	var batch Batch
	err := Decode(data, "", &batch)
	if err != nil {
		// A newer format may fail to decode before its version is reached.
		var header struct {
			FormatVersion int `json:"formatVersion"`
		}
		_ = json.Unmarshal(data, &header)
		batch.FormatVersion = header.FormatVersion
	}
	switch {
	case batch.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("formatVersion %d is %w", batch.FormatVersion, ErrNewerFormat)
	case err != nil:
		return nil, err
	case batch.FormatVersion < 1:
		return nil, Invalidf("formatVersion must be %d", FormatVersion)
	}
	return batch.Commits, nil
}

// ReadQueued decodes a stream entry, and checks that it is one that intake could have made.
func (t *Table) ReadQueued(data []byte) ([]Commit, error) {
	commits, err := DecodeBatch(data)
	if err != nil {
		return nil, err
	}
	for i := range commits {
		commit := &commits[i]
		if digest, err := hex.DecodeString(commit.Digest); err != nil || len(digest) != sha256.Size {
			return nil, Invalidf("commits[%d].digest is not a digest", i)
		}
		if err := cmp.Or(CheckID("id", commit.ID), t.NormalizeChange(&commit.Change)); err != nil {
			return nil, Invalidf("commits[%d]: %v", i, err)
		}
	}
	return commits, nil
}

// NewObjectKey names a transaction object as never before. The name records asOf, a time on Postgres's clock from
// before the batch was read, which the commit operation holds against the table's fence.
func (t *Table) NewObjectKey(asOf time.Time) (id, key string) {
	id = fmt.Sprintf("w-%d-%s", asOf.UnixMicro(), RandomHex(16))
	return id, t.TransactionPrefix() + id + ".json"
}

// ObjectTime returns the asOf of a key made by NewObjectKey.
func (t *Table) ObjectTime(key string) (asOf time.Time, ok bool) {
	name, ours := strings.CutPrefix(key, t.TransactionPrefix()+"w-")
	digits, rest, _ := strings.Cut(name, "-")
	micros, err := strconv.ParseInt(digits, 10, 64)
	return time.UnixMicro(micros), ours && err == nil && len(digits) == 16 && len(rest) == 16+len(".json")
}

// CheckFence refuses an object made by NewObjectKey that clean-up may have taken for an orphan, or whose commits'
// verdicts it may have forgotten.
func (t *Table) CheckFence(key string) error {
	if asOf, _ := t.ObjectTime(key); asOf.Before(t.Fence) {
		return Errorf(Unavailable, "the batch is older than the table's last clean-up, and must be written again")
	}
	return nil
}
