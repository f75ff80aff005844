-- docs/format.md explains these tables. Times are milliseconds since the epoch; lines count from 0.

CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);

CREATE TABLE plugins (vendor TEXT PRIMARY KEY, version INTEGER NOT NULL);

-- The record: what was captured. Nothing here can be derived again.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL DEFAULT '',
    vendor TEXT NOT NULL,
    name TEXT NOT NULL,
    generation INTEGER NOT NULL,
    kind TEXT NOT NULL,
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    head INTEGER,
    modified_at INTEGER NOT NULL,
    size INTEGER NOT NULL DEFAULT 0,
    whole INTEGER NOT NULL DEFAULT 0,
    derived INTEGER NOT NULL DEFAULT 0,
    line INTEGER NOT NULL DEFAULT 0,
    line_start INTEGER NOT NULL DEFAULT 0,
    numbered INTEGER NOT NULL DEFAULT 0,
    session INTEGER,
    header TEXT,
    memory TEXT NOT NULL DEFAULT '{}',
    damaged INTEGER NOT NULL DEFAULT 0,
    first_damaged INTEGER,
    last_damaged INTEGER,
    UNIQUE (name, vendor, owner, generation)
);
CREATE INDEX sources_by_session ON sources (session);
CREATE INDEX sources_underived ON sources (id) WHERE derived < whole;

CREATE TABLE chunks (
    source INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE UNIQUE INDEX chunks_by_start ON chunks (source, start);

CREATE TABLE files (
    path BLOB PRIMARY KEY,
    signature TEXT NOT NULL,
    source INTEGER,
    matched INTEGER NOT NULL,
    note TEXT,
    detail TEXT
) WITHOUT ROWID;
CREATE INDEX files_with_notes ON files (source) WHERE note IS NOT NULL;

CREATE TABLE links (
    child INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    kind TEXT NOT NULL,
    source INTEGER NOT NULL,
    line INTEGER NOT NULL,
    call TEXT,
    at INTEGER,
    first_seen INTEGER NOT NULL,
    withdrawn INTEGER NOT NULL,
    PRIMARY KEY (child, parent, kind, source, line)
) WITHOUT ROWID;
CREATE INDEX links_by_parent ON links (parent);
CREATE INDEX links_by_source ON links (source, line);

CREATE TABLE segments (
    session INTEGER NOT NULL,
    first_number INTEGER NOT NULL,
    last_number INTEGER NOT NULL,
    source INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    PRIMARY KEY (session, first_number)
) WITHOUT ROWID;

-- What may leave is decided from these two, so they only ever grow.
CREATE TABLE folders (
    session INTEGER NOT NULL,
    folder TEXT NOT NULL,
    resolved TEXT NOT NULL,
    PRIMARY KEY (session, folder)
) WITHOUT ROWID;
CREATE TABLE origins (session INTEGER NOT NULL, origin INTEGER NOT NULL, PRIMARY KEY (session, origin)) WITHOUT ROWID;

-- Sessions keep their ids for good. Their other columns, and the tables after them, are derived.

CREATE TABLE names (
    name TEXT NOT NULL,
    vendor TEXT NOT NULL,
    scope TEXT NOT NULL,
    owner TEXT NOT NULL DEFAULT '',
    session INTEGER NOT NULL,
    PRIMARY KEY (name, vendor, scope, owner)
) WITHOUT ROWID;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL DEFAULT '',
    vendor TEXT NOT NULL,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    label TEXT NOT NULL,
    listed INTEGER NOT NULL DEFAULT 0,
    declared TEXT,
    verdict TEXT NOT NULL DEFAULT 'indeterminate',
    provenance TEXT NOT NULL DEFAULT 'unattributed',
    linked_parent INTEGER,
    parent INTEGER,
    root INTEGER NOT NULL,
    depth INTEGER NOT NULL DEFAULT 0,
    spawn_call TEXT,
    forked_from TEXT,
    top_level TEXT,
    agent TEXT,
    wire_type TEXT,
    title TEXT,
    prompt TEXT,
    cwd TEXT,
    model TEXT,
    state TEXT NOT NULL DEFAULT 'no_answer',
    began INTEGER,
    foreign_start INTEGER NOT NULL DEFAULT 0,
    started_at INTEGER,
    updated_at INTEGER,
    written_at INTEGER,
    active_at INTEGER,
    input_tokens INTEGER,
    output_tokens INTEGER,
    last_number INTEGER NOT NULL DEFAULT -1,
    revision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_label ON sessions (label);
CREATE INDEX sessions_by_parent ON sessions (linked_parent);
CREATE INDEX sessions_by_root ON sessions (root);
CREATE INDEX sessions_by_revision ON sessions (revision);

CREATE TABLE traits (
    session INTEGER NOT NULL,
    source INTEGER NOT NULL,
    began INTEGER,
    traits TEXT NOT NULL,
    PRIMARY KEY (session, source)
) WITHOUT ROWID;

CREATE TABLE offers (
    token TEXT NOT NULL,
    parent INTEGER NOT NULL,
    source INTEGER NOT NULL,
    line INTEGER NOT NULL,
    call TEXT NOT NULL,
    at INTEGER,
    PRIMARY KEY (token, parent, source)
) WITHOUT ROWID;
CREATE INDEX offers_by_source ON offers (source, line);

CREATE TABLE claims (token TEXT NOT NULL, child INTEGER NOT NULL, PRIMARY KEY (token, child)) WITHOUT ROWID;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    session INTEGER NOT NULL,
    first_source INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    source INTEGER NOT NULL,
    line INTEGER NOT NULL,
    start INTEGER NOT NULL,
    length INTEGER NOT NULL,
    record INTEGER NOT NULL,
    part INTEGER NOT NULL,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER,
    spill TEXT,
    marked INTEGER NOT NULL,
    outranked INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX messages_by_key ON messages (key, session);
CREATE INDEX messages_by_session ON messages (session);
CREATE INDEX messages_by_spill ON messages (spill) WHERE spill IS NOT NULL;

CREATE TABLE responses (
    session INTEGER NOT NULL,
    key INTEGER NOT NULL,
    first_source INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    at INTEGER,
    model TEXT,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    marked INTEGER NOT NULL,
    outranked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, key)
) WITHOUT ROWID;
CREATE INDEX responses_by_key ON responses (key);

CREATE VIRTUAL TABLE search USING fts5(text, content = '', contentless_delete = 1, tokenize = 'unicode61');
INSERT INTO search (search, rank) VALUES ('hashsize', 16777216), ('automerge', 8);

-- The outbox: cursors over the record.

CREATE TABLE destinations (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    connected INTEGER NOT NULL,
    scope TEXT NOT NULL,
    visibility TEXT NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    connected_at INTEGER NOT NULL,
    error TEXT,
    error_at INTEGER
);

CREATE TABLE deliveries (
    destination INTEGER NOT NULL,
    session INTEGER NOT NULL,
    root INTEGER NOT NULL,
    started INTEGER NOT NULL,
    visibility_set INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    sent_hash TEXT,
    shift INTEGER NOT NULL,
    closed INTEGER NOT NULL,
    title TEXT,
    acknowledged_at INTEGER,
    PRIMARY KEY (destination, session)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_root ON deliveries (destination, root);

CREATE TABLE altered_lines (
    destination INTEGER NOT NULL,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    form TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (destination, session, number)
) WITHOUT ROWID;
