package objectkey

import (
	"regexp"
	"strings"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
)

// MaxKeyBytes is S3's limit on an object key, and so on a path with its location.
const MaxKeyBytes = 1024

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
		return Location{}, fault.Invalidf("location %.200q must look like s3://bucket/folder/", url)
	}
	if err := ident.CheckText("location", key, maxLocationBytes); err != nil {
		return Location{}, err
	}
	if key == "" {
		return Location{Bucket: bucket}, nil
	}
	key = strings.TrimSuffix(key, "/")
	flaw := segmentFault(key)
	if flaw != "" {
		return Location{}, fault.Invalidf("location %q %s", url, flaw)
	}
	return Location{Bucket: bucket, Key: key + "/"}, nil
}

// Join returns the place at path below l.
func (l Location) Join(path string) Location { return Location{Bucket: l.Bucket, Key: l.Key + path} }

func (l Location) String() string { return "s3://" + l.Bucket + "/" + l.Key }

// CheckPath refuses what cannot be the path of a data file below l.
func (l Location) CheckPath(path string) error {
	switch {
	case path == "":
		return fault.Invalidf("is missing")
	case !ident.IsText(path):
		return fault.Invalidf("%.200q must be UTF-8 without NUL", path)
	case len(l.Key)+len(path) > MaxKeyBytes:
		return fault.Invalidf("%.80q… has %d bytes with its location; the limit is %d", path, len(l.Key)+len(path), MaxKeyBytes)
	case path[0] == '/' || path[0] == '_':
		return fault.Invalidf("%q must not start with %q", path, path[:1])
	case strings.HasPrefix(path, "s3://"):
		return fault.Invalidf("%q must be relative to the table's location", path)
	}
	flaw := segmentFault(path)
	if flaw != "" {
		return fault.Invalidf("%q %s", path, flaw)
	}
	return nil
}

// segmentFault describes the first empty, "." or ".." segment of a path, or returns "". Stores and readers would
// resolve such a segment, giving one object two names.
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
