package pgtx

import (
	"context"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// SavePublication is LeasePublication within a change, for a row that exists.
func (tx *Tx) SavePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error) {
	tag, err := tx.conn.Exec(ctx, pgrow.UpdatePublication, h.TableID, h.Name, h.Revision, h.Holder, h.For, state)
	return tag.RowsAffected() == 1, pgpool.Explain("saving a publication", err)
}

// savePublished stamps the entries that a cursor has passed. Retention counts from the last such stamp.
func (w writes) savePublished(s *tablestate.State) {
	passed := s.Changes.Published
	if passed.Through > passed.After {
		w.Queue(`UPDATE log SET published_at = $4 WHERE table_id = $1 AND version > $2 AND version <= $3`,
			s.ID, passed.After, passed.Through, s.Now)
	}
}
