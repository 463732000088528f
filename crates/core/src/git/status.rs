//! How the work tree differs from an index, and what git has done to it lately.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::command::{Git, Running, fields};
use super::objects::{Differences, Entry, PATHS_PER_COMMAND, differences};
use crate::api::Result;
use crate::sys::path_from;

/// At most this many separate moves of HEAD are compared, because each needs a git process.
const MAX_MOVES: usize = 8;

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
    /// Whether a merge, rebase, cherry-pick or revert is waiting to be finished.
    #[serde(default)]
    pub is_halfway: bool,
}

impl Position {
    pub fn stash_count(&self) -> usize {
        self.stashes.parse().unwrap_or(0)
    }
}

/// What git has done between two positions.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Movement {
    /// It has done nothing, or has only made commits, which leave the files alone.
    #[default]
    None,
    /// It has only moved HEAD, and has updated the files to match.
    Checkout,
    /// It may have changed files.
    Other,
}

/// Maps each path to its index entry, and to the size that its file had in the work tree.
pub(crate) type Sizes = HashMap<Vec<u8>, (Entry, u32)>;

/// A listing of [`Sizes`] that git is still making.
pub(crate) struct SizeListing(Running);

impl SizeListing {
    /// Waits for the listing. It leaves out entries for which git has not recorded a size yet.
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
    /// Gets the status at and below `paths`. With no paths, or too many, it covers the whole tree.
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
        status.position.is_halfway = self.unfinished().is_some();
        Ok(status)
    }

    /// Lists the entries of `index` at `paths`. With no paths, or too many, it lists all entries.
    pub fn indexed(&self, index: &Path, paths: &[&[u8]]) -> Result<HashMap<Vec<u8>, Entry>> {
        let command = self.command(&["ls-files", "-z", "--stage", "--"]).on_index(index);
        let listed = command.args(pathspecs(paths)).run(b"")?;
        Ok(fields(&listed).filter_map(staged_entry).collect())
    }

    /// Starts to list the same entries as [`Self::indexed`], each with the size of its file.
    pub fn list_sizes(&self, index: &Path, paths: &[&[u8]]) -> Result<SizeListing> {
        let command = self.command(&["ls-files", "-z", "--stage", "--debug", "--"]).on_index(index);
        command.args(pathspecs(paths)).start(b"").map(SizeListing)
    }

    /// Returns the lines that were added to HEAD's reflog since `from`.
    fn logged_since(&self, from: &Position) -> String {
        let mut added = Vec::new();
        if let Ok(mut log) = File::open(self.folder.join("logs/HEAD")) {
            let _ =
                log.seek(SeekFrom::Start(from.logged)).and_then(|_| log.read_to_end(&mut added));
        }
        String::from_utf8_lossy(&added).into()
    }

    /// Finds the files that changed because HEAD moved, not counting plain commits. Each has its
    /// entry before the first move and after the last. The result covers at least `paths`, and is
    /// `None` if the moves cannot be worked out.
    pub fn carried(&self, from: &Position, to: &Position, paths: &[&[u8]]) -> Option<Differences> {
        let (added, mut moves) = (self.logged_since(from), Vec::<[&str; 2]>::new());
        let mut may_join = false;
        for (ids, reason) in added.lines().filter_map(|it| it.split_once('\t')) {
            let mut ids = ids.split(' ');
            let (old, new) = (ids.next()?, ids.next()?);
            let is_commit = reason.starts_with("commit")
                && !["commit (merge)", "commit (cherry"].iter().any(|it| reason.starts_with(it));
            // A reset may leave the files as the move before it made them.
            let takes_files = !is_commit && !reason.starts_with("reset");
            match moves.last_mut() {
                Some(last) if may_join && takes_files => last[1] = new,
                _ if is_commit || old == new => {}
                _ => moves.push([old, new]),
            }
            if old != new {
                may_join = takes_files;
            }
        }
        if added.is_empty() && from.head != to.head {
            moves.push([from.head.as_deref()?, to.head.as_deref()?]);
        }
        let mut carried = Differences::new();
        for [old, new] in (moves.len() <= MAX_MOVES).then_some(moves)? {
            let command = self.command(&["diff-tree", "-z", "-r", old, new, "--"]);
            for (path, [old, new]) in differences(&command.args(pathspecs(paths)).run(b"").ok()?)? {
                carried.entry(path).or_insert([old, None])[1] = new;
            }
        }
        Some(carried)
    }

    /// Says what git has done. Comparing the two HEADs is not enough, because other sessions'
    /// commits move HEAD too, so this reads the reflog.
    pub fn movement(&self, from: &Position, to: &Position) -> Movement {
        let added = self.logged_since(from);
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
    /// Adds one line of `git status --porcelain=v2`.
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
