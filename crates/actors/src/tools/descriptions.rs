//! What a model is told about each tool.

pub(super) const READ: &str = "Read a text file. Read a file before you change it. Returns at most 2000 lines \
    or 50 KB, without line numbers; continue with `offset`. Also returns the file's `version`.";

pub(super) const EDIT: &str = "Replace text in a file that you have read. All edits land, or none. Each \
    `old_string` must occur exactly once unless `replace_all` is set, so include enough \
    surrounding lines, or its `line`. `new_string` is literal. An empty `old_string` creates a missing file. \
    Parallel calls are safe and apply in order; leave `version` out of them. If someone else \
    changed the file, the error shows the diff and a `version` to retry with.";

pub(super) const WRITE: &str = "Create a file, or replace all of its text. To change a part, use `edit`. To \
    replace a file, first read all of it, then give that read's `version`. The \
    file's encoding and line endings are kept.";

pub(super) const APPLY_PATCH: &str = "Add, update, move and delete files in one step: all changes land, or \
    none. Read the files that you update or delete first. Give a unified diff, or this format:\n\
    *** Begin Patch\n\
    *** Add File: new.txt\n\
    +every line starts with a plus\n\
    *** Update File: app.py\n\
    *** Move to: main.py (optional)\n\
    @@ an earlier line that locates the hunk (optional)\n \
    unchanged line\n\
    -removed line\n\
    +added line\n\
    *** Delete File: old.txt\n\
    *** End Patch";

pub(super) const STATUS: &str = "List the files that you have read and that have changed since, and who \
    changed them.";

pub(super) const HISTORY: &str =
    "List recent changes, newest first, with the ids that `undo` takes.";

pub(super) const UNDO: &str = "Take back one change, keeping later changes to other lines. Give its id as \
    `change`, or leave that out to take back your newest change.";
