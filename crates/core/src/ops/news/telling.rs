//! Goes through the changes since a session's last reply.

use std::cell::LazyCell;

use super::list::List;
use super::names::MAX_NAMES;
use super::undos;
use crate::caller::{Caller, NamedSessions};
use crate::engine::Engine;
use crate::ops::findings::Findings;
use crate::ops::visible::Visible;
use crate::rules::authors::NO_SESSION;
use crate::store::Recent;
use crate::terms::Terms;
use crate::told::{Removal, Told};

/// A stored session saves its place in the history after this many changes, even if none of them
/// was news.
const MAX_PASSED: usize = 32;

/// What is needed to collect the news for one reply to one session.
pub(crate) struct Telling<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    pub terms: &'a Terms,
    /// When the call's files were loaded.
    pub started: u64,
    /// Whether the batch has just written to the store, and so already knows the newest change.
    pub has_saved: bool,
}

impl Telling<'_> {
    /// Adds the changes since the session's last reply to `list`, and the names that they removed
    /// to `removals`. Returns a notice if there were too many changes to go through.
    pub(super) fn catch_up(
        &self,
        told: &mut Told,
        findings: &Findings,
        list: &mut List,
        removals: &mut Vec<Removal>,
    ) -> Option<String> {
        let (store, name) = (self.engine.history()?, self.caller.name()?);
        let after = told.newest.unwrap_or(self.started);
        let Recent { changes, newest, are_all } =
            store.changes_after(after, self.has_saved).ok()?;
        told.passed += changes.len();
        told.is_unsaved |= told.newest.replace(newest).is_none() || told.passed > MAX_PASSED;

        let mut visible = Visible::new(self.engine, self.terms);
        let cancelled = undos::cancelled(&changes, name);
        for change in &changes {
            let purpose = LazyCell::new(|| undos::purpose(self.engine, change));
            let is_own = change.by.as_deref() == Some(name);
            for file in &change.files {
                let path = file.source.as_ref().unwrap_or(&file.path);
                list.shift(path, &file.summary.lines);
                if is_own {
                    continue;
                }
                let read = self.read_at(told, path);
                // Skip changes that cancel out, unless the session read the file in between and so
                // saw what was taken back.
                if cancelled.get(&change.id).is_some_and(|start| read.is_none_or(|it| it < *start))
                {
                    continue;
                }
                let has_read = read.is_some_and(|read| read < change.time);
                // The session may use a name from a file that it has never read.
                for name in file.summary.removed.iter().filter(|it| has_read || !it.is_local) {
                    if !visible.shows(path) || !visible.shows(&file.path) {
                        break;
                    }
                    let by = change.by.as_deref().unwrap_or(NO_SESSION).into();
                    let removal = Removal { name: name.clone(), path: file.path.clone(), by };
                    if has_read {
                        told.note_removed(removal.clone());
                    }
                    removals.push(removal);
                }
                if has_read && visible.shows(path) && !findings.explained.contains(path) {
                    let moved_to = file
                        .source
                        .as_ref()
                        .map(|_| visible.shows(&file.path).then_some(&file.path[..]));
                    list.add(path, (change, purpose.as_deref()), file, moved_to);
                }
            }
        }
        removals.drain(..removals.len().saturating_sub(MAX_NAMES));
        (!are_all && (told.has_reads() || self.asks_store(told))).then(|| {
            "Too many changes were made since your last call to go through them all. `status` lists \
             the files that differ from what you read."
                .into()
        })
    }

    /// Whether the session may have stamps that only the store knows.
    fn asks_store(&self, told: &Told) -> bool {
        self.caller.storage == NamedSessions::Shared || told.was_stored
    }

    /// When the session's stamp of the file was last set.
    fn read_at(&self, told: &Told, path: &[u8]) -> Option<u64> {
        let stored = || {
            let name = self.caller.lasting_name().filter(|_| self.asks_store(told))?;
            Some(self.engine.store.as_ref()?.stamp(name, path).ok()??.stamp.at)
        };
        let own = told.read_at(path).filter(|_| self.caller.storage != NamedSessions::Shared);
        own.or_else(stored)
    }
}
