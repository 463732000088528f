//! One call, in the form that each of fileward's three interfaces takes.

use std::path::PathBuf;

use fileward::{
    EditRequest, Fileward, HistoryRequest, PatchRequest, ReadRequest, UndoRequest, WriteRequest,
};
use serde_json::{Value, json};

use crate::work::Lane;

/// An operation and its arguments.
#[derive(Clone, Debug)]
pub(crate) enum Call {
    Read(PathBuf),
    Page {
        path: PathBuf,
        offset: u64,
        limit: u64,
    },
    Edit {
        path: PathBuf,
        old: String,
        new: String,
    },
    /// An edit with several replacements, or with options.
    Edits(EditRequest),
    Write {
        path: PathBuf,
        content: String,
    },
    Patch(String),
    Undo,
    /// Takes back all changes that have this note.
    UndoTask(String),
    Status,
    History {
        path: Option<PathBuf>,
        by: Option<String>,
    },
    /// Takes a lock and releases it at once. MCP has no such tool.
    Lock(Vec<PathBuf>),
}

impl Call {
    pub fn next_edit(lane: &Lane) -> Self {
        let (old, new) = lane.next_edit();
        Self::Edit { path: lane.path.clone(), old, new }
    }

    /// Makes the call through the library, and returns the result's notices.
    pub async fn on_library(self, ward: &Fileward) -> fileward::Result<Vec<String>> {
        Ok(match self {
            Self::Read(path) => ward.read(path).await?.notices,
            Self::Page { path, offset, limit } => {
                ward.read(ReadRequest::new(path).offset(offset).limit(limit)).await?.notices
            }
            Self::Edit { path, old, new } => {
                ward.edit(EditRequest::new(path).replace(old, new)).await?.notices
            }
            Self::Edits(request) => ward.edit(request).await?.notices,
            Self::Write { path, content } => {
                ward.write(WriteRequest::new(path, content)).await?.notices
            }
            Self::Patch(patch) => ward.apply_patch(PatchRequest::new(patch)).await?.notices,
            Self::Undo => ward.undo(UndoRequest::new()).await?.notices,
            Self::UndoTask(note) => ward.undo(UndoRequest::new().note(note)).await?.notices,
            Self::Status => ward.status().await.map(|_| Vec::new())?,
            Self::History { path, by } => {
                let mut request = HistoryRequest::new().limit(50);
                (request.path, request.by) = (path, by);
                ward.history(request).await.map(|_| Vec::new())?
            }
            Self::Lock(paths) => ward.with_lock(paths, async |_| Ok(Vec::new())).await?,
        })
    }

    /// The name of the tool, and its arguments.
    pub fn into_tool(self) -> (&'static str, Value) {
        match self {
            Self::Read(path) => ("read", json!({"path": path})),
            Self::Page { path, offset, limit } => {
                ("read", json!({"path": path, "offset": offset, "limit": limit}))
            }
            Self::Edit { path, old, new } => {
                ("edit", json!({"path": path, "edits": [{"old_string": old, "new_string": new}]}))
            }
            Self::Edits(request) => ("edit", json!(request)),
            Self::Write { path, content } => ("write", json!({"path": path, "content": content})),
            Self::Patch(patch) => ("apply_patch", json!({"patch": patch})),
            Self::Undo => ("undo", json!({})),
            Self::UndoTask(note) => ("undo", json!({"note": note})),
            Self::Status => ("status", json!({})),
            Self::History { path, by } => ("history", json!({"path": path, "by": by, "limit": 50})),
            Self::Lock(paths) => ("lock", json!({"paths": paths})),
        }
    }

    /// The words of the command line, and the text for standard input.
    pub fn into_command(self) -> (Vec<String>, Option<String>) {
        let word = |path: PathBuf| path.display().to_string();
        match self {
            Self::Read(path) => (vec!["read".into(), word(path)], None),
            Self::Page { path, offset, limit } => {
                let (offset, limit) = (format!("--offset={offset}"), format!("--limit={limit}"));
                (vec!["read".into(), word(path), offset, limit], None)
            }
            Self::Edit { path, old, new } => {
                let (old, new) = (format!("--old={old}"), format!("--new={new}"));
                (vec!["edit".into(), word(path), old, new], None)
            }
            Self::Edits(request) => {
                (vec!["edit".into(), "--request=-".into()], Some(json!(request).to_string()))
            }
            Self::Write { path, content } => (vec!["write".into(), word(path)], Some(content)),
            Self::Patch(patch) => (vec!["patch".into()], Some(patch)),
            Self::Undo => (vec!["undo".into()], None),
            Self::UndoTask(note) => (vec!["undo".into(), format!("--note={note}")], None),
            Self::Status => (vec!["status".into()], None),
            Self::History { path, by } => {
                let words = [
                    Some("history".into()),
                    Some("--limit=50".into()),
                    path.map(word),
                    by.map(|by| format!("--by={by}")),
                ];
                (words.into_iter().flatten().collect(), None)
            }
            Self::Lock(paths) => {
                let words = ["lock".into()].into_iter().chain(paths.into_iter().map(word));
                (words.chain(["--".into(), "true".into()]).collect(), None)
            }
        }
    }
}
