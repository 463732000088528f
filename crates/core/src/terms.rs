//! What a handle adds to each of its calls, besides its session.

use std::sync::Arc;

use crate::api::{Error, Policy, Result};
use crate::engine::Engine;
use crate::fs::Permissions;

/// Notes are kept short, because every session that has read a changed file is shown the note.
const MAX_NOTE_BYTES: usize = 500;

/// The policy, note and hooks that apply to a call.
#[derive(Clone, Default)]
pub struct Terms {
    /// The note of each change that has none of its own.
    pub note: Option<String>,
    /// Whether hooks look at each change before it is committed.
    pub has_hooks: bool,
    /// Whether the result becomes a tool's reply, which shows only the start of a very long diff.
    pub cuts_diffs: bool,
    pub(crate) permissions: Permissions,
}

impl Terms {
    /// These terms, with the rules of `policy` too.
    pub fn with_policy(&self, engine: &Engine, policy: &Policy) -> Result<Arc<Self>> {
        let permissions = self.permissions.and(&engine.disk.roots, policy)?;
        Ok(Arc::new(Self { permissions, ..self.clone() }))
    }
}

/// A note as it is stored: one line, or nothing.
pub fn checked_note(note: Option<&str>) -> Result<Option<String>> {
    let note = note.unwrap_or_default();
    if note.len() > MAX_NOTE_BYTES {
        return Err(Error::invalid(format!(
            "The argument `note` has {} bytes, and the limit is {MAX_NOTE_BYTES}. Give a few words.",
            note.len()
        )));
    }
    let line = note.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Some(line).filter(|line| !line.is_empty()))
}
