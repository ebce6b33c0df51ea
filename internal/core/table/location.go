package table

import (
	"regexp"
	"strings"
)

// MaxKeyBytes is S3's limit on an object key, and so on a path with its location.
const MaxKeyBytes = 1024

// DeltaFolder holds a table's Delta log, below its location.
const DeltaFolder = "_delta_log/"

// Folders of the server's bucket.
const (
	ownFolder    = "_weir/"
	tablesFolder = "tables/"
)

const maxLocationBytes = 512

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// Location is a place in object storage: an object, or a prefix of objects. A folder's key ends in a slash.
type Location struct {
	Bucket string
	Key    string
}

// ParseLocation reads an s3:// URL as a folder. The key is taken literally.
func ParseLocation(url string) (Location, error) {
	rest, isS3 := strings.CutPrefix(url, "s3://")
	bucket, key, _ := strings.Cut(rest, "/")
	if !isS3 || !bucketName.MatchString(bucket) {
		return Location{}, Invalidf("location %.200q must look like s3://bucket/folder/", url)
	}
	if err := CheckText("location", key, maxLocationBytes); err != nil {
		return Location{}, err
	}
	if key == "" {
		return Location{Bucket: bucket}, nil
	}
	key = strings.TrimSuffix(key, "/")
	if fault := segmentFault(key); fault != "" {
		return Location{}, Invalidf("location %q %s", url, fault)
	}
	return Location{Bucket: bucket, Key: key + "/"}, nil
}

// DefaultLocation is where a table lives unless it is told otherwise.
func DefaultLocation(bucket, folder string) Location {
	return Location{Bucket: bucket, Key: tablesFolder + folder + "/"}
}

// CheckAgainst refuses a location that would take in the folders that Weir manages in the server's bucket.
func (l Location) CheckAgainst(bucket string) error {
	if l.Bucket == bucket && (strings.HasPrefix(l.Key, ownFolder) || strings.HasPrefix(tablesFolder, l.Key)) {
		return Errorf(LocationInUse, "location %q overlaps %s or %s, which Weir manages", l, ownFolder, tablesFolder)
	}
	return nil
}

// Join returns the place at path below l.
func (l Location) Join(path string) Location { return Location{Bucket: l.Bucket, Key: l.Key + path} }

func (l Location) String() string { return "s3://" + l.Bucket + "/" + l.Key }

// CheckPath refuses what cannot be the path of a data file below l.
func (l Location) CheckPath(path string) error {
	switch {
	case path == "":
		return Invalidf("is missing")
	case !isText(path):
		return Invalidf("%.200q must be UTF-8 without NUL", path)
	case len(l.Key)+len(path) > MaxKeyBytes:
		return Invalidf("%.80q… has %d bytes with its location; the limit is %d", path, len(l.Key)+len(path), MaxKeyBytes)
	case path[0] == '/' || path[0] == '_':
		return Invalidf("%q must not start with %q", path, path[:1])
	case strings.HasPrefix(path, "s3://"):
		return Invalidf("%q must be relative to the table's location", path)
	}
	if fault := segmentFault(path); fault != "" {
		return Invalidf("%q %s", path, fault)
	}
	return nil
}

// segmentFault finds segments that stores and readers would resolve, giving one object two names.
func segmentFault(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		switch segment {
		case "":
			return "must not have an empty segment"
		case ".", "..":
			return `must not have a "` + segment + `" segment`
		}
	}
	return ""
}
