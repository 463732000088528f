//! Locks a batch's files as lightly as its calls allow, loads them, and commits through that lock.

use std::fs;

use crate::commit::{Attempt, Committed, FileLocks, Identity, Locked, Rewrite, SingleLock};
use crate::engine::Engine;
use crate::fs::{Failure, Key, Loaded, Opened, Reason, Sibling};
use crate::ops::{Access, Stamps, Work};
use crate::rules::working_set::{Entry, File, PerFile};
use crate::stamp::Stamp;

/// What keeps others off a batch's files.
#[derive(Default)]
pub(super) struct Locks {
    /// The lock for a change to one file that a rename can replace.
    single: Option<Box<SingleLock>>,
    /// The locks for all other changes. Those already taken are kept while waiting for the rest.
    pub several: Option<FileLocks>,
}

/// The files as the disk has them.
pub(super) enum Acquired {
    Loaded(Vec<Option<Loaded>>),
    /// One large file that is read page by page from this descriptor.
    Streamed(Opened),
}

impl Locks {
    pub fn acquire(
        &mut self,
        engine: &Engine,
        keys: &[Key],
        access: Access,
        attempt: &mut Attempt,
    ) -> Result<Acquired, Failure> {
        let disk = &engine.disk;
        if access <= Access::Read {
            let mut files = Vec::new();
            for key in keys {
                match disk.open_to_read(key, attempt)? {
                    Some(opened)
                        if access == Access::Pages
                            && opened.size() > engine.texts.largest().max(4096) as u64 =>
                    {
                        return Ok(Acquired::Streamed(opened));
                    }
                    opened => files.push(opened.map(|opened| disk.load(key, &opened)).transpose()?),
                }
            }
            return Ok(Acquired::Loaded(files));
        }
        if let ([key], None, Access::Rewrite | Access::Create) = (keys, &self.several, access) {
            match disk.lock_one(key, access == Access::Create, attempt)? {
                Locked::Single(lock) => {
                    return Ok(Acquired::Loaded(vec![self.single.insert(lock).loaded()]));
                }
                Locked::NoFolder => return Ok(Acquired::Loaded(vec![None])),
                Locked::NeedsJournal => {}
            }
        }
        let kind = if access == Access::Lock {
            Sibling::Lock(attempt.depth())
        } else {
            Sibling::Transaction
        };
        let locks =
            self.several.get_or_insert_with(|| FileLocks::new(disk.clone(), kind, keys.into()));
        locks.acquire(attempt).map(Acquired::Loaded)
    }

    pub fn commit(
        &mut self,
        engine: &Engine,
        rewrites: &[Rewrite],
        attempt: &mut Attempt,
    ) -> Result<Committed, Failure> {
        match (&mut self.single, &mut self.several, rewrites.first()) {
            (_, _, None) => Ok(Committed::default()),
            (Some(lock), _, Some((_, Some(wanted)))) => {
                lock.commit(&engine.disk, &wanted.bytes, attempt)
            }
            (_, Some(locks), _) => locks.commit(rewrites, attempt),
            // The file's folder appeared to be missing and unneeded.
            _ => Err(Reason::Changed.into()),
        }
    }

    pub fn single(&self) -> Option<&SingleLock> {
        self.single.as_deref()
    }

    /// Releases the lock of a single file, and gives the file that was replaced under it.
    pub fn release_single(&mut self) -> Option<fs::File> {
        self.single.take()?.release()
    }
}

impl Acquired {
    pub fn into_work(self, engine: &Engine, keys: &[Key], known: &Stamps) -> Work {
        let (files, streamed) = match self {
            Self::Loaded(files) => (files, None),
            Self::Streamed(opened) => (vec![None], Some(opened)),
        };
        // The latest stamp probably names what the file holds, which saves hashing it.
        let mut likely: PerFile<Option<&Stamp>> = PerFile(vec![None; keys.len()]);
        for (&(_, file), stamp) in known {
            likely[file] = likely[file].into_iter().chain(stamp).max_by_key(|stamp| stamp.at);
        }
        let files =
            keys.iter().zip(files).zip(likely.iter()).map(|((key, loaded), (id, likely))| {
                let file = loaded.map(|loaded| File {
                    mode: loaded.mode(),
                    content: engine.texts.identify(loaded.bytes, likely.map(|stamp| stamp.hash)),
                    identity: Identity::Loaded(id.0),
                });
                Entry::new(engine.stored_path(key), engine.disk.roots.shown(key), file)
            });
        let (stamps, entries, unrecorded, removed, size, store_fault) = Default::default();
        Work {
            files: PerFile(files.collect()),
            streamed,
            stamps,
            entries,
            unrecorded,
            removed,
            size,
            store_fault,
        }
    }
}
