//! What an operation works with while it runs: the files in memory, the stamps and the history.

use std::collections::HashMap;
use std::sync::Arc;

use super::call_path::CallPath;
use super::findings::Findings;
use crate::api::Error;
use crate::caller::{Caller, NamedSessions};
use crate::commit::{Attempt, FileLocks};
use crate::engine::Engine;
use crate::fs::{Key, Opened};
use crate::hash::{Content, Hash};
use crate::rules::freshness::{self, Basis, CallerKind};
use crate::rules::working_set::{FileId, WorkingSet};
use crate::stamp::Stamp;
use crate::store::{Entries, Text, Transition};
use crate::terms::Terms;

/// Stamps by caller id and file. `None` is a stamp that was cleared.
pub(crate) type Stamps = HashMap<(u64, FileId), Option<Stamp>>;

/// What the calls of a batch have done so far in one attempt. None of it counts until it is
/// committed.
pub(crate) struct Work {
    pub files: WorkingSet,
    /// A large file that is read page by page from this descriptor, and so is not in `files`.
    pub streamed: Option<Opened>,
    pub stamps: HashMap<(u64, FileId), (Arc<Caller>, Option<Stamp>)>,
    pub entries: Entries,
    /// The sessions that have changed files without getting a history entry for it.
    pub unrecorded: Vec<Arc<Caller>>,
    /// The bytes of files that will be removed. The store must have them before the commit.
    pub removed: Vec<Content>,
    /// How many bytes `entries` and `removed` hold.
    pub size: usize,
    /// The error from looking up a session's stamps in the store, if that failed.
    pub store_fault: Option<Error>,
}

/// One call's view of its batch.
pub struct Context<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) caller: &'a Arc<Caller>,
    pub(crate) terms: &'a Terms,
    /// What the call may have to tell its session once it is committed.
    pub(crate) findings: Findings,
    pub(crate) paths: &'a [CallPath],
    /// The file of each path in `paths`.
    pub(crate) ids: &'a [FileId],
    /// The key of each file.
    pub(crate) keys: &'a [Key],
    pub(crate) work: &'a mut Work,
    /// The sessions' stamps before this attempt.
    pub(crate) known: &'a Stamps,
    pub(crate) attempt: &'a Attempt,
    pub(crate) locks: &'a mut Option<FileLocks>,
}

