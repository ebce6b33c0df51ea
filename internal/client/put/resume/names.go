package resume

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
)

// A table's paths are all that later runs know of earlier ones, so these formats are stored.

const (
	NamePrefix = "put-"
	partFormat = NamePrefix + "%12s-%12s-%x-%x-%x-%d-%d-%d-%d.parquet"
)

// copyMark matches what copyPath puts before a name.
var copyMark = regexp.MustCompile(`^` + NamePrefix + `(?:([0-9a-f]{12})-([0-9a-f]{12})-)?\d+~`)

// KeyOf is a digest that is short enough for a path.
func KeyOf(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// LoadID has the keys of an --id and of the input that came with it. It is zero without an id.
type LoadID struct{ ID, Input string }

// copyPath gives the path of a file's nth copy. A path is taken only once, so a file needs another for each id, and each time
// that its rows are put back.
func copyPath(original string, id LoadID, n int) string {
	folder, name := path.Split(original)
	switch {
	case id != LoadID{}:
		return folder + NamePrefix + id.ID + "-" + id.Input + "-" + strconv.Itoa(n) + "~" + name
	case n > 0:
		return folder + NamePrefix + strconv.Itoa(n) + "~" + name
	}
	return original
}

// OriginalPath undoes copyPath.
func OriginalPath(stored string) (original string, id LoadID) {
	folder, name := path.Split(stored)
	mark := copyMark.FindStringSubmatch(name)
	if mark == nil {
		return stored, id
	}
	return folder + name[len(mark[0]):], LoadID{ID: mark[1], Input: mark[2]}
}

// LoadKey says what one run took from one input that it split.
type LoadKey struct {
	// Origin is the key of the input's absolute path, and name that of its path below the folder given.
	Origin, Name string
	Content      Fingerprint
	// Parts counts the files that the run wrote.
	Parts int
}

// Span is a run of an input's rows, counted from 0. It does not include end.
type Span struct{ Start, End int64 }

// PartName names a file that has all the rows of its partition within a span.
func PartName(key LoadKey, rows Span) string {
	c := key.Content
	return fmt.Sprintf(partFormat, key.Origin, key.Name, c.digest, c.first, c.last, c.Rows, key.Parts, rows.Start, rows.End)
}

func parsePartName(name string) (key LoadKey, rows Span, ok bool) {
	c := &key.Content
	_, err := fmt.Sscanf(name, partFormat, &key.Origin, &key.Name, &c.digest, &c.first, &c.last, &c.Rows, &key.Parts, &rows.Start, &rows.End)
	return key, rows, err == nil
}
