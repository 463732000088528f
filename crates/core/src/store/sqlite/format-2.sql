-- Format 2 is format 1 with these changes. In a git folder, paths are relative to the top of the
-- work tree.

-- The server that made the stamp, as in `changes.run`. A server may replace a file on a stamp of
-- its own that it has let go from memory, but not on another process's.
ALTER TABLE stamps ADD COLUMN run INTEGER NOT NULL DEFAULT 0;

-- The order of eviction: 0 for a text that was read, 1 for one that was kept for a change, and 2
-- for a deleted file.
ALTER TABLE texts ADD COLUMN rank INTEGER NOT NULL DEFAULT 0;
UPDATE texts SET rank = 1 WHERE hash IN (SELECT before FROM changes);
UPDATE texts SET rank = 2
    WHERE hash IN (SELECT before FROM changes WHERE after IS NULL AND NOT vacated);
DROP INDEX texts_by_time;
CREATE INDEX texts_by_rank ON texts (rank, time);

-- Read texts from before this time may have been evicted.
ALTER TABLE upkeep ADD COLUMN reads_since INTEGER NOT NULL DEFAULT 0;
-- Before this time the history has gaps, because only its deletions were spared.
ALTER TABLE upkeep ADD COLUMN whole_since INTEGER NOT NULL DEFAULT 0;
-- Tells this store from others, in `imports`.
ALTER TABLE upkeep ADD COLUMN name BLOB;
UPDATE upkeep SET name = randomblob(16);

-- The stores that were moved here from a root: the newest id copied, and what was added to each.
CREATE TABLE imports (
    root BLOB NOT NULL,
    store BLOB NOT NULL,
    newest INTEGER NOT NULL,
    shift INTEGER NOT NULL,
    PRIMARY KEY (root, store)
) WITHOUT ROWID;
