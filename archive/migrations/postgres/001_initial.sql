-- The tables and columns at which migrations/ arrives, in the same order; a test holds the two together.
--
-- Integers have 64 bits and texts sort by their bytes, as in SQLite. A B-tree entry holds only 2,704 bytes, so a text in
-- one has passed through `Database.key`, and those that must stay whole have a hash index or none.

CREATE TABLE kintail_format (version BIGINT NOT NULL);
INSERT INTO kintail_format VALUES (0);

CREATE TABLE revision (number BIGINT NOT NULL, owner TEXT COLLATE "C" NOT NULL DEFAULT '', PRIMARY KEY (owner));

CREATE TABLE plugins (
    owner TEXT COLLATE "C" NOT NULL,
    vendor TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    listeners TEXT COLLATE "C" NOT NULL DEFAULT '[]',
    failure TEXT COLLATE "C",
    PRIMARY KEY (owner, vendor)
);

CREATE TABLE sources (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner TEXT COLLATE "C" NOT NULL DEFAULT '',
    vendor TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    generation BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    root TEXT COLLATE "C" NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    head BIGINT,
    modified_at BIGINT NOT NULL,
    size BIGINT NOT NULL DEFAULT 0,
    whole BIGINT NOT NULL DEFAULT 0,
    derived BIGINT NOT NULL DEFAULT 0,
    line BIGINT NOT NULL DEFAULT 0,
    line_start BIGINT NOT NULL DEFAULT 0,
    numbered BIGINT NOT NULL DEFAULT 0,
    session BIGINT,
    header TEXT COLLATE "C",
    memory TEXT COLLATE "C" NOT NULL DEFAULT '{}',
    damaged BIGINT NOT NULL DEFAULT 0,
    first_damaged BIGINT,
    last_damaged BIGINT,
    itemized BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX sources_by_name ON sources (owner, vendor, name, generation);
CREATE INDEX sources_by_session ON sources (session);
CREATE INDEX sources_underived ON sources (owner, id) WHERE derived < whole;

CREATE TABLE chunks (
    source BIGINT NOT NULL,
    start BIGINT NOT NULL,
    size BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (source, start)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;  -- It is compressed already.

CREATE TABLE files (
    owner TEXT COLLATE "C" NOT NULL,
    path BYTEA NOT NULL,
    signature TEXT COLLATE "C" NOT NULL,
    source BIGINT,
    matched BIGINT NOT NULL,
    note TEXT COLLATE "C",
    detail TEXT COLLATE "C"
);
CREATE INDEX files_by_path ON files USING hash (path);
CREATE INDEX files_with_notes ON files (source) WHERE note IS NOT NULL;

CREATE TABLE links (
    child BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    call TEXT COLLATE "C",
    at BIGINT,
    first_seen BIGINT NOT NULL,
    withdrawn BIGINT NOT NULL,
    basis TEXT COLLATE "C",
    PRIMARY KEY (child, parent, kind, source, line)
);
CREATE INDEX links_by_parent ON links (parent);
CREATE INDEX links_by_source ON links (source, line);

CREATE TABLE segments (
    session BIGINT NOT NULL,
    first_number BIGINT NOT NULL,
    last_number BIGINT NOT NULL,
    source BIGINT NOT NULL,
    first_line BIGINT NOT NULL,
    start BIGINT NOT NULL,
    stop BIGINT NOT NULL,
    PRIMARY KEY (session, first_number)
);

CREATE TABLE folders (session BIGINT NOT NULL, folder TEXT COLLATE "C" NOT NULL, resolved TEXT COLLATE "C" NOT NULL);
CREATE INDEX folders_by_session ON folders (session);

CREATE TABLE origins (session BIGINT NOT NULL, origin BIGINT NOT NULL, PRIMARY KEY (session, origin));
CREATE INDEX origins_by_origin ON origins (origin);

CREATE TABLE items (
    source BIGINT NOT NULL,
    key BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    stage TEXT COLLATE "C" NOT NULL,
    at BIGINT,
    PRIMARY KEY (source, key)
);

CREATE TABLE cursors (
    owner TEXT COLLATE "C" NOT NULL,
    path BYTEA NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    reader TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C",
    memory TEXT COLLATE "C" NOT NULL,
    due BIGINT
);
CREATE INDEX cursors_by_path ON cursors USING hash (path);
CREATE INDEX cursors_by_name ON cursors USING hash (name);
CREATE INDEX cursors_due ON cursors (due) WHERE due IS NOT NULL;

CREATE TABLE names (
    name TEXT COLLATE "C" NOT NULL,
    vendor TEXT COLLATE "C" NOT NULL,
    scope TEXT COLLATE "C" NOT NULL,
    owner TEXT COLLATE "C" NOT NULL DEFAULT '',
    session BIGINT NOT NULL,
    PRIMARY KEY (name, owner, vendor, scope)
);
CREATE INDEX names_by_session ON names (session);

CREATE TABLE sessions (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner TEXT COLLATE "C" NOT NULL DEFAULT '',
    vendor TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    scope TEXT COLLATE "C" NOT NULL,
    label TEXT COLLATE "C" NOT NULL,
    listed BIGINT NOT NULL DEFAULT 0,
    declared TEXT COLLATE "C",
    verdict TEXT COLLATE "C" NOT NULL DEFAULT 'indeterminate',
    provenance TEXT COLLATE "C" NOT NULL DEFAULT 'unattributed',
    linked_parent BIGINT,
    parent BIGINT,
    root BIGINT NOT NULL,
    depth BIGINT NOT NULL DEFAULT 0,
    spawn_call TEXT COLLATE "C",
    forked_from TEXT COLLATE "C",
    top_level TEXT COLLATE "C",
    agent TEXT COLLATE "C",
    wire_type TEXT COLLATE "C",
    title TEXT COLLATE "C",
    prompt TEXT COLLATE "C",
    cwd TEXT COLLATE "C",
    model TEXT COLLATE "C",
    state TEXT COLLATE "C" NOT NULL DEFAULT 'no_answer',
    began BIGINT,
    foreign_start BIGINT NOT NULL DEFAULT 0,
    started_at BIGINT,
    updated_at BIGINT,
    written_at BIGINT,
    active_at BIGINT,
    input_tokens BIGINT,
    output_tokens BIGINT,
    last_number BIGINT NOT NULL DEFAULT -1,
    revision BIGINT NOT NULL DEFAULT 0,
    merged_into BIGINT,
    may_merge BIGINT NOT NULL DEFAULT 0,
    spawned BIGINT NOT NULL DEFAULT 0,
    closed BIGINT NOT NULL DEFAULT 0,
    folder_key TEXT COLLATE "C",
    details TEXT COLLATE "C" NOT NULL DEFAULT '{}',
    visibility TEXT COLLATE "C" NOT NULL DEFAULT 'private',
    machine TEXT COLLATE "C"
);
CREATE INDEX sessions_by_owner ON sessions (owner, vendor);
CREATE INDEX sessions_by_label ON sessions (label);
CREATE INDEX sessions_by_parent ON sessions (linked_parent);
CREATE INDEX sessions_by_root ON sessions (root);
CREATE INDEX sessions_by_merge ON sessions (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX sessions_by_folder_key ON sessions USING hash (folder_key);

CREATE TABLE traits (
    session BIGINT NOT NULL,
    source BIGINT NOT NULL,
    began BIGINT,
    traits TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (session, source)
);
CREATE INDEX traits_by_source ON traits (source);

CREATE TABLE offers (
    token TEXT COLLATE "C" NOT NULL,
    parent BIGINT NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    call TEXT COLLATE "C" NOT NULL,
    at BIGINT,
    PRIMARY KEY (token, parent, source)
);
CREATE INDEX offers_by_source ON offers (source, line);

CREATE TABLE claims (token TEXT COLLATE "C" NOT NULL, child BIGINT NOT NULL, PRIMARY KEY (token, child));
CREATE INDEX claims_by_child ON claims (child);

CREATE TABLE identities (
    record BIGINT NOT NULL,
    session BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    PRIMARY KEY (record, session, kind, source)
);
CREATE INDEX identities_by_session ON identities (session);
CREATE INDEX identities_by_source ON identities (source);

CREATE TABLE launches (
    parent BIGINT NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    token TEXT COLLATE "C" NOT NULL,
    basis TEXT COLLATE "C" NOT NULL,
    call TEXT COLLATE "C" NOT NULL,
    at BIGINT,
    until BIGINT,
    room BIGINT,
    agent TEXT COLLATE "C",
    title TEXT COLLATE "C",
    outcome TEXT COLLATE "C",
    PRIMARY KEY (token, parent, call)
);
CREATE INDEX launches_by_source ON launches (source, line);

CREATE TABLE starts (child BIGINT NOT NULL, token TEXT COLLATE "C" NOT NULL, at BIGINT, PRIMARY KEY (child, token));
CREATE INDEX starts_by_token ON starts (token, at);

CREATE TABLE folder_names (
    owner TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    folder TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (owner, key)
);

CREATE TABLE messages (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key BIGINT NOT NULL,
    session BIGINT NOT NULL,
    first_source BIGINT NOT NULL,
    first_line BIGINT NOT NULL,
    source BIGINT NOT NULL,
    line BIGINT NOT NULL,
    start BIGINT NOT NULL,
    length BIGINT NOT NULL,
    record BIGINT NOT NULL,
    part BIGINT NOT NULL,
    role TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    at BIGINT,
    spill TEXT COLLATE "C",
    marked BIGINT NOT NULL,
    outranked BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX messages_by_key ON messages (key, session);
CREATE INDEX messages_by_session ON messages (session, id);
CREATE INDEX messages_by_spill ON messages (spill) WHERE spill IS NOT NULL;

CREATE TABLE responses (
    session BIGINT NOT NULL,
    key BIGINT NOT NULL,
    first_source BIGINT NOT NULL,
    first_line BIGINT NOT NULL,
    at BIGINT,
    model TEXT COLLATE "C",
    input BIGINT,
    cache_read BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    output BIGINT NOT NULL,
    marked BIGINT NOT NULL,
    outranked BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (session, key)
);
CREATE INDEX responses_by_key ON responses (key);

-- The words of a message, with a space on each side of each.
CREATE TABLE search (rowid BIGINT PRIMARY KEY, text TEXT COLLATE "C" NOT NULL);
CREATE INDEX search_by_word ON search USING gin (string_to_array(text, ' '));

CREATE TABLE destinations (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url TEXT COLLATE "C" NOT NULL,
    connected BIGINT NOT NULL,
    scope TEXT COLLATE "C" NOT NULL,
    visibility TEXT COLLATE "C" NOT NULL,
    paused BIGINT NOT NULL DEFAULT 0,
    connected_at BIGINT NOT NULL,
    error TEXT COLLATE "C",
    error_at BIGINT,
    vendors TEXT COLLATE "C" NOT NULL DEFAULT '[]'
);
CREATE UNIQUE INDEX destinations_by_url ON destinations (url);

CREATE TABLE deliveries (
    destination BIGINT NOT NULL,
    session BIGINT NOT NULL,
    root BIGINT NOT NULL,
    started BIGINT NOT NULL,
    visibility_set BIGINT NOT NULL,
    sent BIGINT NOT NULL,
    sent_hash TEXT COLLATE "C",
    shift BIGINT NOT NULL,
    closed BIGINT NOT NULL,
    title TEXT COLLATE "C",
    acknowledged_at BIGINT,
    PRIMARY KEY (destination, session)
);
CREATE INDEX deliveries_by_root ON deliveries (destination, root);

CREATE TABLE altered_lines (
    destination BIGINT NOT NULL,
    session BIGINT NOT NULL,
    number BIGINT NOT NULL,
    form TEXT COLLATE "C" NOT NULL,
    hash TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (destination, session, number)
);

-- A server's credentials. Only their hashes are stored.

CREATE TABLE tokens (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    hash TEXT COLLATE "C" NOT NULL UNIQUE,
    owner TEXT COLLATE "C" NOT NULL,
    write_only BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- What each user has uploaded. A row outlives its session, to answer that it was deleted.

CREATE TABLE uploads (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner TEXT COLLATE "C" NOT NULL,
    session_id TEXT COLLATE "C" NOT NULL,
    agent_id TEXT COLLATE "C" NOT NULL,
    visibility TEXT COLLATE "C",
    started BIGINT NOT NULL DEFAULT 0,
    stopped BIGINT NOT NULL DEFAULT 0,
    deleted BIGINT NOT NULL DEFAULT 0,
    mark BIGINT NOT NULL DEFAULT -1,
    mark_hash TEXT COLLATE "C",
    synthetic_mark BIGINT NOT NULL DEFAULT -1,
    machine TEXT COLLATE "C",
    session BIGINT,
    path TEXT COLLATE "C",
    cwd TEXT COLLATE "C",
    title TEXT COLLATE "C",
    born BIGINT
);
CREATE UNIQUE INDEX uploads_by_address ON uploads (owner, session_id, agent_id);
CREATE INDEX uploads_by_session ON uploads (session);

CREATE TABLE upload_sources (
    upload BIGINT NOT NULL,
    key BIGINT NOT NULL,
    source BIGINT NOT NULL,
    PRIMARY KEY (upload, key)
);
CREATE INDEX upload_sources_by_source ON upload_sources (source);

CREATE TABLE receipts (
    owner TEXT COLLATE "C" NOT NULL,
    client TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    nonce TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (owner, client, number)
);

ALTER TABLE sources ADD COLUMN given TEXT COLLATE "C";

-- A client's side of kintail's additions to the wire.

ALTER TABLE destinations ADD COLUMN receipts TEXT COLLATE "C";
ALTER TABLE destinations ADD COLUMN stated_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN facts TEXT COLLATE "C";
ALTER TABLE deliveries ADD COLUMN stays_private BIGINT NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN gone BIGINT NOT NULL DEFAULT 0;

-- The forgotten sessions whose deletion a server has acknowledged.
CREATE TABLE deletions (
    destination BIGINT NOT NULL,
    session BIGINT NOT NULL,
    PRIMARY KEY (destination, session)
);

-- Browsers that are signed in, and one-time links. Only the hashes of their secrets are stored.

CREATE TABLE signins (
    hash TEXT COLLATE "C" PRIMARY KEY,
    kind TEXT COLLATE "C" NOT NULL,
    token BIGINT,
    expires_at BIGINT NOT NULL
);

-- What the user has taken out of the archive, or keeps out of it. Nothing here holds a conversation's text.

CREATE TABLE tombstones (
    session BIGINT PRIMARY KEY,
    reason TEXT COLLATE "C" NOT NULL,
    family BIGINT NOT NULL,
    declared TEXT COLLATE "C",
    updated_at BIGINT
);
CREATE INDEX tombstones_by_family ON tombstones (family);

CREATE TABLE erased_sources (
    name TEXT COLLATE "C" NOT NULL,
    vendor TEXT COLLATE "C" NOT NULL,
    session BIGINT NOT NULL,
    PRIMARY KEY (name, vendor, session)
);

CREATE TABLE erased_keys (key BIGINT NOT NULL, session BIGINT NOT NULL, PRIMARY KEY (key, session));

CREATE TABLE skips (
    owner TEXT COLLATE "C" NOT NULL,
    path BYTEA NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    reason TEXT COLLATE "C" NOT NULL,
    session BIGINT,
    sighting TEXT COLLATE "C"
);
CREATE INDEX skips_by_path ON skips USING hash (path);
CREATE INDEX skips_by_reason ON skips (owner, reason);

CREATE TABLE screens (
    owner TEXT COLLATE "C" PRIMARY KEY,
    erasures BIGINT NOT NULL,
    scrubbed BIGINT NOT NULL,
    exclusions TEXT COLLATE "C" NOT NULL
);

CREATE TABLE unzeroed (present BIGINT NOT NULL);  -- Only SQLite uses it.
