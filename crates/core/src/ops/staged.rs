//! An outcome that waits, with no lock held, for hooks or for a person.

use super::call_path::Access;
use super::context::Context;
use super::explain::Explain;
use super::outcome::Outcome;
use crate::api::{Detail, Error, ProposedFile, Result};
use crate::fs::Key;
use crate::hash::Content;
use crate::mode;
use crate::rules::authors::Authors;
use crate::rules::working_set::{File, FileId, PerFile, WorkingSet};
use crate::stamp::now;

/// What a call would do, with the state of the files that this was worked out from.
#[derive(Clone)]
pub struct Staged {
    outcome: Outcome,
    keys: Vec<Key>,
    found: PerFile<Option<File>>,
    time: u64,
    /// The files that change. Hooks may give them other text.
    pub files: Vec<ProposedFile>,
}

impl Staged {
    pub(super) fn new(outcome: Outcome, context: &Context) -> Self {
        let (keys, found) = (context.keys.into(), context.work.files.map(|_, it| it.now.clone()));
        Self { files: outcome.proposed(context), outcome, keys, found, time: now() }
    }

    pub(super) fn access(&self) -> Access {
        self.outcome.access()
    }

    /// Whether the files are still as they were.
    pub(crate) fn is_current(&self, keys: &[Key], files: &WorkingSet) -> bool {
        self.keys == keys && self.changed(files).next().is_none()
    }

    fn changed(&self, files: &WorkingSet) -> impl Iterator<Item = (FileId, Option<&Content>)> {
        // Compare modes as git does, because a file that was created in the same batch did not have
        // its final mode yet.
        let state =
            |file: &Option<File>| file.as_ref().map(|it| (it.content.hash, mode::for_git(it.mode)));
        let changed =
            self.found.iter().filter(move |(id, file)| state(file) != state(&files[*id].now));
        changed.map(|(id, file)| (id, file.as_ref().map(|file| &file.content)))
    }

    /// Returns the outcome with the hooks' rewrites, or `stale` if the files have changed since.
    pub(super) fn outcome(&self, context: &Context) -> Result<Outcome> {
        if self.keys != context.keys {
            return Err(Error::Stale(Detail::new(format!(
                "A path in this change now leads to a different file than when it was proposed. \
                 {AGAIN}"
            ))));
        }
        let changed = self.changed(&context.work.files);
        match changed
            .map(|(file, earlier)| self.overtaken(context, file, earlier))
            .reduce(Error::and)
        {
            Some(stale) => Err(stale),
            None => self.outcome.again(context, &self.files),
        }
    }

    fn overtaken(&self, context: &Context, file: FileId, earlier: Option<&Content>) -> Error {
        let (explain, shown) =
            (Explain { context, file, encoding: None }, &context.work.files[file].shown);
        let authors = explain.authors((earlier.map(|it| it.hash), self.time));
        let by = authors.phrase(", by ");
        let mut detail = Detail::about(
            shown,
            format!("File {shown} has been modified since this change was proposed{by}."),
        );
        detail.advise(AGAIN);
        (detail.by, detail.diff) =
            (Authors::sessions(&[authors]), earlier.and_then(|it| explain.diff_since(it)));
        Error::Stale(detail)
    }
}

const AGAIN: &str = "Nothing was changed. Read the file, then make the change again.";
