-- A published stage keeps its row, and so its answer, until its name is opened again.
CREATE TABLE IF NOT EXISTS stages (
    id       text COLLATE "C" PRIMARY KEY,
    table_id text COLLATE "C" NOT NULL REFERENCES tables ON DELETE CASCADE,
    name     text COLLATE "C" NOT NULL,
    state    text NOT NULL,
    swept    boolean NOT NULL,
    record   bytea NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS stages_by_name ON stages (table_id, name) WHERE state <> 'dropped';
CREATE INDEX IF NOT EXISTS stages_unswept ON stages (table_id) WHERE NOT swept;

-- The last change to each path of a stage. A key is the table's id, the stage's id and the path. Read by key, the rows
-- are the stage's diff; read by layer, they are what its listing lays over the folded snapshot.
CREATE TABLE IF NOT EXISTS stage_changes (
    key       text COLLATE "C" PRIMARY KEY,
    layer     text COLLATE "C" NOT NULL,
    kind      text NOT NULL,
    partition text NOT NULL DEFAULT '',
    size      bigint NOT NULL DEFAULT 0,
    rows      bigint NOT NULL DEFAULT 0,
    stats     bytea
);
CREATE INDEX IF NOT EXISTS stage_changes_by_layer ON stage_changes ((layer || key));

-- The changes that came with an id.
CREATE TABLE IF NOT EXISTS stage_requests (
    key    text COLLATE "C" PRIMARY KEY,
    digest text NOT NULL
);
