package objects

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// DefaultRegion is the region of a store for which none is given.
const DefaultRegion = "us-east-1"

// regionAt lets an Amazon endpoint's own region replace the default. The library builds an Amazon host from the region,
// and would otherwise send every request to the default's.
func regionAt(endpoint url.URL, configured string) string {
	named := s3utils.GetRegionFromURL(endpoint)
	isRegion := strings.Contains(named, "-") // the library also takes the "accelerate" of s3-accelerate for one
	if isRegion && (configured == "" || configured == DefaultRegion) {
		return named
	}
	return configured
}

// Region is the one that requests are signed for.
func (s *Store) Region() string { return cmp.Or(s.region, DefaultRegion) }
