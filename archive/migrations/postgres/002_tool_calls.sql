-- Tool calls, and what is known of damage and of deliveries. docs/internals/format.md explains the tables.

ALTER TABLE responses ALTER COLUMN output DROP NOT NULL;
ALTER TABLE responses ADD COLUMN provider TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN cache_write_1h BIGINT NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN web_searches BIGINT NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN speed TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN service_tier TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN region TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN dollars DOUBLE PRECISION;
ALTER TABLE responses ADD COLUMN summed BIGINT NOT NULL DEFAULT 0;

ALTER TABLE sessions ADD COLUMN branch TEXT COLLATE "C";
ALTER TABLE sessions ADD COLUMN reason TEXT COLLATE "C";
ALTER TABLE messages ADD COLUMN undone BIGINT NOT NULL DEFAULT 0;

CREATE TABLE calls (
    message BIGINT PRIMARY KEY,
    session BIGINT NOT NULL,
    call TEXT COLLATE "C" NOT NULL,
    tool TEXT COLLATE "C",
    kind TEXT COLLATE "C" NOT NULL,
    named_paths TEXT COLLATE "C",
    command TEXT COLLATE "C",
    started_at BIGINT,
    result BIGINT,
    ended_at BIGINT,
    failed BIGINT NOT NULL,
    written TEXT COLLATE "C",
    commits TEXT COLLATE "C",
    steps BIGINT NOT NULL DEFAULT 0,
    nested BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX calls_by_id ON calls (session, call);
CREATE INDEX calls_open ON calls (session) WHERE result IS NULL;
CREATE INDEX calls_by_time ON calls (started_at, ended_at) WHERE command IS NOT NULL;
CREATE INDEX calls_failed ON calls (session) WHERE failed = 1;

CREATE TABLE unknown_records (
    source BIGINT NOT NULL,
    type TEXT COLLATE "C" NOT NULL,
    release TEXT COLLATE "C" NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (source, type, release)
);

-- The user's choices move to files outside the archive. A connection keeps to the programs that were read until now.
CREATE TABLE choice_files (name TEXT COLLATE "C" PRIMARY KEY, signature TEXT COLLATE "C" NOT NULL);
ALTER TABLE destinations ADD COLUMN private_before BIGINT NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN vendors_read TEXT COLLATE "C";
UPDATE destinations SET vendors_read = (SELECT json_agg(vendor)::text FROM plugins WHERE owner = '');

-- How far each of a user's machines has got with each source of a stream.
CREATE TABLE upload_cursors (
    upload BIGINT NOT NULL,
    sender TEXT COLLATE "C" NOT NULL,
    key BIGINT NOT NULL,
    source BIGINT NOT NULL,
    position BIGINT NOT NULL,
    mark BIGINT NOT NULL,
    mark_hash TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (upload, sender, key)
);
CREATE INDEX upload_cursors_by_source ON upload_cursors (source);
ALTER TABLE uploads ADD COLUMN described_by TEXT COLLATE "C";
ALTER TABLE uploads ADD COLUMN described_at BIGINT;

CREATE TABLE left_out_launches (
    token TEXT COLLATE "C" NOT NULL,
    session BIGINT NOT NULL,
    at BIGINT NOT NULL,
    until BIGINT,
    PRIMARY KEY (token, session, at)
);

-- The sessions that a user has deleted by the hash of their name, whether or not they had arrived.
CREATE TABLE deleted_names (
    owner TEXT COLLATE "C" NOT NULL,
    hash TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (owner, hash)
);
ALTER TABLE deletions ADD COLUMN receipted BIGINT NOT NULL DEFAULT 1;

-- Until a server has said what kind it is, deletions are owed to it.
ALTER TABLE destinations ADD COLUMN answered BIGINT NOT NULL DEFAULT 0;
UPDATE destinations SET answered = 1 WHERE id IN (SELECT destination FROM deliveries);

-- What was seen of the sessions' processes.
CREATE TABLE observations (
    session BIGINT PRIMARY KEY,
    process TEXT COLLATE "C",
    pane TEXT COLLATE "C",
    waiting_for TEXT COLLATE "C",
    alive_at BIGINT,
    gone_at BIGINT
);
CREATE INDEX observations_by_process ON observations (process) WHERE process IS NOT NULL;
ALTER TABLE sessions ADD COLUMN waiting_for TEXT COLLATE "C";
ALTER TABLE sessions ADD COLUMN alive_at BIGINT;
CREATE INDEX sessions_running ON sessions (active_at) WHERE state = 'running';

-- When the user last ran `share` or `unshare`, as the server has it and as the client knows it to.
ALTER TABLE uploads ADD COLUMN chosen_at BIGINT;
ALTER TABLE deliveries ADD COLUMN chosen_at BIGINT;
ALTER TABLE deliveries ADD COLUMN choice_receipted BIGINT NOT NULL DEFAULT 0;

-- What each of a server's users has stored, and their limits. The row with no owner has the limits of everyone else.
CREATE TABLE users (
    owner TEXT COLLATE "C" PRIMARY KEY,
    stored BIGINT NOT NULL DEFAULT 0,
    quota BIGINT,
    rate BIGINT
);
INSERT INTO users (owner, stored) SELECT owner, sum(size) FROM sources WHERE owner <> '' GROUP BY owner;
ALTER TABLE uploads ADD COLUMN received_at BIGINT;
