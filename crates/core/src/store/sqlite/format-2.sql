-- Format 2 is format 1 with this change.

-- The server that made the stamp, as in `changes.run`. A server may replace a file on a stamp of
-- its own that it has let go from memory, but not on another process's.
ALTER TABLE stamps ADD COLUMN run INTEGER NOT NULL DEFAULT 0;
