-- The record's state, for queries. Postgres reads no member of JSON that has a NUL anywhere, as a value to erase may.
ALTER TABLE erasures ADD COLUMN IF NOT EXISTS state text NOT NULL DEFAULT 'running';
UPDATE erasures SET state = replace(record::text, '\u0000', '\u0001')::json->>'state';
