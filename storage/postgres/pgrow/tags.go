package pgrow

import (
	"fmt"

	"github.com/weir/weir/internal/model/table"
)

// IsTagged is the condition that a tag keeps the file of a row called r, in any of its lives. The parameters n and n+1 take
// TagRanges.
func IsTagged(n int) string {
	return fmt.Sprintf(`(cardinality($%[1]d::bigint[]) > 0 AND (
		SELECT true FROM past_files p, unnest($%[1]d::bigint[], $%[2]d::bigint[]) AS tag(first, last)
		WHERE p.key = r.key AND p.added_version <= tag.last AND p.removed_version > tag.first LIMIT 1) IS NOT NULL)`, n, n+1)
}

// TagRanges gives the versions that a table's tags keep.
func TagRanges(t *table.Table) (first, last []int64) {
	return Column(t.Tags, func(tag table.Tag) int64 { return tag.First }), Column(t.Tags, func(tag table.Tag) int64 { return tag.Last })
}
