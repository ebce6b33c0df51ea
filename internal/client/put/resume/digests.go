package resume

import (
	"encoding/hex"
	"path"
	"regexp"
)

// Tables also have files that are named by a digest of their input's path and bytes, with no span of rows. This file reads
// those names, so that their inputs are not loaded twice.

var digestName = regexp.MustCompile(`^` + NamePrefix + `([0-9a-f]{32})-\d+\.parquet$`)

type InputDigest [16]byte

// LoadsByDigest gives each load one part for each partition. Its rows are not known yet.
func LoadsByDigest(h *History) map[InputDigest]*Load {
	type partition struct {
		digest InputDigest
		folder string
	}
	loads := map[InputDigest]*Load{}
	files := map[partition][]Presence{}
	for _, t := range h.Traces {
		folder, name := path.Split(t.path)
		match := digestName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		at := partition{folder: folder}
		_, _ = hex.Decode(at.digest[:], []byte(match[1])) // the pattern has checked it
		files[at] = append(files[at], t.Presence())
		if loads[at.digest] == nil {
			loads[at.digest] = &Load{}
		}
		loads[at.digest].version = max(loads[at.digest].version, t.version)
	}
	for at, each := range files {
		loads[at.digest].Known = append(loads[at.digest].Known, part{folder: at.folder, Presence: presenceOfAll(each)})
	}
	return loads
}
