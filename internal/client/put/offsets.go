package put

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// readOffsets gives the short fingerprints by the key of their origin.
func (p *put) readOffsets(ctx context.Context) (map[string]resume.ShortFingerprint, error) {
	offsets := map[string]resume.ShortFingerprint{}
	params := &api.ListOffsetsParams{Limit: new(table.MaxItems)}
	for {
		page, err := api.Value(p.Client.ListOffsetsWithResponse(ctx, p.Table, params))
		if err != nil {
			return nil, fmt.Errorf("reading the offsets: %w", err)
		}
		for _, offset := range page.Offsets {
			origin, ours := strings.CutPrefix(offset.Source, txlog.PutSourcePrefix)
			if ours {
				offsets[origin] = resume.ShortFingerprint(offset.Offset)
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
		Source: txlog.PutSourcePrefix + s.key.Origin, From: int64(s.earlier.Offsets[s.key.Origin]), To: int64(s.key.Content.Short()),
	}}
}
