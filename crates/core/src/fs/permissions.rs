//! Checks resolved paths against the policies of a handle.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use walkdir::WalkDir;

use super::globs::Globs;
use super::{Intent, Key, Roots};
use crate::api::{Detail, Error, Policy, Result};
use crate::sys::Status;

/// How many files are remembered to have no denied hard link.
const MAX_CLEARED: usize = 4096;

/// The rules of all policies that a handle was given. Each one has to let a call pass.
#[derive(Clone, Default)]
pub(crate) struct Permissions {
    lists: Vec<Arc<Globs>>,
    /// The files that are known to have no denied hard link. A new link changes a file's status, so
    /// its entry then no longer matches.
    cleared: Arc<Mutex<HashSet<Cleared>>>,
}

/// A file's device and inode, its link count, its ctime, and whether the check was for a read.
type Cleared = ((u64, u64), u64, (i64, i64), bool);

impl Permissions {
    /// These permissions, narrowed by `policy`.
    pub fn and(&self, roots: &Roots, policy: &Policy) -> Result<Self> {
        let mut lists = self.lists.clone();
        for (globs, guards_reads) in [(&policy.read, true), (&policy.change, false)] {
            for (globs, allows) in [(&globs.denied, false), (&globs.allowed, true)] {
                if !globs.is_empty() {
                    lists.push(Globs::compile(roots, globs, guards_reads, allows)?.into());
                }
            }
        }
        Ok(Self { lists, cleared: Arc::default() })
    }

    /// Whether any file is hidden from the handle.
    pub fn limits_reads(&self) -> bool {
        self.lists.iter().any(|list| list.guards_reads)
    }

    /// Whether the handle may know of the file at this absolute path.
    pub fn shows(&self, roots: &Roots, path: &Path) -> bool {
        let key = || {
            roots.resolve(path, Intent::ChangeEntry).or_else(|_| roots.resolve(path, Intent::Read))
        };
        !self.limits_reads()
            || key().is_ok_and(|(key, _)| self.check(roots, None, &key, Intent::Read).is_ok())
    }

    /// Refuses a call on `key`. If links may have led there, `spelled` is the caller's path.
    pub fn check(
        &self,
        roots: &Roots,
        spelled: Option<&Path>,
        key: &Key,
        intent: Intent,
    ) -> Result<()> {
        let reads = intent == Intent::Read;
        let mut lists = self.lists.iter().filter(|list| list.guards_reads || !reads).peekable();
        if lists.peek().is_none() {
            return Ok(());
        }
        let objection = |path: &Path, with_allowances: bool, is_folder: bool| {
            let mut lists = lists.clone().filter(|list| with_allowances || !list.allows);
            lists.find_map(|list| list.objection(path, key.is_folded(), is_folder))
        };
        // The path can be a folder only if the call is on a symbolic link that leads to one.
        let is_folder = intent == Intent::ChangeEntry && key.path().is_dir();
        let aliases = spelled.map(|path| roots.aliases(path, intent)).unwrap_or_default();
        let why = objection(key.path(), true, is_folder)
            .or_else(|| aliases.iter().find_map(|name| objection(name, false, false)))
            .or_else(|| lists.clone().find_map(|list| list.objection_to_target(key.path())))
            // A change lands under all of a file's names.
            .or_else(|| {
                self.in_hard_links(roots, key, reads, |name| objection(name, !reads, false))
            });
        why.map_or(Ok(()), |why| {
            let shown = spelled.map_or_else(|| roots.shown(key), |path| path.display().to_string());
            let verb = if reads { "read" } else { "change" };
            let message = format!(
                "The policy does not let you {verb} {shown}: {why}. Leave this file alone."
            );
            Err(Error::PermissionDenied(Detail::about(shown, message)))
        })
    }

    /// Returns the objection to any other hard link of the file. Only a search of the roots can
    /// find one.
    fn in_hard_links(
        &self,
        roots: &Roots,
        key: &Key,
        reads: bool,
        objection: impl Fn(&Path) -> Option<String>,
    ) -> Option<String> {
        let own =
            Status::of(key.path()).ok().filter(|own| own.links > 1 && !key.path().is_dir())?;
        let entry = (own.id, own.links, own.changed, reads);
        if self.cleared.lock().contains(&entry) {
            return None;
        }
        let entries = roots.all().iter().flat_map(WalkDir::new).flatten();
        let why = entries.filter(|entry| entry.file_type().is_file()).find_map(|entry| {
            let why = objection(entry.path())?;
            (Status::of(entry.path()).ok()?.id == own.id)
                .then(|| format!("it has a hard link, and {why}"))
        });
        let mut cleared = self.cleared.lock();
        if cleared.len() >= MAX_CLEARED {
            cleared.clear();
        }
        cleared.extend(why.is_none().then_some(entry));
        why
    }
}
