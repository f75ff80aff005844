-- Tool calls, and what is known of damage and of deliveries. docs/internals/format.md explains the tables.

ALTER TABLE responses ALTER COLUMN output DROP NOT NULL;
ALTER TABLE responses ADD COLUMN provider TEXT;
ALTER TABLE responses ADD COLUMN cache_write_1h INTEGER NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN web_searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN speed TEXT;
ALTER TABLE responses ADD COLUMN service_tier TEXT;
ALTER TABLE responses ADD COLUMN region TEXT;
ALTER TABLE responses ADD COLUMN dollars REAL;
ALTER TABLE responses ADD COLUMN summed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE sessions ADD COLUMN branch TEXT;
ALTER TABLE sessions ADD COLUMN reason TEXT;
ALTER TABLE messages ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;

CREATE TABLE calls (
    message INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    call TEXT NOT NULL,
    tool TEXT,
    kind TEXT NOT NULL,
    named_paths TEXT,
    command TEXT,
    started_at INTEGER,
    result INTEGER,
    ended_at INTEGER,
    failed INTEGER NOT NULL,
    written TEXT,
    commits TEXT,
    steps INTEGER NOT NULL DEFAULT 0,
    nested INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX calls_by_id ON calls (session, call);
CREATE INDEX calls_open ON calls (session) WHERE result IS NULL;
CREATE INDEX calls_by_time ON calls (started_at, ended_at) WHERE command IS NOT NULL;
CREATE INDEX calls_failed ON calls (session) WHERE failed = 1;

CREATE TABLE unknown_records (
    source INTEGER NOT NULL,
    type TEXT NOT NULL,
    release TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (source, type, release)
) WITHOUT ROWID;

-- The user's choices move to files outside the archive. A connection keeps to the programs that were read until now.
CREATE TABLE choice_files (name TEXT PRIMARY KEY, signature TEXT NOT NULL) WITHOUT ROWID;
ALTER TABLE destinations ADD COLUMN private_before INTEGER NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN vendors_read TEXT;
UPDATE destinations SET vendors_read = (SELECT json_group_array(vendor) FROM plugins WHERE owner = '');

-- How far each of a user's machines has got with each source of a stream.
CREATE TABLE upload_cursors (
    upload INTEGER NOT NULL,
    sender TEXT NOT NULL,
    key INTEGER NOT NULL,
    source INTEGER NOT NULL,
    position INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    mark_hash TEXT NOT NULL,
    PRIMARY KEY (upload, sender, key)
) WITHOUT ROWID;
CREATE INDEX upload_cursors_by_source ON upload_cursors (source);
ALTER TABLE uploads ADD COLUMN described_by TEXT;
ALTER TABLE uploads ADD COLUMN described_at INTEGER;

CREATE TABLE left_out_launches (
    token TEXT NOT NULL,
    session INTEGER NOT NULL,
    at INTEGER NOT NULL,
    until INTEGER,
    PRIMARY KEY (token, session, at)
) WITHOUT ROWID;

-- The sessions that a user has deleted by the hash of their name, whether or not they had arrived.
CREATE TABLE deleted_names (
    owner TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (owner, hash)
) WITHOUT ROWID;
ALTER TABLE deletions ADD COLUMN receipted INTEGER NOT NULL DEFAULT 1;

-- Until a server has said what kind it is, deletions are owed to it.
ALTER TABLE destinations ADD COLUMN answered INTEGER NOT NULL DEFAULT 0;
UPDATE destinations SET answered = 1 WHERE id IN (SELECT destination FROM deliveries);

-- What was seen of the sessions' processes.
CREATE TABLE observations (
    session INTEGER PRIMARY KEY,
    process TEXT,
    pane TEXT,
    waiting_for TEXT,
    alive_at INTEGER,
    gone_at INTEGER
);
CREATE INDEX observations_by_process ON observations (process) WHERE process IS NOT NULL;
ALTER TABLE sessions ADD COLUMN waiting_for TEXT;
ALTER TABLE sessions ADD COLUMN alive_at INTEGER;
CREATE INDEX sessions_running ON sessions (active_at) WHERE state = 'running';

-- When the user last ran `share` or `unshare`, as the server has it and as the client knows it to.
ALTER TABLE uploads ADD COLUMN chosen_at INTEGER;
ALTER TABLE deliveries ADD COLUMN chosen_at INTEGER;
ALTER TABLE deliveries ADD COLUMN choice_receipted INTEGER NOT NULL DEFAULT 0;

-- What each of a server's users has stored, and their limits. The row with no owner has the limits of everyone else.
CREATE TABLE users (
    owner TEXT PRIMARY KEY,
    stored INTEGER NOT NULL DEFAULT 0,
    quota INTEGER,
    rate INTEGER
) WITHOUT ROWID;
INSERT INTO users (owner, stored) SELECT owner, sum(size) FROM sources WHERE owner <> '' GROUP BY owner;
ALTER TABLE uploads ADD COLUMN received_at INTEGER;
