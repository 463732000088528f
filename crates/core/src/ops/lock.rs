//! A caller's own lock: acquiring it, and releasing it with a record of what changed under it.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::operation::{Operation, Output, Prepared, within};
use super::outcome::{Outcome, too_large_for_history};
use crate::api::{Error, FilesResult, Result};
use crate::commit::{Attempt, FileLocks, LockToken, Unrecorded};
use crate::engine::Engine;
use crate::fs::{Failure, Intent, Key, Loaded};
use crate::rules::freshness::{self, Knowledge};
use crate::rules::working_set::{File, FileChange, FileId, PerFile};
use crate::stamp::now;
use crate::store::{FileRecord, Side};

/// Locks files against other calls and processes.
pub struct AcquireLock;

/// A lock that keeps other fileward processes off some files, until it is released or dropped.
pub struct HeldLock {
    /// The token by which a call shows that it is made inside this lock.
    pub token: LockToken,
    /// Notices of any crash recovery that had to run before the lock could be taken.
    pub notices: Vec<String>,
    keys: Vec<Key>,
    locks: FileLocks,
    /// The files as they were when the lock was taken.
    before: PerFile<Option<File>>,
    _unrecorded: Option<Unrecorded>,
}

impl AcquireLock {
    /// Resolves the paths.
    pub fn prepare(
        engine: &Engine,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Prepared<Self>> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        within(paths.len(), engine.limits().edits_per_call, "files")?;
        if paths.is_empty() {
            return Err(Error::invalid(
                "The argument `paths` is empty. Give at least one file to lock.",
            ));
        }
        let paths = paths.into_iter().map(|path| CallPath::resolve(engine, path, Intent::Change));
        Ok(Prepared::new(Self, paths.collect::<Result<_>>()?))
    }
}

impl Operation for AcquireLock {
    type Output = HeldLock;

    fn access(&self) -> Access {
        Access::Lock
    }

    fn run(&mut self, context: &mut Context) -> Result<HeldLock> {
        let mut locks =
            context.locks.take().expect("a batch takes the locks that its access asks for");
        let token = locks.token(context.attempt, context.caller.name())?;
        let before = context.work.files.map(|_, entry| entry.now.clone());
        // Give the fresh stamps the current time. The holder's later calls, also in child
        // processes, can then tell that these stamps were fresh under the lock.
        for (file, held) in before.iter() {
            let stamp = context
                .stamp(file)
                .filter(|it| Some(it.hash) == held.as_ref().map(|it| it.content.hash));
            stamp.into_iter().for_each(|stamp| context.set_stamp(file, Some(stamp.dated(now()))));
        }
        let engine = context.engine;
        let name = context
            .caller
            .lasting_name()
            .filter(|_| engine.history().is_some() && !context.attempt.is_under_lock());
        let _unrecorded = name.map(|name| Unrecorded::note(&engine.disk, name));
        Ok(HeldLock {
            token,
            notices: Vec::new(),
            keys: context.keys.into(),
            locks,
            before,
            _unrecorded,
        })
    }
}

impl Output for HeldLock {
    const TELLS_NEWS: bool = false;

    fn complete(&mut self, notices: Vec<String>, _: Option<u64>) {
        self.notices.extend(notices);
    }
}

/// Records what changed under a lock as one change of its holder, and releases it.
pub struct ReleaseLock {
    lock: HeldLock,
    /// If the token was given to other processes, the time at which the wait for them began.
    waits_since: Option<Instant>,
    /// The files that could not be loaded. Those that have only grown too large come with their
    /// hash and mode.
    unloaded: Vec<(FileId, Option<Side>)>,
    notices: Vec<String>,
}

impl ReleaseLock {
    /// Prepares the release. `has_children` is true if the lock's token was given to another
    /// process.
    pub fn prepare(lock: HeldLock, has_children: bool) -> Prepared<Self> {
        let path = |key: &Key| CallPath {
            spelled: key.path().into(),
            intent: Intent::ChangeEntry,
            key: key.clone(),
            direct: true,
        };
        let paths = lock.keys.iter().map(path).collect();
        let waits_since = has_children.then(Instant::now);
        Prepared::new(Self { lock, waits_since, unloaded: Vec::new(), notices: Vec::new() }, paths)
    }

