package pgtx

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

func (w writes) saveDeadLetters(s *tablestate.State) {
	for _, letter := range s.Changes.DeadLetters {
		w.Queue(`INSERT INTO dead_letters VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			s.ID+letter.ID, letter.Reason, letter.Body, s.Now)
	}
}

func (w writes) saveEntries() error {
	type state = *tablestate.State
	states := slices.DeleteFunc(slices.Clone(w.states), func(s state) bool { return s.Changes.Entry == nil })
	if len(states) == 0 {
		return nil
	}
	outcomes := make([]string, len(states))
	for i, s := range states {
		encoded, err := json.Marshal(s.Changes.Entry.Outcomes)
		if err != nil {
			return err
		}
		outcomes[i] = string(encoded)
	}
	w.Queue(`
		INSERT INTO log (table_id, version, id, object, digest, outcomes, committed_at, rows_object)
		SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), unnest($6::text[])::json, $7,
			nullif(unnest($8::text[]), '')`,
		pgrow.Column(states, func(s state) string { return s.ID }),
		pgrow.Column(states, func(s state) int64 { return s.Changes.Entry.Version }),
		pgrow.Column(states, func(s state) string { return s.Changes.Entry.ID }),
		pgrow.Column(states, func(s state) string { return s.Changes.Entry.Object }),
		pgrow.Column(states, func(s state) string { return s.Changes.Entry.Digest }),
		outcomes, w.now(),
		pgrow.Column(states, func(s state) string { return s.Changes.Entry.Outcomes.Rows.Object }))
	return nil
}

// saveWrite lets go of the rows objects of the versions that have been written.
func (w writes) saveWrite(s *tablestate.State) {
	if s.Changes.Write != nil {
		w.Queue(`UPDATE log SET rows_object = NULL, written_in = $2 WHERE table_id = $1 AND version >= $3 AND version <= $4`,
			s.ID, s.Version, s.Changes.Write.First, min(s.WrittenThrough(), s.Version-1))
	}
}

func (w writes) saveOffsets() {
	type offset = owned[txlog.Offset]
	moved := gathered(w, func(s *tablestate.State) []txlog.Offset { return slices.Collect(maps.Values(s.Changes.Offsets)) })
	if len(moved) == 0 {
		return
	}
	w.Queue(`
		INSERT INTO offsets SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value, owner = excluded.owner`,
		pgrow.Column(moved, func(o offset) string { return o.state.ID + o.value.Source }),
		pgrow.Column(moved, func(o offset) int64 { return o.value.Offset }),
		pgrow.Column(moved, func(o offset) string { return o.value.Owner }))
}

// TrimLog empties the entries up to a version, and returns the keys of their objects.
func (tx *Tx) TrimLog(ctx context.Context, through int64) ([]string, error) {
	after := tx.state.TrimmedVersion
	tx.state.TrimmedVersion = max(after, through)
	tx.writes.Queue(`DELETE FROM log_parts WHERE table_id = $1 AND version <= $2`, tx.state.ID, through)
	tx.writes.Queue(`UPDATE log SET object = NULL, outcomes = NULL WHERE table_id = $1 AND version > $2 AND version <= $3`, tx.state.ID, after, through)
	return pgpool.Collect(ctx, "trimming the log", tx.conn, pgx.RowTo[string], `SELECT object FROM log WHERE table_id = $1 AND version > $2 AND version <= $3`, tx.state.ID, after, through)
}