impl Context<'_> {
    /// The caller's stamp, as the calls so far have left it.
    pub(crate) fn stamp(&mut self, file: FileId) -> Option<Stamp> {
        let (stamp, now) = (self.stamp_as_set(file)?, self.work.files[file].hash());
        match &self.attempt.token {
            Some(token)
                if token.holder.as_deref() == self.caller.name()
                    && self.work.streamed.is_none() =>
            {
                freshness::of_holder(stamp, now, token.started)
            }
            _ => Some(stamp),
        }
    }

    /// The caller's stamp as it was last set. Unlike [`Self::stamp`], this ignores what the
    /// caller's own code has done to the file under a lock.
    pub(crate) fn stamp_as_set(&mut self, file: FileId) -> Option<Stamp> {
        let (caller, entry) = (self.caller, &self.work.files[file]);
        if let Some((_, stamp)) = self.work.stamps.get(&(caller.id, file)) {
            return stamp.clone();
        }
        let own = self.known.get(&(caller.id, file)).cloned().flatten();
        let is_server = caller.storage == NamedSessions::Exclusive;
        // A command must ask the store, because other processes update its stamps. A server can
        // skip that if its own stamp is fresh.
        let is_final = is_server && own.as_ref().is_some_and(|own| Some(own.hash) == entry.hash());
        let (Some(name), Some(store), false) =
            (caller.lasting_name(), &self.engine.store, is_final)
        else {
            return own;
        };
        match store.stamp(name, &entry.path) {
            Ok(stored) if is_server => freshness::of_server(caller.run.id, own, stored),
            Ok(stored) => stored.map(|stored| stored.stamp),
            Err(fault) => {
                self.work.store_fault = Some(fault);
                own
            }
        }
    }

    /// What the caller knows of the file's current bytes. A stale stamp counts as no knowledge.
    pub(crate) fn fresh_basis(&mut self, file: FileId) -> Basis {
        let seen =
            self.stamp(file).filter(|stamp| Some(stamp.hash) == self.work.files[file].hash());
        let whole =
            seen.as_ref().is_some_and(|it| it.whole) && self.caller.kind != CallerKind::Connection;
        Basis { seen, whole }
    }

    pub(crate) fn set_stamp(&mut self, file: FileId, stamp: Option<Stamp>) {
        if self.caller.name().is_some() {
            self.work.stamps.insert((self.caller.id, file), (self.caller.clone(), stamp));
        }
    }

    /// Stamps a file that the caller has read, and holds its text for later diffs and merges.
    pub(crate) fn note_read(&mut self, file: FileId, stamp: Stamp, content: Option<Content>) {
        /// A text up to this size is quick enough to load from the store, so it is not cached.
        const SMALL_BYTES: usize = 32 * 1024;
        self.set_stamp(file, Some(stamp));
        if let Some(content) = content
            && (!self.store_as_read(file, content.clone()) || content.bytes.len() > SMALL_BYTES)
        {
            self.engine.texts.put(&content, true);
        }
    }

    /// Notes that the caller has found no file, and gives the error that says so.
    pub(crate) fn read_nothing(&mut self, file: FileId) -> Error {
        if self.stamp_as_set(file).is_some() {
            self.set_stamp(file, None);
        }
        self.engine.disk.not_found(&self.keys[file.0])
    }

    /// Stores a text that a named session has seen, and returns whether the store takes it.
    pub(crate) fn store_as_read(&mut self, file: FileId, content: Content) -> bool {
        let stores = self.caller.kind == CallerKind::Named
            && self.engine.keeps(content.bytes.len() * 2)
            && !self.is_ignored(file);
        let Work { files, entries, size, .. } = &mut *self.work;
        let is_listed =
            matches!(entries.texts.last(), Some(Text::Read(_, last)) if last.hash == content.hash);
        if stores && !is_listed {
            *size += content.bytes.len();
            entries.texts.push(Text::Read(files[file].path.clone(), content));
        }
        stores
    }

    /// Whether git ignores the file. Such a file may hold secrets, so the store gets only its
    /// changed parts and never its whole text.
    pub(crate) fn is_ignored(&self, file: FileId) -> bool {
        let ask = || self.engine.disk.is_ignored(&self.keys[file.0]);
        *self.work.files[file].is_ignored.get_or_init(ask)
    }

    /// An earlier text of the file.
    pub(crate) fn recall(&self, file: FileId, hash: Hash) -> Option<Content> {
        let entry = &self.work.files[file];
        self.engine.recall(&entry.path, hash, entry.loaded.as_ref().map(|file| &file.content))
    }

    /// The file's changes, latest first, back to the one that started from the hash `origin`. At
    /// most `limit` are returned, and none from before the time `since`.
    pub(crate) fn changes_since(
        &self,
        file: FileId,
        (origin, since): (Option<Hash>, u64),
        limit: usize,
        with_deltas: bool,
    ) -> Vec<Transition> {
        let (path, mut changes) = (&self.work.files[file].path, Vec::new());
        let mut take = |change: Transition| {
            changes.push(change);
            changes.last().is_some_and(|last| last.before != origin) && changes.len() < limit
        };
        let mut unsaved = self.work.entries.changes.iter().rev().flat_map(|change| {
            change.files.iter().filter(|file| file.path == *path).map(|file| Transition {
                id: None,
                by: change.by.clone(),
                before: file.before.map(|side| side.hash),
                after: file.after.map(|side| side.hash),
                delta: file.delta.as_ref().filter(|_| with_deltas).cloned(),
            })
        });
        if let (true, Some(store)) = (unsaved.all(&mut take), self.engine.history()) {
            // If the store fails, the older changes are simply unknown.
            let _ = store.transitions(path, since, with_deltas, &mut take);
        }
        changes
    }
}
