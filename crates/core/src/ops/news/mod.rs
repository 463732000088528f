//! The news that comes with a reply: what others have changed in files that the session has read.
//! Each change is told once.
//!
//! - `merged` and `names` collect [`Findings`] on a call's own files while it runs.
//! - `telling` goes through the changes since the session's last reply, after the commit.
//! - `list` puts those changes into words, and `undos` finds the ones that cancel out.
//! - `page` reports changes outside the lines that a read returns.

mod list;
mod merged;
mod names;
mod page;
mod telling;
mod undos;

use std::sync::Arc;

use self::list::List;
pub(super) use self::merged::all_changes;
pub(super) use self::names::{is_code, removed_names};
pub(super) use self::page::changes_outside;
pub(crate) use self::telling::Telling;
use super::findings::Findings;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::stamp::now;
use crate::store::Entries;
use crate::terms::Terms;
use crate::told::Told;

/// Returns the news for a session whose agent is about to get a reply from another tool.
pub fn catch_up(engine: &Engine, caller: &Arc<Caller>, terms: &Terms) -> Vec<String> {
    let reply = Telling { engine, caller, terms, started: now(), has_saved: false };
    let notices = tell(&reply, Findings::default());
    remember(engine, std::iter::once(caller));
    notices
}

/// Returns the notices for a reply. They count as told from then on, except in a dry run.
pub(crate) fn tell(reply: &Telling, findings: Findings) -> Vec<String> {
    let Telling { engine, caller, .. } = *reply;
    if caller.name().is_none() && findings.merges.is_empty() {
        return Vec::new();
    }
    // Callers with no session may be many different agents, so nothing is remembered as told to
    // them.
    let (mut own, mut nobodys) = (caller.name().map(|_| caller.told(engine)), Told::default());
    let told = own.as_deref_mut().unwrap_or(&mut nobodys);
    match findings.is_dry_run {
        true => told.rehearse(|told| notices(reply, told, &findings)),
        false => notices(reply, told, &findings),
    }
}

fn notices(reply: &Telling, told: &mut Told, findings: &Findings) -> Vec<String> {
    let mut list = List::new(&reply.engine.disk.roots);
    let mut removals = Vec::new();
    let mut notices = Vec::from_iter(reply.catch_up(told, findings, &mut list, &mut removals));
    let nearby: Vec<_> = findings.merges.iter().filter_map(|it| it.tell(told, &mut list)).collect();
    notices.extend(list.words());
    notices.extend(nearby);
    notices.extend(names::notices(reply, told, findings, &removals));
    told.is_unsaved |= !notices.is_empty();
    notices
}

/// Saves what `callers` have been told, for those whose sessions outlive the process.
pub(crate) fn remember<'a>(engine: &Engine, callers: impl Iterator<Item = &'a Arc<Caller>>) {
    let told: Vec<_> = callers.filter_map(|caller| caller.unsaved_told()).collect();
    if let Some(store) = engine.store.as_ref().filter(|_| !told.is_empty()) {
        // A failure is ignored: at worst, something is told twice.
        let _ = store.save(&Arc::new(Entries { told, ..Entries::default() }), false);
    }
}
