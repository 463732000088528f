-- Format 1. Times are microseconds since 1970, paths are relative to the root, and hashes are
-- the first 16 bytes of BLAKE3.

-- A row for each file of a change. One table, because every further one costs each commit a page.
--
-- An id is the time of the change, or the next free number: so none is used twice, even after a
-- crash or when the store is made anew. A change has the `row_count` ids from `change` upwards. A
-- move has a second row for the path that it left, with `vacated` set.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    change INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    time INTEGER NOT NULL,
    session TEXT,
    run INTEGER NOT NULL,
    undoes INTEGER,
    undone INTEGER NOT NULL,
    path BLOB NOT NULL,
    source BLOB,
    vacated INTEGER NOT NULL,
    before BLOB,
    before_mode INTEGER,
    after BLOB,
    after_mode INTEGER,
    -- If a chain of deltas leads here from a kept text: its length, and when that text was kept.
    chain INTEGER,
    chain_time INTEGER,
    delta BLOB
);
CREATE INDEX changes_by_path ON changes (path);

-- `bytes` is the text, or a delta from the text named by `base`.
CREATE TABLE texts (
    hash BLOB NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    base BLOB,
    bytes BLOB NOT NULL
);
CREATE INDEX texts_by_time ON texts (time);

-- `pages` is a JSON list of [first line, line after the last].
CREATE TABLE stamps (
    session TEXT NOT NULL,
    path BLOB NOT NULL,
    time INTEGER NOT NULL,
    hash BLOB NOT NULL,
    whole INTEGER NOT NULL,
    pages TEXT NOT NULL,
    origin BLOB NOT NULL,
    fresh_time INTEGER NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

CREATE TABLE upkeep (pruned INTEGER NOT NULL);
INSERT INTO upkeep VALUES (0);
