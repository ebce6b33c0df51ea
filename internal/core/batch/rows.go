package batch

import (
	"bytes"
	"strconv"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

// packedHead starts an entry that has packed rows. Their length follows it, and they come after the JSON.
const packedHead = `{"formatVersion":2,"packedBytes":`

var errPackedBytes = fault.Invalidf("packedBytes does not match the rows that the commits name")

// HoldsRows reports whether a stream entry has rows that have yet to become files.
func HoldsRows(data []byte) bool { return bytes.HasPrefix(data, []byte(packedHead)) }

// cutPacked parts an entry's JSON from its packed rows.
func cutPacked(data []byte) (text, rows []byte) {
	if !HoldsRows(data) {
		return data, nil
	}
	digits, _, _ := bytes.Cut(data[len(packedHead):], []byte(","))
	size, err := strconv.Atoi(string(digits))
	if err != nil || size < 0 || size > len(data) {
		return data, nil // and so it is no JSON
	}
	return data[:len(data)-size], data[len(data)-size:]
}

// shareOut gives each part its bytes.
func shareOut(commits []table.Commit, rows []byte) error {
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
