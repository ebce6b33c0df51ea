package put

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
)

// Each file that is split has an offset in the table, which holds the short fingerprint of its last load. It outlasts the log.
// And of two runs that saw the file at different lengths, and so wrote different paths, it lets only one commit.

// shortFingerprint is 21 bits of the first row's hash, and then 42 of the digest. It is stored.
type shortFingerprint int64

const shortDigestBits = 42

func (f fingerprint) short() shortFingerprint {
	return shortFingerprint(f.first>>(shortDigestBits+1)<<shortDigestBits | f.digest>>(64-shortDigestBits))
}

func (s shortFingerprint) hasFirstRowOf(other shortFingerprint) bool {
	return s>>shortDigestBits == other>>shortDigestBits
}

// readOffsets gives the short fingerprints by the key of their origin.
func (p *put) readOffsets(ctx context.Context) (map[string]shortFingerprint, error) {
	offsets := map[string]shortFingerprint{}
	params := &api.ListOffsetsParams{Limit: new(table.MaxItems)}
	for {
		page, err := api.Value(p.Client.ListOffsetsWithResponse(ctx, p.Table, params))
		if err != nil {
			return nil, fmt.Errorf("reading the offsets: %w", err)
		}
		for _, offset := range page.Offsets {
			origin, ours := strings.CutPrefix(offset.Source, table.PutSourcePrefix)
			if ours {
				offsets[origin] = shortFingerprint(offset.Offset)
			}
		}
		if page.NextCursor == nil {
			return offsets, nil
		}
		params.Cursor = page.NextCursor
	}
}

// moveOffset gives the move to the part that is committed last.
func (s *splitter) moveOffset() {
	if len(s.written) == 0 || s.source.foundAt == standardInput {
		return
	}
	last := slices.MaxFunc(s.written, byPath)
	last.offsets = []api.OffsetMove{{
		Source: table.PutSourcePrefix + s.key.origin, From: int64(s.earlier.offsets[s.key.origin]), To: int64(s.key.content.short()),
	}}
}
