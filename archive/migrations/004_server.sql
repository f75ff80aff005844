-- A server's credentials. Only their hashes are stored.

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    write_only INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
);

-- What each user has uploaded. A row outlives its session, to answer that it was deleted.

CREATE TABLE uploads (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    visibility TEXT,
    started INTEGER NOT NULL DEFAULT 0,
    stopped INTEGER NOT NULL DEFAULT 0,
    deleted INTEGER NOT NULL DEFAULT 0,
    mark INTEGER NOT NULL DEFAULT -1,
    mark_hash TEXT,
    synthetic_mark INTEGER NOT NULL DEFAULT -1,
    machine TEXT,
    session INTEGER,
    path TEXT,
    cwd TEXT,
    title TEXT,
    born INTEGER
);
CREATE UNIQUE INDEX uploads_by_address ON uploads (owner, session_id, agent_id);
CREATE INDEX uploads_by_session ON uploads (session);

CREATE TABLE upload_sources (
    upload INTEGER NOT NULL,
    key INTEGER NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (upload, key)
) WITHOUT ROWID;
CREATE INDEX upload_sources_by_source ON upload_sources (source);

CREATE TABLE receipts (
    owner TEXT NOT NULL,
    client TEXT NOT NULL,
    number INTEGER NOT NULL,
    nonce TEXT NOT NULL,
    PRIMARY KEY (owner, client, number)
) WITHOUT ROWID;

ALTER TABLE sources ADD COLUMN given TEXT;
CREATE INDEX traits_by_source ON traits (source);

-- A client's side of kintail's additions to the wire.

ALTER TABLE destinations ADD COLUMN receipts TEXT;
ALTER TABLE destinations ADD COLUMN stated_revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN facts TEXT;
ALTER TABLE deliveries ADD COLUMN gone INTEGER NOT NULL DEFAULT 0;

-- The forgotten sessions whose deletion a server has acknowledged.
CREATE TABLE deletions (
    destination INTEGER NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (destination, session)
) WITHOUT ROWID;
