//! What a model is told about each tool.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::arguments::StatusRequest;
use super::schema;
use crate::{
    EditRequest, FilesResult, HistoryRequest, HistoryResult, PatchRequest, ReadRequest, ReadResult,
    StatusResult, UndoRequest, WriteRequest, WriteResult,
};

/// The names of the tools, in the order of [`definitions`].
pub const NAMES: [&str; 7] = ["read", "edit", "write", "apply_patch", "status", "history", "undo"];

const READ: &str = "Read a text file. Read a file before you change it. Returns at most 2000 lines \
    or 50 KB, without line numbers; continue with `offset`. Also returns the file's `version`.";

const EDIT: &str = "Replace text in a file that you have read. All edits land, or none. Each \
    `old_string` must occur exactly once unless `replace_all` is set, so include enough \
    surrounding lines, or its `line`. `new_string` is literal. An empty `old_string` creates a missing file. \
    Parallel calls are safe and apply in order; leave `version` out of them. If someone else \
    changed the file, the error shows the diff and a `version` to retry with. On a stateless \
    connection, give `session` (as in your read) or `version`.";

const WRITE: &str = "Create a file, or replace all of its text. To change a part, use `edit`. To \
    replace a file, first read all of it, then give that read's `version` or `session`. The \
    file's encoding and line endings are kept.";

const APPLY_PATCH: &str = "Add, update, move and delete files in one step: all changes land, or \
    none. Read the files that you update or delete first. On a stateless connection, give \
    `session` (as in your reads) or `versions`. Give a unified diff, or this format:\n\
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

const STATUS: &str = "List the files that you have read and that have changed since, and who \
    changed them. On a stateless connection, give `session`.";

const HISTORY: &str = "List recent changes, newest first, with the ids that `undo` takes.";

const UNDO: &str = "Take back one change, keeping later changes to other lines. Give its id as \
    `change`, or give `session` to take back that session's newest change.";

/// A tool, as a model's API wants it described.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Definition {
    /// The name that [`call`](super::call) takes.
    pub name: &'static str,
    /// What the tool does and how to use it, written for a model.
    pub description: &'static str,
    /// The JSON Schema of its arguments, with no unions, references or formats.
    pub input_schema: Map<String, Value>,
    /// The JSON Schema of [`Reply::json`](super::Reply::json), for results and errors alike.
    pub output_schema: Map<String, Value>,
    /// Whether it never changes a file.
    pub read_only: bool,
    /// Whether it may replace or remove what a file holds.
    pub destructive: bool,
}

/// All tools. Their schemas are built on the first call.
pub fn definitions() -> &'static [Definition] {
    static ALL: LazyLock<[Definition; NAMES.len()]> = LazyLock::new(|| {
        let [read, edit, write, apply_patch, status, history, undo] = NAMES;
        [
            reading::<ReadRequest, ReadResult>(read, READ),
            changing::<EditRequest, WriteResult>(edit, EDIT),
            changing::<WriteRequest, WriteResult>(write, WRITE),
            changing::<PatchRequest, FilesResult>(apply_patch, APPLY_PATCH),
            reading::<StatusRequest, StatusResult>(status, STATUS),
            reading::<HistoryRequest, HistoryResult>(history, HISTORY),
            changing::<UndoRequest, FilesResult>(undo, UNDO),
        ]
    });
    &*ALL
}

fn reading<R: JsonSchema, T: JsonSchema>(name: &'static str, text: &'static str) -> Definition {
    Definition {
        name,
        description: text,
        input_schema: schema::input::<R>(),
        output_schema: schema::output::<T>(),
        read_only: true,
        destructive: false,
    }
}

fn changing<R: JsonSchema, T: JsonSchema>(name: &'static str, text: &'static str) -> Definition {
    Definition { read_only: false, destructive: true, ..reading::<R, T>(name, text) }
}
