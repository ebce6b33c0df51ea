SET LOCAL lock_timeout = '500ms';

-- A deleted table is drained once its publishers show all that was committed. Until then its location stays taken.
ALTER TABLE tables ADD COLUMN IF NOT EXISTS drained boolean NOT NULL DEFAULT false;

ALTER TABLE removed_files
    -- Set if a job's result removed the file.
    ADD COLUMN IF NOT EXISTS replaced boolean NOT NULL DEFAULT false,
    -- When the object store last refused to delete it.
    ADD COLUMN IF NOT EXISTS refused_at timestamptz;

-- The files of a commit that has too many for its log entry, in order of path. Written only from level 2 on.
CREATE TABLE IF NOT EXISTS log_parts (
    table_id text COLLATE "C",
    version  bigint,
    position integer,
    part     integer,
    removed  text[] NOT NULL,
    added    bytea,
    PRIMARY KEY (table_id, version, position, part)
);

-- The latest time that Postgres's clock has shown, by which a step back is noticed.
CREATE TABLE IF NOT EXISTS clock (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    latest   timestamptz NOT NULL
);
