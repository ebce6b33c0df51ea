package pgrow

const InsertOrphans = `
	INSERT INTO leftovers SELECT DISTINCT key, $2, false, 'epoch'::timestamptz, now(), $3::boolean FROM unnest($1::text[]) AS key ORDER BY key
	ON CONFLICT (key) DO UPDATE SET closed_at = excluded.closed_at`

const (
	UpdatePublication = `
		UPDATE publications
		SET holder = $4, held_until = now() + $5::interval,
			state = coalesce($6::json, state), revision = revision + ($6::json IS NOT NULL)::int
		WHERE table_id = $1 AND name = $2 AND revision = $3`
	InsertPublication = `
		INSERT INTO publications (table_id, name, revision, holder, held_until, state)
		VALUES ($1, $2, $3::bigint + 1, $4, now() + $5::interval, $6) ON CONFLICT DO NOTHING`
)

// The table's lock queues fairly, where holders of a row's lock could keep a raise waiting for ever.
const (
	HoldSharedFence = `LOCK TABLE shared_fence IN ROW SHARE MODE`
	ReadSharedFence = `SELECT generation FROM shared_fence WHERE only_row`
)
