package batch

import (
	"regexp"
	"strconv"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
)

// packedMember follows the version in an entry that has packed rows. It gives their length, and they come after the JSON.
const packedMember = `"packedBytes":`

var packedHead = regexp.MustCompile(`^\{"formatVersion":\d+,` + packedMember + `(\d+),`)

var errPackedBytes = fault.Invalidf("packedBytes does not match the rows that the commits name")

// HoldsRows reports whether a stream entry has rows that have yet to become files.
func HoldsRows(data []byte) bool { return packedHead.Match(data) }

// cutPacked parts an entry's JSON from its packed rows.
func cutPacked(data []byte) (text, rows []byte) {
	head := packedHead.FindSubmatch(data)
	if head == nil {
		return data, nil
	}
	size, err := strconv.Atoi(string(head[1]))
	if err != nil || size > len(data) {
		return data, nil // and so it is no JSON
	}
	return data[:len(data)-size], data[len(data)-size:]
}

// shareOut gives each part its bytes.
func shareOut(commits []txlog.Commit, rows []byte) error {
	for i := range commits {
		parts := commits[i].RowParts()
		for j := range parts {
			size := parts[j].Bytes
			if size < 0 || size > len(rows) {
				return errPackedBytes
			}
			parts[j].Data = rows[:size]
			rows = rows[size:]
		}
	}
	if len(rows) > 0 {
		return errPackedBytes
	}
	return nil
}
