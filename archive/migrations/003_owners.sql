-- Several users in one archive.

ALTER TABLE sessions ADD COLUMN visibility TEXT NOT NULL DEFAULT 'private';
ALTER TABLE sessions ADD COLUMN machine TEXT;

ALTER TABLE revision ADD COLUMN owner TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX revision_by_owner ON revision (owner);

-- The owner joins the keys of these four, and SQLite cannot alter a key.

CREATE TABLE owned (
    owner TEXT NOT NULL,
    vendor TEXT NOT NULL,
    version INTEGER NOT NULL,
    listeners TEXT NOT NULL DEFAULT '[]',
    failure TEXT,
    PRIMARY KEY (owner, vendor)
) WITHOUT ROWID;
INSERT INTO owned SELECT '', * FROM plugins;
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

CREATE TABLE owned (
    owner TEXT NOT NULL,
    path BLOB NOT NULL,
    name TEXT NOT NULL,
    reader TEXT NOT NULL,
    version TEXT,
    memory TEXT NOT NULL,
    due INTEGER,
    PRIMARY KEY (path, name, owner)
) WITHOUT ROWID;
INSERT INTO owned SELECT '', * FROM cursors;
DROP TABLE cursors;
ALTER TABLE owned RENAME TO cursors;
CREATE INDEX cursors_due ON cursors (due) WHERE due IS NOT NULL;
CREATE INDEX cursors_underway ON cursors (name) WHERE version IS NULL;

CREATE TABLE owned (owner TEXT NOT NULL, key TEXT NOT NULL, folder TEXT NOT NULL, PRIMARY KEY (owner, key)) WITHOUT ROWID;
INSERT INTO owned SELECT '', * FROM folder_names;
DROP TABLE folder_names;
ALTER TABLE owned RENAME TO folder_names;
