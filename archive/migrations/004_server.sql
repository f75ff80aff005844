-- A server's credentials. Only their hashes are stored.

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    write_only INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
);
