-- Format 3 is format 2 with these changes.

-- A few words on a change's purpose, in its first row.
ALTER TABLE changes ADD COLUMN note TEXT;
-- What a change did to this file, for the sessions that have read it. It is JSON: `lines` has each
-- changed run as [[first old line, line after], [first new line, line after]], and `removed` the
-- names that the file no longer defines.
ALTER TABLE changes ADD COLUMN summary TEXT;

-- What a lasting session has been told of others' changes, as the JSON of `told.rs`. A server's
-- model does not see what commands under its name print, so each of the two has a row.
CREATE TABLE told (
    session TEXT NOT NULL,
    is_server INTEGER NOT NULL,
    time INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (session, is_server)
) WITHOUT ROWID;

-- Whose work the row is. 0: its session's. 1: a command of that session ran while the file changed,
-- but nothing else ties the two. 2: git brought it in or wiped it out, so it is nobody's.
ALTER TABLE changes ADD COLUMN credit INTEGER NOT NULL DEFAULT 0;
CREATE INDEX changes_by_source ON changes (source) WHERE source IS NOT NULL;

-- The paths that each session has changed. An index of `changes` would cost every commit a page.
CREATE TABLE touched (
    session TEXT NOT NULL,
    path BLOB NOT NULL,
    -- The session has committed its changes there up to this id.
    committed INTEGER NOT NULL DEFAULT 0,
    -- The id of its newest change there that has been pruned.
    lost INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;
INSERT INTO touched (session, path) SELECT DISTINCT session, path FROM changes WHERE session IS NOT NULL;

-- The texts from before shell commands that git has. `id` and `mode` are those of git's entry, and
-- `name` is the path from the top of the work tree. A store outside git has none.
CREATE TABLE blobs (
    hash BLOB NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    id TEXT NOT NULL,
    mode INTEGER NOT NULL,
    name BLOB NOT NULL,
    size INTEGER NOT NULL
);

-- In the first row of an undo, all that it took back, unless `undoes` says it all. It is the JSON of
-- `store/targets.rs`, in which each change is given by how far its id is below the undo's.
ALTER TABLE changes ADD COLUMN targets TEXT;

-- The notes of pruned changes, each with the newest id, so that an undo by note can tell a gap.
CREATE TABLE lost_notes (
    session TEXT NOT NULL,
    note TEXT NOT NULL,
    lost INTEGER NOT NULL,
    PRIMARY KEY (session, note)
) WITHOUT ROWID;
