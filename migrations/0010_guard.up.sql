-- Every statement of a running replica waits behind a lock that is being waited for. So give up soon, and try again.
SET LOCAL lock_timeout = '500ms';
-- Every change to a table takes this lock first, so none is under way from here on.
LOCK TABLE tables IN ACCESS EXCLUSIVE MODE;

DROP VIEW IF EXISTS delta_logs;
ALTER TABLE publications ALTER name DROP DEFAULT;
DROP FUNCTION IF EXISTS note_first_release, keep_head_members, keep_unknown_settings CASCADE;
DROP TABLE IF EXISTS running_levels;
ALTER TABLE installation DROP COLUMN IF EXISTS level;

-- The lowest weir.level that may change anything. A release that stores anything new replaces this function.
CREATE OR REPLACE FUNCTION required_level() RETURNS integer LANGUAGE sql STABLE RETURN 3;

-- The error's class is not that of bad data, which would make the replica reject commits.
CREATE OR REPLACE FUNCTION refuse_older_release() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a newer release of Weir has taken over this database: replace this replica'
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = format('To change rows by hand, SET weir.level = %s.', required_level());
END $$;
DO $$
DECLARE
    guard constant text := 'CREATE OR REPLACE TRIGGER refuse_older_release BEFORE %s ON %I
        FOR EACH STATEMENT WHEN (session_level() < required_level()) EXECUTE FUNCTION refuse_older_release()';
    guarded text;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['tables', 'publications', 'stages', 'cleaner', 'leftovers', 'namespaces'] LOOP
        EXECUTE format(guard, 'INSERT OR UPDATE OR DELETE', guarded);
    END LOOP;
    -- Rows come into these only together with a change to one of the above, so commits need not pay for a check.
    FOREACH guarded IN ARRAY ARRAY['removed_files', 'log', 'transactions', 'stage_changes'] LOOP
        EXECUTE format(guard, 'UPDATE OR DELETE', guarded);
    END LOOP;
END $$;

-- A table of the first release has no such setting, and its readers are used to timestamps without a zone.
UPDATE tables SET revision = revision + 1,
    settings = ('{"delta": {"partitionTimestamps": "plain"}}' || settings::jsonb - 'keepsNullable')::json
WHERE id > '';

-- A file's ETag is known if intake has checked the file. An abandoned one was deleted without ever being committed.
ALTER TABLE live_files ADD COLUMN IF NOT EXISTS etag text NOT NULL DEFAULT '';
ALTER TABLE stage_changes ADD COLUMN IF NOT EXISTS etag text NOT NULL DEFAULT '';
ALTER TABLE revived_files ADD COLUMN IF NOT EXISTS etag text NOT NULL DEFAULT '';
ALTER TABLE removed_files
    ADD COLUMN IF NOT EXISTS etag text NOT NULL DEFAULT '',
    ADD COLUMN IF NOT EXISTS abandoned boolean NOT NULL DEFAULT false;
UPDATE removed_files SET abandoned = true WHERE removed_version = 0 AND key NOT LIKE '%.avro';
CREATE OR REPLACE VIEW past_files AS
    SELECT key, table_id, partition, size, rows, added_version, removed_version, gone_at, stats, etag FROM removed_files
    UNION ALL SELECT key, table_id, partition, size, rows, added_version, removed_version, NULL::timestamptz, stats, etag FROM revived_files;

-- False for a client's Iceberg manifest, which no commit would add as a data file.
ALTER TABLE leftovers ADD COLUMN IF NOT EXISTS is_data boolean NOT NULL DEFAULT true;
UPDATE leftovers SET is_data = false WHERE opened_at = 'epoch' AND key LIKE '%.avro';

-- The name of the token that a commit came with.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS by_name text;
-- Empty until a request with a token has moved the offset.
ALTER TABLE offsets ADD COLUMN IF NOT EXISTS owner text NOT NULL DEFAULT '';

-- The undos that have applied, by which a resend learns that its commit has been taken out.
CREATE TABLE IF NOT EXISTS undos (
    table_id text COLLATE "C" REFERENCES tables ON DELETE CASCADE,
    version  bigint,
    record   json NOT NULL,
    PRIMARY KEY (table_id, version)
);

-- Set for a deleted table until its objects are gone. Its location stays taken meanwhile.
ALTER TABLE tables ADD COLUMN IF NOT EXISTS purging boolean NOT NULL DEFAULT false;
