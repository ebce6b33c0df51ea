-- A column named key is a table's 12-character id followed by a path, an id or a partition. One column gives each
-- query exactly one index that it can use, so a plan made while a table was empty stays good when it is large.

-- Names this installation's corner of a shared Redis.
CREATE TABLE IF NOT EXISTS installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id       text NOT NULL DEFAULT left(md5(gen_random_uuid()::text), 12)
);
INSERT INTO installation DEFAULT VALUES ON CONFLICT DO NOTHING;

-- The head rows. A deleted table keeps its row until clean-up has removed all its others.
CREATE TABLE IF NOT EXISTS tables (
    id         text COLLATE "C" PRIMARY KEY,
    name       text COLLATE "C" NOT NULL,
    bucket     text NOT NULL,
    folder     text NOT NULL,
    definition text NOT NULL,
    settings   json NOT NULL,
    revision   bigint NOT NULL DEFAULT 1,
    version    bigint NOT NULL DEFAULT 0,
    head       json NOT NULL DEFAULT '{}',
    deleted_at timestamptz
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX IF NOT EXISTS tables_by_name ON tables (name) WHERE deleted_at IS NULL;

CREATE TABLE IF NOT EXISTS used_names (name text COLLATE "C" PRIMARY KEY);

-- A trimmed entry keeps only its times, for as long as they decide what may be listed or deleted.
CREATE TABLE IF NOT EXISTS log (
    table_id     text COLLATE "C",
    version      bigint,
    id           text NOT NULL,
    object       text COLLATE "C",
    digest       text NOT NULL,
    outcomes     json,
    committed_at timestamptz NOT NULL,
    published_at timestamptz,
    PRIMARY KEY (table_id, version)
);
CREATE INDEX IF NOT EXISTS log_by_object ON log (object) WHERE object IS NOT NULL;

CREATE TABLE IF NOT EXISTS verdicts (
    key     text COLLATE "C" PRIMARY KEY,
    digest  bytea NOT NULL,
    version bigint NOT NULL,
    code    text NOT NULL,
    detail  text NOT NULL
);

-- One row for each run of the commit operation. Its verdicts expire with it, and so need no index by time.
CREATE TABLE IF NOT EXISTS transactions (
    key        text COLLATE "C" PRIMARY KEY,
    table_id   text COLLATE "C" NOT NULL,
    digest     text NOT NULL,
    reply      bytea,
    commit_ids text[] NOT NULL,
    created_at timestamptz NOT NULL
);
ALTER TABLE transactions ALTER commit_ids SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS transactions_by_time ON transactions (table_id, created_at);

-- Live and removed files lie apart, so that listing the newest version never steps over the removed.
CREATE TABLE IF NOT EXISTS live_files (
    key           text COLLATE "C" PRIMARY KEY,
    partition     text COLLATE "C" NOT NULL,
    size          bigint NOT NULL,
    rows          bigint NOT NULL,
    added_version bigint NOT NULL,
    added_at      timestamptz NOT NULL,
    job_id        text NOT NULL DEFAULT '',
    quarantine    text NOT NULL DEFAULT '',
    stats         bytea
);
CREATE INDEX IF NOT EXISTS live_files_by_size ON live_files (partition, size, added_version);
CREATE INDEX IF NOT EXISTS live_files_quarantined ON live_files (key) WHERE quarantine <> '';

CREATE TABLE IF NOT EXISTS removed_files (
    key             text COLLATE "C" PRIMARY KEY,
    table_id        text COLLATE "C" NOT NULL,
    partition       text COLLATE "C" NOT NULL,
    size            bigint NOT NULL,
    rows            bigint NOT NULL,
    added_version   bigint NOT NULL,
    removed_version bigint NOT NULL,
    removed_at      timestamptz NOT NULL DEFAULT now(),
    gone_at         timestamptz,
    stats           bytea
);
CREATE INDEX IF NOT EXISTS removed_files_kept ON removed_files (table_id, removed_version) WHERE gone_at IS NULL;
CREATE INDEX IF NOT EXISTS removed_files_gone ON removed_files (table_id, gone_at) WHERE gone_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS partitions (
    key          text COLLATE "C" PRIMARY KEY,
    files        bigint NOT NULL,
    rows         bigint NOT NULL,
    bytes        bigint NOT NULL,
    small        bigint NOT NULL,
    free         bigint NOT NULL,
    waiting      bigint NOT NULL,
    running      bigint NOT NULL,
    held_through bigint NOT NULL,
    plan_at      timestamptz
) WITH (fillfactor = 70);
CREATE INDEX IF NOT EXISTS partitions_to_plan ON partitions (left(key, 12), plan_at) WHERE plan_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS offsets (
    key   text COLLATE "C" PRIMARY KEY,
    value bigint NOT NULL
);

-- A job's id starts with its table's, and grows with time.
CREATE TABLE IF NOT EXISTS jobs (
    id            text COLLATE "C" PRIMARY KEY,
    partition     text NOT NULL,
    rank          integer NOT NULL,
    weight        bigint NOT NULL,
    created_at    timestamptz NOT NULL,
    state         text NOT NULL,
    since         timestamptz NOT NULL,
    size_group    text NOT NULL,
    attempt       bigint NOT NULL,
    failures      bigint NOT NULL,
    token         text NOT NULL,
    lease_seconds bigint NOT NULL,
    rows_done     bigint NOT NULL,
    expires_at    timestamptz,
    stalls_at     timestamptz,
    retry_at      timestamptz,
    attempts      bytea NOT NULL,
    inputs        bytea NOT NULL
);
CREATE INDEX IF NOT EXISTS jobs_queued ON jobs ((left(id, 12) || size_group), rank, weight DESC, id) WHERE state = 'queued';
CREATE INDEX IF NOT EXISTS jobs_due ON jobs (least(expires_at, stalls_at, retry_at)) WHERE state IN ('leased', 'parked');

-- Places that Weir handed out and that may hold objects which no version will ever name: an upload's path, or the
-- output prefix of a dead attempt.
CREATE TABLE IF NOT EXISTS leftovers (
    key       text COLLATE "C" PRIMARY KEY,
    table_id  text COLLATE "C" NOT NULL,
    is_prefix boolean NOT NULL,
    opened_at timestamptz NOT NULL,
    closed_at timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS leftovers_by_time ON leftovers (table_id, closed_at);

CREATE TABLE IF NOT EXISTS dead_letters (
    key        text COLLATE "C" PRIMARY KEY,
    reason     text NOT NULL,
    body       text NOT NULL,
    created_at timestamptz NOT NULL
);

-- Which replica cleans up. It only saves duplicate work: every step is safe on two at once.
CREATE TABLE IF NOT EXISTS cleaner (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    replica  text NOT NULL,
    until    timestamptz NOT NULL
);
