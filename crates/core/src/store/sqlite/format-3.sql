-- Format 3 is format 2 with these changes.

-- A few words on a change's purpose, in its first row.
ALTER TABLE changes ADD COLUMN note TEXT;
