//! What a model is told about each tool. It pays for these words in every turn, so they are few.

/// The arguments that neither their name nor their tool's description explains.
pub(super) const ARGUMENTS: [(&str, &str); 12] = [
    ("session", "Your own name, the same in every call."),
    ("offset", "First line, from 1."),
    ("column", "Where to resume a long line."),
    ("encoding", "If not UTF-8, e.g. windows-1252."),
    ("line", "Picks one of several matches."),
    ("against", "Match each edit after the previous one (default), or all in the original."),
    ("version", "From the last reply on this file, if it gave one."),
    ("versions", "By path, from the last reply, if it gave any."),
    ("verbatim", "Store the text exactly as given."),
    ("note", "Why, in a few words, for other agents."),
    ("since", "A change id, a duration (30m) or a time."),
    ("dry_run", "Only show the diff."),
];

pub(super) const READ: &str = "Read a text file. Read a file once before you change it. A long \
    file comes in pages, and the reply says how to go on. Replies of all tools tell you what \
    others have changed in files that you read.";

pub(super) const EDIT: &str = "Replace text in a file that you have read. All edits land, or none. \
    Each `old_string` is copied from the file, without line numbers, and must occur once unless \
    you give `line` or `replace_all`. An empty one creates a missing file. A reply with no diff \
    means that it landed as asked. Do not read again between edits: others' changes are never \
    overwritten, and if one is in the way, the error shows it and how to retry. Parallel calls \
    apply in order; leave `version` out of them.";

pub(super) const WRITE: &str = "Create a file, or replace one that you have read in full. To change \
    a part, use `edit`. The file's encoding and line endings are kept.";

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

pub(super) const UNDO: &str = "Take back changes, all or none, keeping later changes to other lines: \
    by id, or yours after `since` or with that `note`. The default is your newest.";
