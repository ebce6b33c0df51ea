-- A file's deletion vector from one version until another. The row of a live file's present one has no removed_version, and
-- one that an undo has left without a vector has no id.
CREATE TABLE IF NOT EXISTS vectors (
    key             text COLLATE "C",
    table_id        text COLLATE "C" NOT NULL,
    added_version   bigint,
    removed_version bigint,
    id              text COLLATE "C" NOT NULL,
    bytes           bigint NOT NULL,
    rows            bigint NOT NULL,
    PRIMARY KEY (key, added_version)
);
CREATE UNIQUE INDEX IF NOT EXISTS vectors_live ON vectors (key) WHERE removed_version IS NULL;
CREATE INDEX IF NOT EXISTS vectors_removed ON vectors (table_id, removed_version) WHERE removed_version IS NOT NULL;
CREATE INDEX IF NOT EXISTS vectors_by_id ON vectors (id);

-- The deletes that a table with sequenceBy remembers, by the SHA-256 of their keys. A restore ends some and repeats others.
CREATE TABLE IF NOT EXISTS deleted_keys (
    table_id        text COLLATE "C" NOT NULL,
    digest          bytea NOT NULL,
    sequence        bytea NOT NULL,
    added_version   bigint NOT NULL,
    removed_version bigint,
    deleted_at      timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS deleted_keys_live ON deleted_keys (table_id, digest) WHERE removed_version IS NULL;
CREATE INDEX IF NOT EXISTS deleted_keys_by_age ON deleted_keys (table_id, deleted_at);

ALTER TABLE log_parts ADD COLUMN IF NOT EXISTS deletions bytea;