    /// The file as the history last recorded it. That is its state before the lock, unless an undo
    /// under the lock has made a record of its own.
    fn last_recorded(&self, context: &Context, file: FileId) -> Option<File> {
        let (before, entry) = (&self.lock.before[file], &context.work.files[file]);
        let Some(undo) =
            context.changes_since(file, (None, self.lock.token.started), 1, false).pop()
        else {
            return before.clone();
        };
        let like = entry.now.as_ref().or(before.as_ref())?;
        Some(File { content: context.recall(file, undo.after?)?, ..like.clone() })
    }
}

#[expect(private_interfaces, reason = "only this crate runs operations")]
impl Operation for ReleaseLock {
    type Output = FilesResult;

    fn access(&self) -> Access {
        Access::Held
    }

    fn load(
        &mut self,
        engine: &Engine,
        attempt: &mut Attempt,
    ) -> Result<Vec<Option<Loaded>>, Failure> {
        if let Some(since) = self.waits_since
            && let Err(Failure::Retry(reason)) = self.lock.locks.close(attempt)
        {
            if since.elapsed() < engine.limits().wait {
                return Err(reason.into());
            }
            self.lock.locks.abandon();
            self.notices.push(
"A process that was started under the lock is still running. The history will lack \
                 what it does from now on.".into());
        }
        let (disk, mut files) = (&engine.disk, Vec::new());
        for (index, key) in self.lock.keys.iter().enumerate() {
            // Try twice, because the caller cannot repeat a release as it can other calls.
            files.push(disk.peek(key).or_else(|_| disk.peek(key)).unwrap_or_else(|failure| {
                if !matches!(failure, Failure::Fatal(Error::NotAFile(_) | Error::NotFound(_))) {
                    let known = disk.fingerprint(key).ok().map(|(hash, mode)| Side { hash, mode });
                    self.unloaded.push((FileId(index), known));
                }
                None
            }));
        }
        Ok(files)
    }

    fn run(&mut self, context: &mut Context) -> Result<FilesResult> {
        let mut outcome =
            Outcome { notices: std::mem::take(&mut self.notices), ..Outcome::default() };
        let (mut unloaded, mut stamps) = (self.unloaded.iter().peekable(), Vec::new());
        for file in context.ids.iter().copied() {
            let before = self.last_recorded(context, file);
            if let Some((_, after)) = unloaded.next_if(|(id, _)| *id == file) {
                let entry = &context.work.files[file];
                let (path, before) = (entry.path.clone(), before.as_ref().map(File::side));
                let record = FileRecord { path, before, after: *after, ..FileRecord::default() };
                outcome.notices.push(match after {
                    Some(_) => too_large_for_history(&record),
                    None => format!(
                        "{} cannot be read, so the history has no record of it.",
                        entry.shown
                    ),
                });
                outcome.unloaded.extend(after.map(|_| record));
                continue;
            }
            if let Some(stamp) =
                context.stamp_as_set(file).filter(|_| !context.attempt.is_under_lock())
            {
                stamps.push((
                    file,
                    freshness::of_holder(
                        stamp,
                        context.work.files[file].hash(),
                        self.lock.token.started,
                    ),
                ));
            }
            // Reset the working set to the earlier state, because an outcome is a change from what
            // the working set holds.
            let after = std::mem::replace(&mut context.work.files[file].now, before.clone());
            let [old, new] =
                [&before, &after].map(|it| it.as_ref().map(|it| (it.is_link(), it.content.hash)));
            let is_same_kind = old.map(|it| it.0) == new.map(|it| it.0);
            let removal = (old.is_some() && !is_same_kind)
                .then(|| FileChange { from: Some(file), ..FileChange::default() });
            let arrival = after.filter(|_| old != new).map(|after| FileChange {
                from: is_same_kind.then_some(file),
                to: Some((file, after.content.bytes)),
                mode: Some(after.mode),
                ..FileChange::default()
            });
            for change in removal.into_iter().chain(arrival) {
                outcome.add(&context.work.files, change, Knowledge::Unchanged, false);
            }
        }
        let result = outcome.conclude(context, false);
        stamps.into_iter().for_each(|(file, stamp)| context.set_stamp(file, stamp));
        Ok(result)
    }
}
