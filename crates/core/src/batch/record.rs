//! What a batch writes to the store, before its commit and after it.

use std::sync::Arc;

use crate::api::{Detail, Error, Result};
use crate::caller::{Caller, NamedSessions};
use crate::commit::Unrecorded;
use crate::engine::Engine;
use crate::ops::Work;
use crate::store::{Entries, Filter, StampRecord, Text};

/// Saves the bytes of the files that are about to be removed, durably and before the removal.
pub(super) fn keep_removed(engine: &Engine, work: &mut Work) -> Result<()> {
    let Some(store) = engine.history().filter(|_| !work.removed.is_empty()) else { return Ok(()) };
    let entries = Entries {
        texts: work.removed.drain(..).map(Text::Removed).collect(),
        ..Entries::default()
    };
    store.save(&Arc::new(entries), engine.disk.io.sync).map(drop).map_err(|fault| {
        let names: Vec<_> = work.files.0.iter().filter(|it| it.loaded.is_some()).map(|it| &*it.shown).collect();
        Error::Io(Detail::new(format!(
            "Cannot change {}: what would be deleted could not be kept. Nothing was changed. {fault}",
            names.join(", ")
        )))
    })
}

/// Before the commit, leaves a note for each author whose change the history will or may lack.
///
/// A command-line process always needs one, because if it is killed before its change is recorded,
/// nothing else would tell the session's next process. A killed server leaves its claim behind,
/// which serves the same purpose.
pub(super) fn announce(engine: &Engine, work: &Work, authors: &[&Arc<Caller>]) -> Vec<Unrecorded> {
    work.unrecorded.iter().for_each(|caller| caller.note_unrecorded(engine));
    if let (None, Some(store)) = (engine.history(), &engine.store) {
        // A note matters only if the session has a recorded change that could pass for its newest.
        let has_changes = |name| {
            store
                .changes(&Filter { by: Some(name), limit: 1, ..Filter::default() })
                .is_ok_and(|it| !it.is_empty())
        };
        authors
            .iter()
            .filter(|it| it.lasting_name().is_some_and(has_changes))
            .for_each(|it| it.note_unrecorded(engine));
    }
    let commands = authors
        .iter()
        .filter(|it| it.storage == NamedSessions::Shared && engine.history().is_some());
    commands.filter_map(|it| it.name()).map(|name| Unrecorded::note(&engine.disk, name)).collect()
}

/// Stores the changes of `authors` and the lasting stamps, and gives the ids of the changes,
/// unless there was nothing to store. `time` is when the files were as the stamps say.
pub(super) fn save(
    engine: &Engine,
    work: &mut Work,
    authors: &[&Arc<Caller>],
    time: u64,
) -> Result<Option<Vec<u64>>> {
    let mut entries = std::mem::take(&mut work.entries);
    if engine.history().is_none() {
        engine.feed.publish(&entries.changes, false);
        entries = Entries::default();
    }
    entries.stamps.extend(work.stamps.iter().filter_map(|((_, file), (caller, stamp))| {
        let (session, path) = (caller.lasting_name()?.into(), work.files[*file].path.clone());
        Some(StampRecord { session, run: caller.run.id, path, stamp: stamp.clone(), time })
    }));
    let is_empty =
        entries.changes.is_empty() && entries.texts.is_empty() && entries.stamps.is_empty();
    let Some(store) = engine.store.as_ref().filter(|_| !is_empty) else { return Ok(None) };
    let entries = Arc::new(entries);
    let saved = store.save(&entries, false);
    engine.feed.publish(&entries.changes, saved.is_ok());
    saved.map(Some).inspect_err(|_| {
        authors
            .iter()
            .filter(|_| !entries.changes.is_empty())
            .for_each(|it| it.note_unrecorded(engine));
        // The store lacks the texts that were read, so keep them in memory.
        for text in &entries.texts {
            if let Text::Read(_, content) = text {
                engine.texts.put(content, true);
            }
        }
    })
}
