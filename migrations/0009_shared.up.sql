-- The fence of transaction objects that hold several tables' batches. Each has a generation in its name, and can be
-- committed only while that is this one or the one before.
CREATE TABLE IF NOT EXISTS shared_fence (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    generation bigint NOT NULL DEFAULT 0
);
INSERT INTO shared_fence DEFAULT VALUES ON CONFLICT DO NOTHING;
