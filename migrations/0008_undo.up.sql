SET LOCAL lock_timeout = '500ms';

ALTER TABLE tables
    -- Until when a deleted table's records are kept. Clean-up empties it before it purges any.
    ADD COLUMN IF NOT EXISTS keep_until timestamptz,
    -- Set once another table has taken a deleted one's location.
    ADD COLUMN IF NOT EXISTS superseded boolean NOT NULL DEFAULT false,
    -- Set for a table that was handed over to other writers.
    ADD COLUMN IF NOT EXISTS released boolean NOT NULL DEFAULT false;

-- The row that a removed file had until an undo brought it back. It only serves to list past versions.
CREATE TABLE IF NOT EXISTS revived_files (
    key             text COLLATE "C",
    table_id        text COLLATE "C" NOT NULL,
    partition       text COLLATE "C" NOT NULL,
    size            bigint NOT NULL,
    rows            bigint NOT NULL,
    added_version   bigint NOT NULL,
    removed_version bigint,
    stats           bytea,
    PRIMARY KEY (key, removed_version)
);
CREATE INDEX IF NOT EXISTS revived_files_by_version ON revived_files (table_id, removed_version);

-- Every span of versions in which a file was live, and that has ended.
CREATE OR REPLACE VIEW past_files AS
    SELECT key, table_id, partition, size, rows, added_version, removed_version, gone_at, stats FROM removed_files
    UNION ALL SELECT key, table_id, partition, size, rows, added_version, removed_version, NULL::timestamptz, stats FROM revived_files;
