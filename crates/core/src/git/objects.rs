//! HEAD, the entries of trees and indexes, and their blobs as the work tree has them.

use std::collections::HashMap;

use memchr::memmem;

use super::command::{Git, Invocation, Running, fields};
use crate::api::{Detail, Error, Result};
use crate::hash::unique;
use crate::sys::path_from;

/// Keeps a command line well below every system's limit.
pub(super) const PATHS_PER_COMMAND: usize = 500;
const PROCESSES_AT_ONCE: usize = 4;

/// A commit.
#[derive(Clone, PartialEq)]
pub(crate) struct Head {
    pub id: String,
    /// When it was made, in microseconds, rounded up.
    pub time: u64,
}

/// A file or a link in a tree or an index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub mode: u32,
    pub blob: String,
}

impl Entry {
    /// From git's two words. `None` for a missing file, a folder and a submodule.
    pub fn parse(mode: &str, blob: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok()?;
        matches!(mode >> 12, 0o10 | 0o12).then(|| Self { mode, blob: blob.into() })
    }

    /// Whether it is a file or a link. A difference may also list a submodule.
    pub fn is_file(&self) -> bool {
        crate::mode::for_git(self.mode) == self.mode
    }

    /// With the blob that a running `git hash-object` prints.
    fn hashed(running: Running, mode: u32) -> Result<Self> {
        Ok(Self { mode, blob: String::from_utf8_lossy(running.output()?.trim_ascii()).into() })
    }
}

/// By path, what two sides that differ have there.
pub(crate) type Differences = HashMap<Vec<u8>, [Option<Entry>; 2]>;

/// Reads what `diff-index` and `diff-tree` print under `-z`. `None` if a path is unmerged.
pub(super) fn differences(output: &[u8]) -> Option<Differences> {
    listed_differences(output).map(HashMap::from_iter)
}

/// A path, and what two sides have there.
type Difference = (Vec<u8>, [Option<Entry>; 2]);

fn listed_differences(output: &[u8]) -> Option<Vec<Difference>> {
    let (mut fields, mut found) = (fields(output), Vec::new());
    while let Some((words, path)) = fields.next().zip(fields.next()) {
        let words: Vec<_> = str::from_utf8(&words[1..]).ok()?.split(' ').collect();
        let [old_mode, new_mode, old, new, status] = words[..] else { return None };
        let side = |mode, blob: &str| {
            Some(Entry {
                mode: u32::from_str_radix(mode, 8).ok().filter(|it| *it != 0)?,
                blob: blob.into(),
            })
        };
        (status != "U")
            .then(|| found.push((path.into(), [side(old_mode, old), side(new_mode, new)])))?;
    }
    Some(found)
}

impl Git {
    /// `None` before the branch's first commit.
    pub fn head(&self) -> Result<Option<Head>> {
        let printed = self
            .command(&["rev-list", "--timestamp", "-1", "--ignore-missing", "HEAD", "--"])
            .run(b"")?;
        let printed = String::from_utf8_lossy(&printed);
        Ok(printed.trim().split_once(' ').map(|(seconds, id)| Head {
            id: id.into(),
            time: (seconds.parse().unwrap_or(0) + 1) * 1_000_000,
        }))
    }

