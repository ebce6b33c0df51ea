-- What Weir knows of a file that it has written or checked: 1 if it has the table's field ids, and 2 if it has its partition columns.
ALTER TABLE live_files ADD COLUMN IF NOT EXISTS traits smallint NOT NULL DEFAULT 0;
ALTER TABLE stage_changes ADD COLUMN IF NOT EXISTS traits smallint NOT NULL DEFAULT 0;
ALTER TABLE revived_files ADD COLUMN IF NOT EXISTS traits smallint NOT NULL DEFAULT 0;
ALTER TABLE removed_files ADD COLUMN IF NOT EXISTS traits smallint NOT NULL DEFAULT 0;
CREATE OR REPLACE VIEW past_files AS
    SELECT key, table_id, partition, size, rows, added_version, removed_version, gone_at, stats, etag, traits FROM removed_files
    UNION ALL SELECT key, table_id, partition, size, rows, added_version, removed_version, NULL::timestamptz, stats, etag, traits FROM revived_files;
