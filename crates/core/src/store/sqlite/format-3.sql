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
