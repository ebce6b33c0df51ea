package put

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
)

// A table's paths are all that later runs know of earlier ones, so these formats are stored.

const (
	namePrefix = "put-"
	partFormat = namePrefix + "%12s-%12s-%x-%x-%x-%d-%d-%d-%d.parquet"
)

// copyMark matches what copyPath puts before a name.
var copyMark = regexp.MustCompile(`^` + namePrefix + `(?:([0-9a-f]{12})-([0-9a-f]{12})-)?\d+~`)

// keyOf is a digest that is short enough for a path.
func keyOf(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// loadID has the keys of an --id and of the input that came with it. It is zero without an id.
type loadID struct{ id, input string }

// copyPath gives the path of a file's nth copy. A path is taken only once, so a file needs another for each id, and each time
// that its rows are put back.
func copyPath(original string, id loadID, n int) string {
	folder, name := path.Split(original)
	switch {
	case id != loadID{}:
		return folder + namePrefix + id.id + "-" + id.input + "-" + strconv.Itoa(n) + "~" + name
	case n > 0:
		return folder + namePrefix + strconv.Itoa(n) + "~" + name
	}
	return original
}

// originalPath undoes copyPath.
func originalPath(stored string) (original string, id loadID) {
	folder, name := path.Split(stored)
	mark := copyMark.FindStringSubmatch(name)
	if mark == nil {
		return stored, id
	}
	return folder + name[len(mark[0]):], loadID{mark[1], mark[2]}
}

// loadKey says what one run took from one input that it split.
type loadKey struct {
	// origin is the key of the input's absolute path, and name that of its path below the folder given.
	origin, name string
	content      fingerprint
	// parts counts the files that the run wrote.
	parts int
}

// span is a run of an input's rows, counted from 0. It does not include end.
type span struct{ start, end int64 }

// partName names a file that has all the rows of its partition within a span.
func partName(key loadKey, rows span) string {
	c := key.content
	return fmt.Sprintf(partFormat, key.origin, key.name, c.digest, c.first, c.last, c.rows, key.parts, rows.start, rows.end)
}

func parsePartName(name string) (key loadKey, rows span, ok bool) {
	c := &key.content
	_, err := fmt.Sscanf(name, partFormat, &key.origin, &key.name, &c.digest, &c.first, &c.last, &c.rows, &key.parts, &rows.start, &rows.end)
	return key, rows, err == nil
}
