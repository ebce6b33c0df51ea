// Package batch reads and writes lists of commits: stream entries, transaction objects and the bodies of requests.
package batch

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/txlog"
)

const (
	// FormatVersion is that of the stream entries and transaction objects that Weir writes. Each version has only added
	// members, so the older ones are read in the same way.
	FormatVersion = 3
	// MaxObjectBytes bounds a transaction object that a client has named.
	MaxObjectBytes = 64 << 20
)

// Stored is the form of a stream entry and of a transaction object.
type Stored[Commit any] struct {
	FormatVersion int      `json:"formatVersion"`
	PackedBytes   int      `json:"packedBytes,omitzero"`
	Commits       []Commit `json:"commits"`
}

// Encode writes commits as a transaction object, which leaves their packed rows out.
func Encode(commits []txlog.Commit) []byte { return encode(commits, false) }

// EncodeEntry writes commits as a stream entry, with their packed rows.
func EncodeEntry(commits []txlog.Commit) []byte { return encode(commits, true) }

func encode(commits []txlog.Commit, withRows bool) []byte {
	size, packedBytes := 64, 0
	for i := range commits {
		size += commits[i].StoredBytes()
		packedBytes += commits[i].PackedBytes()
	}
	if !withRows {
		size, packedBytes = size-packedBytes, 0
	}
	data := fmt.Appendf(make([]byte, 0, size), `{"formatVersion":%d,`, FormatVersion)
	if packedBytes > 0 {
		data = fmt.Appendf(data, "%s%d,", packedMember, packedBytes)
	}
	data = append(data, `"commits":[`...)
	for i := range commits {
		if i > 0 {
			data = append(data, ',')
		}
		data = commits[i].AppendJSON(data)
	}
	data = append(data, "]}"...)
	for i := range commits {
		if withRows && commits[i].Rows != nil {
			data = append(data, commits[i].Rows.Runs...)
		}
	}
	return data
}

// Decode reads a batch in its stored form.
func Decode(data []byte) ([]txlog.Commit, error) {
	text, rows := cutPacked(data)
	commits, err := decode[txlog.Commit](text)
	if err != nil {
		return nil, err
	}
	return commits, shareOut(commits, rows)
}

func decode[Commit any](data []byte) ([]Commit, error) {
	var stored Stored[Commit]
	err := strictjson.Decode(data, "", &stored)
	if err != nil {
		// A newer format may fail to decode before its version is reached.
		var header struct {
			FormatVersion int `json:"formatVersion"`
		}
		_ = json.Unmarshal(data, &header)
		stored.FormatVersion = header.FormatVersion
	}
	switch {
	case stored.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("formatVersion %d is %w", stored.FormatVersion, fault.ErrNewerFormat)
	case err != nil:
		return nil, err
	case stored.FormatVersion < 1:
		return nil, fault.Invalidf("formatVersion must be from 1 to %d", FormatVersion)
	}
	return stored.Commits, nil
}
