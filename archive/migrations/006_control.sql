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
