-- Sources that are made of rows, orchestrators' records, and inference.

ALTER TABLE plugins ADD COLUMN listeners TEXT NOT NULL DEFAULT '[]';
ALTER TABLE plugins ADD COLUMN failure TEXT;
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

INSERT INTO search (search, rank) VALUES ('automerge', 16);

CREATE TABLE items (
    source INTEGER NOT NULL,
    key INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    stage TEXT NOT NULL,
    at INTEGER,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;

CREATE TABLE cursors (
    path BLOB NOT NULL,
    name TEXT NOT NULL,
    reader TEXT NOT NULL,
    version TEXT,
    memory TEXT NOT NULL,
    due INTEGER,
    PRIMARY KEY (path, name)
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

CREATE TABLE folder_names (key TEXT PRIMARY KEY, folder TEXT NOT NULL) WITHOUT ROWID;
