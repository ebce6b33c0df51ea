package pgrow

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/model/table"
)

// Clean-up passes over all files that tags keep, so testing one must be quick however many tags there are. Both are ranges here.
// Versions are doubled, so that a tag's range can lie between the commits of one version and the next.

// IsTagged is the condition that a tag keeps the file of a row called r, in this life or an earlier one. The parameter n takes
// TagRanges.
func IsTagged(n int) string {
	overlaps := OverlapsTag(n)
	return `(` + overlaps + ` OR (SELECT true FROM revived_files v WHERE v.key = r.key AND ` + overlaps + ` LIMIT 1) IS NOT NULL)`
}

// OverlapsTag is IsTagged for the versions of one row alone.
func OverlapsTag(n int) string {
	return fmt.Sprintf(`int8range(2 * least(added_version, removed_version), 2 * removed_version, '[]') && (SELECT $%d::text::int8multirange)`, n)
}

// TagRanges gives the versions that a table's tags keep.
func TagRanges(t *table.Table) string {
	ranges := Column(t.Tags, func(tag table.Tag) string { return fmt.Sprintf("[%d,%d]", 2*tag.First+1, 2*tag.Last+1) })
	return "{" + strings.Join(ranges, ",") + "}"
}
