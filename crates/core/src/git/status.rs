//! How the work tree differs from an index, and what git has done to it lately.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::command::{Git, Running, fields};
use super::objects::{Entry, PATHS_PER_COMMAND};
use crate::api::Result;
use crate::sys::path_from;

/// What `git status` says.
#[derive(Default)]
pub(crate) struct TreeStatus {
    /// The files that differ from the index or are not in it, each with its entry there.
    pub dirty: Vec<(Vec<u8>, Option<Entry>)>,
    /// The paths where the index differs from HEAD, each with HEAD's entry.
    pub staged: Vec<(Vec<u8>, Option<Entry>)>,
    /// The files and folders that git ignores, and untracked repositories.
    pub hidden: Vec<Vec<u8>>,
    pub position: Position,
}

/// Where HEAD and the stash stand.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    pub head: Option<String>,
    stashes: String,
    /// The size of HEAD's reflog.
    logged: u64,
}

/// What git has done between two positions.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Movement {
    /// At most commits, which leave the files alone.
    #[default]
    None,
    /// It has only moved HEAD in ways that take the files along.
    Checkout,
    /// It may have changed files.
    Other,
}

/// By path, an index's entry and the size that its file had in the work tree.
pub(crate) type Sizes = HashMap<Vec<u8>, (Entry, u32)>;

/// A listing of [`Sizes`] that git is still making.
pub(crate) struct SizeListing(Running);

impl SizeListing {
    /// Leaves out the entries for which git has not looked at the file yet.
    pub fn finish(self) -> Result<Sizes> {
        let (listed, mut sizes) = (self.0.output()?, Sizes::new());
        let mut rest = &listed[..];
        // After each entry and its NUL come indented lines with the file's status.
        while let Some(end) = memchr::memchr(0, rest) {
            let (entry, mut size) = (staged_entry(&rest[..end]), None);
            rest = &rest[end + 1..];
            while let Some(end) = memchr::memchr(b'\n', rest).filter(|_| rest.starts_with(b" ")) {
                let number = rest[..end].strip_prefix(b"  size: ").map(String::from_utf8_lossy);
                size = size.or_else(|| number?.split('\t').next()?.parse().ok());
                rest = &rest[end + 1..];
            }
            let found = entry.zip(size.filter(|it| *it != 0));
            sizes.extend(found.map(|((path, entry), size)| (path, (entry, size))));
        }
        Ok(sizes)
    }
}

/// Reads one line of `ls-files --stage`.
fn staged_entry(line: &[u8]) -> Option<(Vec<u8>, Entry)> {
    let (words, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
    let mut words = str::from_utf8(words).ok()?.split(' ');
    Some((path[1..].into(), Entry::parse(words.next()?, words.next()?)?))
}

impl Git {
    /// The status of all that is at or below `paths`, or of everything if there are none or many.
    pub fn status(&self, index: Option<&Path>, paths: &[&[u8]]) -> Result<TreeStatus> {
        let mut command = self.command(&[
            "status",
            "--porcelain=v2",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--ignore-submodules=all",
            "--branch",
            "--no-ahead-behind",
            "--show-stash",
            "--",
        ]);
        if let Some(index) = index {
            command = command.on_index(index);
        }
        let mut status = TreeStatus::default();
        for line in fields(&command.args(pathspecs(paths)).run(b"")?) {
            status.take(line);
        }
        status.position.logged =
            fs::metadata(self.folder.join("logs/HEAD")).map_or(0, |it| it.len());
        Ok(status)
    }

    /// What `index` has at `paths`, and maybe at others.
    pub fn indexed(&self, index: &Path, paths: &[&[u8]]) -> Result<HashMap<Vec<u8>, Entry>> {
        let command = self.command(&["ls-files", "-z", "--stage", "--"]).on_index(index);
        let listed = command.args(pathspecs(paths)).run(b"")?;
        Ok(fields(&listed).filter_map(staged_entry).collect())
    }

    /// Starts to list the sizes that `index` has at `paths`, and maybe at others.
    pub fn list_sizes(&self, index: &Path, paths: &[&[u8]]) -> Result<SizeListing> {
        let command = self.command(&["ls-files", "-z", "--stage", "--debug", "--"]).on_index(index);
        command.args(pathspecs(paths)).start(b"").map(SizeListing)
    }

    /// Reads the reflog, because other sessions' commits move HEAD too.
    pub fn movement(&self, from: &Position, to: &Position) -> Movement {
        let mut added = Vec::new();
        if let Ok(mut log) = File::open(self.folder.join("logs/HEAD")) {
            let _ =
                log.seek(SeekFrom::Start(from.logged)).and_then(|_| log.read_to_end(&mut added));
        }
        let added = String::from_utf8_lossy(&added);
        let reasons: Vec<_> = added.lines().filter_map(|it| Some(it.split_once('\t')?.1)).collect();
        let are_all = |verbs: &[&str]| {
            reasons.iter().all(|reason| verbs.iter().any(|verb| reason.starts_with(verb)))
        };
        if from.stashes != to.stashes || reasons.is_empty() && from.head != to.head {
            Movement::Other
        } else if are_all(&["commit"]) {
            Movement::None
        } else if are_all(&["checkout", "pull", "merge", "rebase", "cherry-pick"]) {
            Movement::Checkout
        } else {
            Movement::Other
        }
    }
}

fn pathspecs<'a>(paths: &[&'a [u8]]) -> impl Iterator<Item = &'a Path> {
    let count = if paths.len() > PATHS_PER_COMMAND { 0 } else { paths.len() };
    paths[..count].iter().map(|path| path_from(path))
}

impl TreeStatus {
    /// Takes one line of the second porcelain format.
    fn take(&mut self, line: &[u8]) {
        let count = match line[0] {
            b'1' => 9,
            b'u' => 11,
            b'#' => 3,
            _ => 2,
        };
        let mut words: Vec<_> = line.splitn(count, |byte| *byte == b' ').collect();
        let last = words.pop().unwrap_or_default();
        let words: Vec<_> = words.iter().map(|it| str::from_utf8(it).unwrap_or_default()).collect();
        match words[..] {
            ["#", "branch.oid"] if last != b"(initial)" => {
                self.position.head = Some(String::from_utf8_lossy(last).into());
            }
            ["#", "stash"] => self.position.stashes = String::from_utf8_lossy(last).into(),
            ["1", sides, _, head_mode, mode, _, head_blob, blob] => {
                if !sides.starts_with('.') {
                    self.staged.push((last.into(), Entry::parse(head_mode, head_blob)));
                }
                if !sides.ends_with('.') {
                    self.dirty.push((last.into(), Entry::parse(mode, blob)));
                }
            }
            ["!"] => self.hidden.push(last.strip_suffix(b"/").unwrap_or(last).into()),
            ["?" | "u", ..] => match last.strip_suffix(b"/") {
                Some(repository) => self.hidden.push(repository.into()),
                None => self.dirty.push((last.into(), None)),
            },
            _ => {}
        }
    }
}