    /// Those of `paths` that a commit has.
    pub fn entries(&self, commit: &str, paths: &[&[u8]]) -> Result<HashMap<Vec<u8>, Entry>> {
        let mut entries = HashMap::new();
        for paths in paths.chunks(PATHS_PER_COMMAND) {
            let listed = self
                .command(&["ls-tree", "-z", commit, "--"])
                .args(paths.iter().map(|it| path_from(it)))
                .run(b"")?;
            entries.extend(fields(&listed).filter_map(|line| {
                let (words, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
                let words: Vec<_> = str::from_utf8(words).ok()?.split(' ').collect();
                Some((path[1..].into(), Entry::parse(words.first()?, words.get(2)?)?))
            }));
        }
        Ok(entries)
    }

    /// What the commits up to `head` have done to `paths` since a time in microseconds. For each
    /// path, the oldest comes first.
    pub fn changes_since(
        &self,
        head: &str,
        since: u64,
        paths: &[&[u8]],
    ) -> Result<Vec<Difference>> {
        let (age, mut changes) = (format!("--max-age={}", since / 1_000_000), Vec::new());
        for paths in paths.chunks(PATHS_PER_COMMAND) {
            let on_paths =
                |words: &[&str]| self.command(words).args(paths.iter().map(|it| path_from(it)));
            let commits = on_paths(&["rev-list", "--reverse", &age, head, "--"]).run(b"")?;
            let printed = Invocation::run_on_lines(
                || {
                    on_paths(&[
                        "diff-tree",
                        "--stdin",
                        "--root",
                        "--no-commit-id",
                        "-r",
                        "-z",
                        "--",
                    ])
                },
                commits.split(|byte| *byte == b'\n').filter(|it| !it.is_empty()).map(Vec::from),
            )?;
            changes.extend(listed_differences(&printed).unwrap_or_default());
        }
        Ok(changes)
    }

    /// The bytes that checking out each entry at its path would give.
    pub fn checked_out(&self, files: &[(&[u8], &Entry)]) -> Result<Vec<Vec<u8>>> {
        // A batch has a line for each, and takes every blob for a regular file.
        let fits = |(path, entry): &&(&[u8], &Entry)| {
            !crate::mode::is_link(entry.mode)
                && path.trim_ascii() == *path
                && !path.contains(&b'\n')
        };
        let lines =
            files.iter().filter(fits).map(|(path, it)| [it.blob.as_bytes(), b" ", path].concat());
        // The sizes that git would print are those before its filters, so a mark parts the texts.
        let mark = format!("{:016x}{:016x}", unique(), unique());
        let output = Invocation::run_on_lines(
            || self.command(&["cat-file", "--filters", &format!("--batch={mark}")]),
            lines,
        )?;
        let starts: Vec<_> = memmem::find_iter(&output, &mark).chain([output.len()]).collect();
        if starts.len() != files.iter().filter(fits).count() + 1 {
            return Err(Error::Io(Detail::new(
                "git lacks a blob that its tree or index names. Run `git fsck`.",
            )));
        }
        let mut batched =
            starts.windows(2).map(|at| output[at[0] + mark.len() + 1..at[1] - 1].to_vec());
        let text = |file @ (path, entry): &(&[u8], &Entry)| match fits(&file) {
            true => Ok(batched.next().unwrap_or_default()),
            false if crate::mode::is_link(entry.mode) => self.blob(entry),
            false => self
                .command(&["cat-file", "--filters", "--path"])
                .args([path_from(path), entry.blob.as_ref()])
                .run(b""),
        };
        files.iter().map(text).collect()
    }

    /// The `text` of an entry with the line endings of `like`, if those differ and git takes both for
    /// the same. With `autocrlf`, a file keeps the endings that it was written with until it is
    /// checked out again.
    pub fn with_endings_of(
        &self,
        (path, entry): (&[u8], &Entry),
        text: &[u8],
        like: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let [had_crlf, crlf] = [text, like].map(|it| memmem::find(it, b"\r\n").is_some());
        if had_crlf == crlf {
            return Ok(None);
        }
        let converted = crate::text::with_line_ends(text, crlf);
        Ok((self.entry_for(path, &converted, entry.mode, false)? == *entry).then_some(converted))
    }

    /// The bytes as git stores them.
    pub fn blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.command(&["cat-file", "blob", &entry.blob]).run(b"")
    }

    /// Stores files of the work tree as `git add` does, and gives their blobs.
    pub fn store_files(&self, paths: &[&[u8]]) -> Result<Vec<String>> {
        let command = || self.command(&["hash-object", "-w", "--stdin-paths"]);
        let blobs = Invocation::run_on_lines(command, paths.iter().map(|path| path.to_vec()))?;
        Ok(String::from_utf8_lossy(&blobs).lines().map(String::from).collect())
    }

    /// Stores these bytes as they are.
    pub fn unfiltered_entry(&self, bytes: &[u8], mode: u32) -> Result<Entry> {
        Entry::hashed(self.command(&["hash-object", "-w", "--stdin"]).start(bytes)?, mode)
    }

    /// The entry that `git add` would make of a file with these bytes. With `stores`, git keeps its blob.
    pub fn entry_for(&self, path: &[u8], bytes: &[u8], mode: u32, stores: bool) -> Result<Entry> {
        Entry::hashed(self.hashing(path, mode, stores).start(bytes)?, mode)
    }

    /// The same for many paths, bytes and modes, which are stored. A process takes only one, so
    /// several run at once.
    pub fn store_entries(&self, files: &[(Vec<u8>, &[u8], u32)]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for files in files.chunks(PROCESSES_AT_ONCE) {
            let start = |(path, bytes, mode): &(Vec<u8>, &[u8], u32)| {
                (self.hashing(path, *mode, true).start(bytes), *mode)
            };
            let running: Vec<_> = files.iter().map(start).collect();
            entries.extend(running.into_iter().map(|(it, mode)| Entry::hashed(it?, mode)));
        }
        entries.into_iter().collect()
    }

    fn hashing(&self, path: &[u8], mode: u32, stores: bool) -> Invocation {
        let command = self.command(&["hash-object", "--stdin"]).args(stores.then_some("-w"));
        match crate::mode::is_link(mode) {
            true => command,
            false => command.args(["--path".as_ref(), path_from(path)]),
        }
    }
}
