-- Sources that are made of rows, orchestrators' records, and inference.

ALTER TABLE sources ADD COLUMN itemized INTEGER NOT NULL DEFAULT 0;
ALTER TABLE links ADD COLUMN basis TEXT;
ALTER TABLE responses ALTER COLUMN input DROP NOT NULL;
ALTER TABLE destinations ADD COLUMN vendors TEXT NOT NULL DEFAULT '[]';

ALTER TABLE sessions ADD COLUMN merged_into INTEGER;
ALTER TABLE sessions ADD COLUMN may_merge INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN spawned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN closed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN folder_key TEXT;
ALTER TABLE sessions ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
CREATE INDEX sessions_by_merge ON sessions (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX sessions_by_folder_key ON sessions (folder_key) WHERE folder_key IS NOT NULL;

INSERT INTO search (search, rank) VALUES ('automerge', 32), ('crisismerge', 64);

CREATE TABLE items (
    source INTEGER NOT NULL,
    key INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    stage TEXT NOT NULL,
    at INTEGER,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;

CREATE TABLE cursors (
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    name TEXT NOT NULL,
    reader TEXT NOT NULL,
    version TEXT,
    memory TEXT NOT NULL,
    due INTEGER,
    PRIMARY KEY (path, name, owner)
) WITHOUT ROWID;
CREATE INDEX cursors_due ON cursors (due) WHERE due IS NOT NULL;
CREATE INDEX cursors_underway ON cursors (name) WHERE version IS NULL;

CREATE TABLE identities (
    record INTEGER NOT NULL,
    session INTEGER NOT NULL,
    kind TEXT NOT NULL,
    source INTEGER NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (record, session, kind, source)
) WITHOUT ROWID;
CREATE INDEX identities_by_session ON identities (session);

CREATE TABLE launches (
    parent INTEGER NOT NULL,
    source INTEGER NOT NULL,
    line INTEGER NOT NULL,
    token TEXT NOT NULL,
    basis TEXT NOT NULL,
    call TEXT NOT NULL,
    at INTEGER,
    until INTEGER,
    room INTEGER,
    agent TEXT,
    title TEXT,
    outcome TEXT,
    PRIMARY KEY (token, parent, call)
) WITHOUT ROWID;
CREATE INDEX launches_by_source ON launches (source, line);

CREATE TABLE starts (child INTEGER NOT NULL, token TEXT NOT NULL, at INTEGER, PRIMARY KEY (child, token)) WITHOUT ROWID;
CREATE INDEX starts_by_token ON starts (token, at);

CREATE TABLE folder_names (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (owner, key)
) WITHOUT ROWID;

-- Several users in one archive.

ALTER TABLE sessions ADD COLUMN visibility TEXT NOT NULL DEFAULT 'private';
ALTER TABLE sessions ADD COLUMN machine TEXT;

ALTER TABLE revision ADD COLUMN owner TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX revision_by_owner ON revision (owner);

-- The owner joins the keys of these two, and SQLite cannot alter a key.

CREATE TABLE owned (
    owner TEXT NOT NULL,
    vendor TEXT NOT NULL,
    version INTEGER NOT NULL,
    listeners TEXT NOT NULL DEFAULT '[]',
    failure TEXT,
    PRIMARY KEY (owner, vendor)
) WITHOUT ROWID;
INSERT INTO owned (owner, vendor, version) SELECT '', * FROM plugins;
DROP TABLE plugins;
ALTER TABLE owned RENAME TO plugins;

CREATE TABLE owned (
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    signature TEXT NOT NULL,
    source INTEGER,
    matched INTEGER NOT NULL,
    note TEXT,
    detail TEXT,
    PRIMARY KEY (path, owner)
) WITHOUT ROWID;
INSERT INTO owned SELECT '', * FROM files;
DROP TABLE files;
ALTER TABLE owned RENAME TO files;
CREATE INDEX files_with_notes ON files (source) WHERE note IS NOT NULL;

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
ALTER TABLE deliveries ADD COLUMN stays_private INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN gone INTEGER NOT NULL DEFAULT 0;

-- The forgotten sessions whose deletion a server has acknowledged.
CREATE TABLE deletions (
    destination INTEGER NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (destination, session)
) WITHOUT ROWID;

-- Browsers that are signed in, and one-time links. Only the hashes of their secrets are stored.

CREATE TABLE signins (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    token INTEGER,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;

-- What the user has taken out of the archive, or keeps out of it. Nothing here holds a conversation's text.

CREATE TABLE tombstones (
    session INTEGER PRIMARY KEY,
    reason TEXT NOT NULL,
    family INTEGER NOT NULL,
    declared TEXT,
    updated_at INTEGER
);
CREATE INDEX tombstones_by_family ON tombstones (family);

CREATE TABLE erased_sources (
    name TEXT NOT NULL,
    vendor TEXT NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (name, vendor, session)
) WITHOUT ROWID;

CREATE TABLE erased_keys (key INTEGER NOT NULL, session INTEGER NOT NULL, PRIMARY KEY (key, session)) WITHOUT ROWID;

CREATE TABLE skips (
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    name TEXT NOT NULL,
    reason TEXT NOT NULL,
    session INTEGER,
    sighting TEXT,
    PRIMARY KEY (path, name, owner)
) WITHOUT ROWID;
CREATE INDEX skips_by_reason ON skips (owner, reason);

CREATE TABLE screens (
    owner TEXT PRIMARY KEY,
    erasures INTEGER NOT NULL,
    scrubbed INTEGER NOT NULL,
    exclusions TEXT NOT NULL
) WITHOUT ROWID;

-- It has a row while the file's free space may hold bytes that were deleted without being overwritten.
CREATE TABLE unzeroed (present INTEGER NOT NULL);
INSERT INTO unzeroed SELECT 1 WHERE EXISTS (SELECT 1 FROM sources);
