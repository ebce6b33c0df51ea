-- How far each table's Delta log has come. The revision decides between replicas; the holder only saves duplicate work.
CREATE TABLE IF NOT EXISTS delta_logs (
    table_id   text COLLATE "C" PRIMARY KEY REFERENCES tables (id) ON DELETE CASCADE,
    revision   bigint NOT NULL,
    state      json NOT NULL,
    holder     text NOT NULL,
    held_until timestamptz NOT NULL
) WITH (fillfactor = 50);
