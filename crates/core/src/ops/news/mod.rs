//! What a session is told with a reply: others' changes to the files that it has read, each once.
//!
//! While a call runs, `merged` and `names` note their [`Findings`] on its own files. After the
//! commit, [`tell`] goes through the changes since the session's last reply, which `list` words.
//! `page` words what a read of some lines would otherwise hide.

mod list;
mod merged;
mod names;
mod page;

use std::sync::Arc;

use self::list::List;
pub(super) use self::merged::{Merge, all_changes};
pub(super) use self::names::{ChangedText, removed_names};
pub(super) use self::page::changes_outside;
use super::visible::Visible;
use crate::caller::{Caller, NamedSessions};
use crate::engine::Engine;
use crate::store::{ChangeRecord, Entries, Recent};
use crate::terms::Terms;
use crate::told::Told;

/// A lasting session stores its place in the history after passing this many changes in silence.
const MAX_PASSED: usize = 32;

/// What a call has found that its session may have to be told.
#[derive(Default)]
pub(crate) struct Findings {
    pub(super) merges: Vec<Merge>,
    pub(super) texts: Vec<ChangedText>,
    /// The files whose changes its refusal shows anyway.
    pub(super) explained: Vec<Vec<u8>>,
}

/// One reply to one session.
pub(crate) struct Telling<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    pub terms: &'a Terms,
    /// When the call's files were loaded.
    pub started: u64,
    /// The batch has just written to the store, and so has learned of its newest change.
    pub has_saved: bool,
}

/// The notices for a reply. What they say counts as told.
pub(crate) fn tell(reply: &Telling, findings: Findings) -> Vec<String> {
    let Telling { engine, caller, .. } = *reply;
    if caller.name().is_none() && findings.merges.is_empty() {
        return Vec::new();
    }
    // Callers with no session are many agents, so nothing counts as told to them.
    let (mut own, mut nobodys) = (caller.name().map(|_| caller.told(engine)), Told::default());
    let told = own.as_deref_mut().unwrap_or(&mut nobodys);
    let mut list = List::default();
    let mut notices = Vec::from_iter(reply.catch_up(told, &findings, &mut list));
    let nearby: Vec<_> = findings.merges.iter().filter_map(|it| it.tell(told, &mut list)).collect();
    notices.extend(list.words());
    notices.extend(nearby);
    notices.extend(names::notices(reply, told, &findings.texts));
    told.is_unsaved |= !notices.is_empty();
    notices
}

/// Stores what the lasting sessions among `callers` have been told.
pub(crate) fn remember<'a>(engine: &Engine, callers: impl Iterator<Item = &'a Arc<Caller>>) {
    let told: Vec<_> = callers.filter_map(|caller| caller.unsaved_told()).collect();
    if let Some(store) = engine.store.as_ref().filter(|_| !told.is_empty()) {
        // At worst, something is told twice.
        let _ = store.save(&Arc::new(Entries { told, ..Entries::default() }), false);
    }
}

impl Telling<'_> {
    /// Lists the changes since the session's last reply. Gives a notice if they are too many.
    fn catch_up(&self, told: &mut Told, findings: &Findings, list: &mut List) -> Option<String> {
        let (store, name) = (self.engine.history()?, self.caller.name()?);
        let after = told.newest.unwrap_or(self.started);
        let Recent { changes, newest, are_all } =
            store.changes_after(after, self.has_saved).ok()?;
        told.passed += changes.len();
        told.is_unsaved |= told.newest.replace(newest).is_none() || told.passed > MAX_PASSED;

        let mut visible = Visible::new(self.engine, self.terms);
        for change in &changes {
            let is_own = change.by.as_deref() == Some(name);
            for file in &change.files {
                let path = file.source.as_ref().unwrap_or(&file.path);
                list.shift(path, &file.summary.lines);
                if is_own || !self.has_read_before(told, path, change) || !visible.shows(path) {
                    continue;
                }
                told.note_removed(change, file);
                if !findings.explained.contains(path) {
                    let moved_to = file
                        .source
                        .as_ref()
                        .map(|_| visible.shows(&file.path).then_some(&file.path[..]));
                    list.add(path, change, file, moved_to);
                }
            }
        }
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

    fn has_read_before(&self, told: &Told, path: &[u8], change: &ChangeRecord) -> bool {
        let stored = || {
            let name = self.caller.lasting_name().filter(|_| self.asks_store(told))?;
            Some(self.engine.store.as_ref()?.stamp(name, path).ok()??.stamp.at)
        };
        let own = told.read_at(path).filter(|_| self.caller.storage != NamedSessions::Shared);
        own.or_else(stored).is_some_and(|read| read < change.time)
    }
}
