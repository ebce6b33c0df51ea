package pgtx

import (
	"time"

	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgrow"
)

func (w writes) saveDeadPrefixes(s *tablestate.State) {
	if len(s.Changes.DeadPrefixes) > 0 {
		w.Queue(`INSERT INTO leftovers SELECT unnest($1::text[]), $2, true, $3, $3 ON CONFLICT DO NOTHING`,
			pgrow.Keys(s.ID, s.Changes.DeadPrefixes), s.ID, s.Now)
	}
}

func (w writes) saveOrphans(s *tablestate.State) {
	if len(s.Changes.Orphans) > 0 {
		w.Queue(pgrow.InsertOrphans, pgrow.Keys(s.ID, s.Changes.Orphans), s.ID, false)
	}
}

// CondemnOrphans records paths as removed before any version, unless they have been handed out again. From then on
// no commit can add them, and they are deleted like any removed file.
func (tx *Tx) CondemnOrphans(paths []string, before time.Time) {
	tx.writes.Queue(`
		WITH condemned AS (DELETE FROM leftovers WHERE key = ANY($1) AND closed_at < $2 RETURNING key, is_data)
		INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, abandoned)
		SELECT key, $3, $3, 0, 0, 0, 0, is_data FROM condemned`, pgrow.Keys(tx.state.ID, paths), before, tx.state.ID)
}
