-- Lets replicas of two releases work side by side. docs/formats.md explains levels.

-- All statements of running replicas wait behind a lock that is being waited for. So give up soon, and try again.
SET LOCAL lock_timeout = '500ms';

-- The level says which stored forms may be written. It rises only once no replica of a lower level runs.
ALTER TABLE installation ADD COLUMN IF NOT EXISTS level integer NOT NULL DEFAULT 1;

-- When a replica of each level last gave a sign of life.
CREATE TABLE IF NOT EXISTS running_levels (
    level   integer PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
INSERT INTO running_levels SELECT 1, now() FROM cleaner ON CONFLICT DO NOTHING;

-- A session names its level in weir.level. The first release names none.
CREATE OR REPLACE FUNCTION session_level() RETURNS integer LANGUAGE sql STABLE
    RETURN coalesce(nullif(current_setting('weir.level', true), ''), '1')::integer;

-- The first release knows nothing of running_levels, but each of its replicas bids for clean-up once a second.
CREATE OR REPLACE FUNCTION note_first_release() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO running_levels VALUES (1, now()) ON CONFLICT (level) DO UPDATE SET seen_at = excluded.seen_at;
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER note_first_release BEFORE INSERT ON cleaner
    FOR EACH STATEMENT WHEN (session_level() = 1) EXECUTE FUNCTION note_first_release();

-- Each publisher of a table has a row. The first release goes on seeing Delta's rows under their old name.
DO $$
BEGIN
    IF to_regclass('publications') IS NULL THEN
        LOCK TABLE tables IN ACCESS EXCLUSIVE MODE; -- first, as every change takes it
        ALTER TABLE delta_logs RENAME TO publications;
        ALTER TABLE publications
            ADD COLUMN name text COLLATE "C" NOT NULL DEFAULT 'delta',
            DROP CONSTRAINT delta_logs_pkey,
            ADD PRIMARY KEY (table_id, name);
        CREATE VIEW delta_logs AS SELECT table_id, revision, state, holder, held_until FROM publications WHERE name = 'delta';
    END IF;
END $$;

-- An outdated replica can make no change, publish nothing and not become the cleaner. A step of clean-up that it had
-- begun may still delete objects that were condemned before, but no rows.
-- The error's class is not that of bad data, which would make the replica reject commits.
CREATE OR REPLACE FUNCTION refuse_older_release() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    needed integer := (SELECT level FROM installation WHERE only_row);
BEGIN
    IF session_level() < needed THEN
        RAISE 'a newer release of Weir has taken over this database: replace this replica'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = format('To change rows by hand, SET weir.level = %s.', needed);
    END IF;
    RETURN NULL;
END $$;
DO $$
DECLARE
    guard constant text := 'CREATE OR REPLACE TRIGGER refuse_older_release BEFORE %s ON %I EXECUTE FUNCTION refuse_older_release()';
    guarded text;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['tables', 'publications', 'stages', 'cleaner', 'leftovers'] LOOP
        EXECUTE format(guard, 'INSERT OR UPDATE OR DELETE', guarded);
    END LOOP;
    -- Rows come into these only together with a change to one of the above, so commits need not pay for a check.
    FOREACH guarded IN ARRAY ARRAY['removed_files', 'log', 'transactions', 'stage_changes'] LOOP
        EXECUTE format(guard, 'UPDATE OR DELETE', guarded);
    END LOOP;
END $$;

-- The first release writes head with only the members that it knows, so the others stay. Later ones keep them themselves.
CREATE OR REPLACE FUNCTION keep_head_members() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- It knows these three, and leaves them out when they are empty.
    NEW.head := (OLD.head::jsonb - ARRAY['fence', 'stageBases', 'troubles']) || NEW.head::jsonb;
    RETURN NEW;
END $$;
CREATE OR REPLACE TRIGGER keep_head_members BEFORE UPDATE OF head ON tables
    FOR EACH ROW WHEN (session_level() = 1) EXECUTE FUNCTION keep_head_members();

-- The settings that a replica leaves out stay too: at the top, and in each group.
CREATE OR REPLACE FUNCTION keep_unknown_settings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.settings := (
        SELECT jsonb_object_agg(key, CASE
            WHEN jsonb_typeof(stored.value) = 'object' AND jsonb_typeof(written.value) = 'object' THEN stored.value || written.value
            ELSE coalesce(written.value, stored.value) END)
        FROM jsonb_each(OLD.settings::jsonb) stored FULL JOIN jsonb_each(NEW.settings::jsonb) written USING (key));
    RETURN NEW;
END $$;
CREATE OR REPLACE TRIGGER keep_unknown_settings BEFORE UPDATE OF settings ON tables
    FOR EACH ROW WHEN (NEW.settings::text <> OLD.settings::text) EXECUTE FUNCTION keep_unknown_settings();
