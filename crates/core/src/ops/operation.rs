//! The traits that every operation and its output implement, and the checks that they share.

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::staged::Staged;
use crate::api::{Detail, Error, FilesResult, Result, WriteResult};
use crate::commit::Attempt;
use crate::engine::Engine;
use crate::fs::{Failure, Key, Loaded};
use crate::text::Encoding;

/// One kind of call.
#[expect(private_interfaces, reason = "only this crate implements and runs operations")]
pub trait Operation: Send + 'static {
    /// The result of a successful call.
    type Output: Output;

    /// The access that the operation needs to its files.
    fn access(&self) -> Access;

    /// Runs the operation on the files in memory. It is called again if its batch has to start
    /// over. If it fails, it must leave the files as they were.
    fn run(&mut self, context: &mut Context) -> Result<Self::Output>;

    /// Whether the handle's hooks must see the outcome before it is applied.
    fn needs_review(&self) -> bool {
        false
    }

    /// Works out what the operation would do, so that the hooks can inspect it.
    fn stage(&mut self, _: &mut Context) -> Result<Staged> {
        unreachable!("only an operation that needs a review is staged")
    }

    /// Runs the operation with the outcome that the hooks have accepted.
    fn run_staged(&mut self, context: &mut Context, _: &Staged) -> Result<Self::Output> {
        self.run(context)
    }

    /// The id of a lease that the operation must not wait for, because it is there to end or renew
    /// that lease.
    fn lease(&self) -> Option<u64> {
        None
    }

    /// Lets the operation look at the disk before its first lock. Locking changes the disk, because
    /// it creates the missing folders of a new file.
    fn before_locking(&mut self, _: &Engine, _: &[CallPath]) {}

    /// Loads the operation's files. This is called only if its access is [`Access::Held`].
    fn load(&mut self, _: &Engine, _: &mut Attempt) -> Result<Vec<Option<Loaded>>, Failure> {
        Ok(Vec::new())
    }
}

/// The answer of an operation, which its batch completes after the commit.
pub trait Output: Send + 'static {
    /// Whether this output reaches the session's agent, and so can carry news in its notices.
    const TELLS_NEWS: bool = true;

    /// Adds what the caller should know, and the id of the call's change in the history.
    fn complete(&mut self, _notices: Vec<String>, _change: Option<u64>) {}

    /// How many bytes of text the output holds.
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
    /// The targets of the symbolic links that the operation acts on. It joins their queues too, to
    /// stay in order with calls that go through those links.
    pub(crate) also_queued: Vec<Key>,
    /// How many bytes of text the request holds.
    pub bytes: usize,
}

impl<O> Prepared<O> {
    pub(crate) fn new(operation: O, paths: Vec<CallPath>) -> Self {
        Self { operation, paths, also_queued: Vec::new(), bytes: 0 }
    }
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
