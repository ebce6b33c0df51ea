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

// shareOut gives each commit of a stream entry its packed rows. A transaction object has none to give.
func shareOut(commits []txlog.Commit, rest []byte) error {
	if rest == nil {
		return nil
	}
	fits := true
	take := func(size int) (taken []byte) {
		fits = fits && size >= 0 && size <= len(rest)
		if fits {
			taken, rest = rest[:size:size], rest[size:]
		}
		return taken
	}
	for i := range commits {
		rows := commits[i].Rows
		if rows == nil {
			continue
		}
		rows.Runs = take(rows.Bytes)
		for _, part := range rows.Parts {
			rows.Runs = rows.Runs.Append(part.Rows, take(part.Bytes))
		}
		rows.Bytes, rows.Parts = len(rows.Runs), nil
	}
	if !fits || len(rest) > 0 {
		return errPackedBytes
	}
	return nil
}
