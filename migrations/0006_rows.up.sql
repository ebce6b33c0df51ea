SET LOCAL lock_timeout = '500ms';

-- How many rows a commit brought, if it was sent as rows.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS rows bigint;
