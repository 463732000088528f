//! What every operation is, and what it has once it is prepared.

use std::path::PathBuf;

use super::context::Context;
use super::staged::Staged;
use crate::api::{Detail, Error, FilesResult, Result, WriteResult};
use crate::commit::Attempt;
use crate::engine::Engine;
use crate::fs::{Failure, Intent, Key, Loaded};
use crate::text::Encoding;

/// What an operation needs of its files. A batch gets the most that any of its calls needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It reads some lines, so a large file need not be loaded.
    Pages,
    /// It changes nothing.
    Read,
    /// It gives existing files new bytes.
    Rewrite,
    /// It may also make a file, and so its folders.
    Create,
    /// It may also remove or move files or change their modes, which takes a journal.
    Restructure,
    /// It locks the files, and keeps the locks.
    Lock,
    /// It has the locks already, and loads the files itself.
    Held,
}

/// One kind of call.
#[expect(private_interfaces, reason = "only this crate implements and runs operations")]
pub trait Operation: Send + 'static {
    /// What it answers.
    type Output: Output;

    /// What it needs of its files.
    fn access(&self) -> Access;

    /// Runs on the files in memory, and again if its batch has to start again. If it fails, it
    /// leaves them as they were.
    fn run(&mut self, context: &mut Context) -> Result<Self::Output>;

    /// Whether its handle's hooks have to see it.
    fn needs_review(&self) -> bool {
        false
    }

    /// Works out what it would do, for the hooks. [`Self::run`] then finds that in its context.
    fn stage(&mut self, _: &mut Context) -> Result<Staged> {
        unreachable!("only an operation that needs a review is staged")
    }

    /// Looks at the disk before its first lock, which makes the folders that a new file lacks.
    fn before_locking(&mut self, _: &Engine, _: &[CallPath]) {}

    /// Loads its files, if its access is [`Access::Held`].
    fn load(&mut self, _: &Engine, _: &mut Attempt) -> Result<Vec<Option<Loaded>>, Failure> {
        Ok(Vec::new())
    }
}

/// The answer of an operation, which its batch completes after the commit.
pub trait Output: Send + 'static {
    /// Whether it reaches the session's agent, and has notices that can carry the news.
    const TELLS_NEWS: bool = true;

    /// Adds what the caller should know, and the id of the call's change in the history.
    fn complete(&mut self, _notices: Vec<String>, _change: Option<u64>) {}

    /// How much text it holds.
    fn size(&self) -> usize {
        0
    }
}

impl Output for () {
    const TELLS_NEWS: bool = false;
}

impl Output for WriteResult {
    fn complete(&mut self, notices: Vec<String>, change: Option<u64>) {
        self.notices.extend(notices);
        self.change = change;
    }

    fn size(&self) -> usize {
        self.diff.len() + self.notices.iter().map(String::len).sum::<usize>()
    }
}

impl Output for FilesResult {
    fn complete(&mut self, notices: Vec<String>, change: Option<u64>) {
        self.notices.extend(notices);
        self.change = change;
    }

    fn size(&self) -> usize {
        self.files.iter().map(|file| &file.diff).chain(&self.notices).map(String::len).sum()
    }
}

/// An operation whose arguments are checked and whose paths are resolved.
pub struct Prepared<O> {
    pub(crate) operation: O,
    pub(crate) paths: Vec<CallPath>,
    /// The files behind links that it acts on. It joins their queues too, to stay in order with
    /// the calls through those links.
    pub(crate) also_queued: Vec<Key>,
    /// The size of its text.
    pub bytes: usize,
}

impl<O> Prepared<O> {
    pub(crate) fn new(operation: O, paths: Vec<CallPath>) -> Self {
        Self { operation, paths, also_queued: Vec::new(), bytes: 0 }
    }
}

/// A path of a call.
#[derive(Clone)]
pub(crate) struct CallPath {
    pub spelled: PathBuf,
    pub intent: Intent,
    pub key: Key,
    /// Reached with no link and no `..`, so opening the key without links confirms it.
    pub direct: bool,
}

impl CallPath {
    pub fn resolve(engine: &Engine, spelled: PathBuf, intent: Intent) -> Result<Self> {
        require_unambiguous(engine, &spelled)?;
        let (key, direct) = engine.disk.roots.resolve(&spelled, intent)?;
        Ok(Self { spelled, intent, key, direct })
    }
}

/// Refuses a relative path from an agent that may have moved to another worktree.
pub(super) fn require_unambiguous(engine: &Engine, path: &std::path::Path) -> Result<()> {
    let roots = &engine.disk.roots;
    if engine.options.guards_worktrees && path.is_relative() && roots.has_linked_worktrees() {
        let message = format!(
            "The path {} is relative, and this repository has several worktrees, so it could mean \
             a file in any of them. Give an absolute path. This server works in {}.",
            path.display(),
            roots.first().display()
        );
        return Err(Error::InvalidRequest(Detail::about(path.display(), message)));
    }
    Ok(())
}

pub(super) fn encoding(label: Option<&str>) -> Result<Option<Encoding>> {
    let unknown = |label: &str| {
        Error::invalid(format!(
            "The argument `encoding` is {:?}, which names no known encoding. Use a name such as \
             utf-8, utf-16le, windows-1252 or shift_jis.",
            &label[..label.floor_char_boundary(40)]
        ))
    };
    label.map(|label| Encoding::for_label(label).ok_or_else(|| unknown(label))).transpose()
}

pub(super) fn within(size: usize, limit: usize, what: &str) -> Result<()> {
    if size > limit {
        let message = format!(
            "The request has {size} {what}, and the limit is {limit}. Split it into smaller calls."
        );
        return Err(Error::TooLarge(Detail::new(message)));
    }
    Ok(())
}
