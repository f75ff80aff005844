-- Browsers that are signed in, and one-time links. Only the hashes of their secrets are stored.

CREATE TABLE signins (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    token INTEGER,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;
