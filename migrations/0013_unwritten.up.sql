ALTER TABLE log
    -- The object in which the version's rows wait, until they are in files.
    ADD COLUMN IF NOT EXISTS rows_object text COLLATE "C",
    -- For a version that had unwritten rows, of its own or of earlier ones: the version that wrote the last of them.
    ADD COLUMN IF NOT EXISTS written_in bigint;
CREATE INDEX IF NOT EXISTS log_by_rows_object ON log (rows_object) WHERE rows_object IS NOT NULL;
