-- Tables keep the rule for conflicts that they had, and any change so far counts as one that a writer must have seen.
UPDATE tables SET revision = revision + 1,
    settings = ('{"iceberg": {"appends": "strict"}}' || settings::jsonb)::json,
    head = (head::jsonb || jsonb_build_object('checkedVersion', coalesce(head::jsonb->'userVersion', '0')))::json
WHERE id > '' AND head->'checkedVersion' IS NULL;

-- A snapshot's id used to be the only record of its version.
UPDATE publications SET revision = revision + 1, state = (state::jsonb || jsonb_build_object('formatVersion', 3, 'snapshots', (
    SELECT coalesce(jsonb_agg(snapshot || jsonb_build_object('through', through, 'sinkVersion', through,
        'exact', coalesce((snapshot->>'next')::bigint > through, true)) ORDER BY n), '[]')
    FROM jsonb_array_elements(state::jsonb->'snapshots') WITH ORDINALITY s(snapshot, n),
        LATERAL (SELECT ((snapshot->>'id')::bigint - (1::bigint << 52)) >> 20 AS through) v)))::json
WHERE table_id > '' AND name = 'iceberg' AND (state->>'formatVersion')::int < 3;
