-- The daemon merges the index in small steps. At 64 segments, SQLite merged them all within one live line's commit.
INSERT INTO search (search, rank) VALUES ('usermerge', 16), ('automerge', 64), ('crisismerge', 256);
