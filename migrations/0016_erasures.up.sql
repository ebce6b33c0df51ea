-- A key is the table's id and the erasure's. The record has the values to erase until no data object holds them. due_at is when
-- the next step is to be taken, or when the lease of the replica that is taking one ends.
CREATE TABLE IF NOT EXISTS erasures (
    key      text COLLATE "C" PRIMARY KEY,
    table_id text COLLATE "C" NOT NULL REFERENCES tables ON DELETE CASCADE,
    record   json NOT NULL,
    rows     bigint NOT NULL DEFAULT 0,
    files    bigint NOT NULL DEFAULT 0,
    lease    text NOT NULL DEFAULT '',
    due_at   timestamptz
);
CREATE INDEX IF NOT EXISTS erasures_due ON erasures (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS erasures_by_table ON erasures (table_id);

ALTER TABLE jobs ADD COLUMN IF NOT EXISTS erasing json;

-- The erasures that have found their rows in the file. No undo brings it back, and its object may go before its row does.
ALTER TABLE removed_files ADD COLUMN IF NOT EXISTS erased_by text[];
CREATE INDEX IF NOT EXISTS removed_files_erased ON removed_files (key) WHERE erased_by IS NOT NULL;
