//! Reads HEAD, tree entries and blobs, and stores new blobs.

use std::collections::HashMap;

use memchr::memmem;

use super::command::{Git, Invocation, Running, fields};
use crate::api::{Detail, Error, Result};
use crate::hash::unique;
use crate::sys::path_from;
use crate::text::has_crlf;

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
    /// Parses a mode and an object id. Returns `None` for a missing file, a folder or a submodule.
    pub fn parse(mode: &str, blob: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok()?;
        matches!(mode >> 12, 0o10 | 0o12).then(|| Self { mode, blob: blob.into() })
    }

    /// Whether it is a file or a link. A difference may also list a submodule.
    pub fn is_file(&self) -> bool {
        crate::mode::for_git(self.mode) == self.mode
    }

    /// Waits for `git hash-object`, and makes an entry of the id that it prints.
    fn hashed(running: Running, mode: u32) -> Result<Self> {
        Ok(Self { mode, blob: String::from_utf8_lossy(running.output()?.trim_ascii()).into() })
    }
}

/// The content of a file that is to be stored in git.
pub(crate) struct NewBlob<'a> {
    /// The path whose filters and line ending rules apply. Without one, the bytes are stored as they are.
    pub path: Option<Vec<u8>>,
    pub bytes: &'a [u8],
    pub mode: u32,
}

/// Maps each path at which two trees or indexes differ to its old and its new entry.
pub(crate) type Differences = HashMap<Vec<u8>, [Option<Entry>; 2]>;

/// Reads what `diff-index` and `diff-tree` print under `-z`. Returns `None` if a path is unmerged.
pub(super) fn differences(output: &[u8]) -> Option<Differences> {
    listed_differences(output).map(HashMap::from_iter)
}

/// A path with its old and its new entry.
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
    /// Returns `None` if the branch has no commit yet.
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

    /// Looks up `paths` in a commit, and leaves out those that it does not have.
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

    /// Lists what the commits up to `head` did to `paths` since a time in microseconds. For each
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

    /// Returns the bytes that checking out each entry at its path would give.
    pub fn checked_out(&self, files: &[(&[u8], &Entry)]) -> Result<Vec<Vec<u8>>> {
        // `--batch` reads one path from each line, and treats every blob as a regular file. Links and
        // paths that do not fit on a line each need a process of their own.
        let fits = |(path, entry): &&(&[u8], &Entry)| {
            !crate::mode::is_link(entry.mode)
                && path.trim_ascii() == *path
                && !path.contains(&b'\n')
        };
        let lines =
            files.iter().filter(fits).map(|(path, it)| [it.blob.as_bytes(), b" ", path].concat());
        // git would print each size before its filters, so a random marker separates the texts.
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

    /// Converts the `text` of an entry to the line endings of `like`. Returns `None` if they are the
    /// same already, or if git would store the result as another blob. This is needed because under
    /// `autocrlf` a file keeps the endings that it was written with until it is checked out again.
    pub fn with_endings_of(
        &self,
        (path, entry): (&[u8], &Entry),
        text: &[u8],
        like: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let [had_crlf, crlf] = [text, like].map(has_crlf);
        if had_crlf == crlf {
            return Ok(None);
        }
        let converted = crate::text::with_line_ends(text, crlf);
        Ok((self.entry_for(path, &converted, entry.mode)? == *entry).then_some(converted))
    }

    /// Returns the bytes as git stores them, with no filter applied.
    pub fn blob(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.command(&["cat-file", "blob", &entry.blob]).run(b"")
    }

    /// Stores files of the work tree as `git add` does, and returns the ids of their blobs.
    pub fn store_files(&self, paths: &[&[u8]]) -> Result<Vec<String>> {
        let command = || self.command(&["hash-object", "-w", "--stdin-paths"]);
        let blobs = Invocation::run_on_lines(command, paths.iter().map(|path| path.to_vec()))?;
        Ok(String::from_utf8_lossy(&blobs).lines().map(String::from).collect())
    }

    /// Works out the entry that `git add` would make of a file with these bytes, but stores nothing.
    pub fn entry_for(&self, path: &[u8], bytes: &[u8], mode: u32) -> Result<Entry> {
        Entry::hashed(self.hash_object(Some(path), mode).start(bytes)?, mode)
    }

    /// Stores blobs from memory. Each needs a process of its own, so several run at once.
    pub fn store_blobs(&self, blobs: &[NewBlob]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for blobs in blobs.chunks(PROCESSES_AT_ONCE) {
            let start = |NewBlob { path, bytes, mode }: &NewBlob| {
                (self.hash_object(path.as_deref(), *mode).args(["-w"]).start(bytes), *mode)
            };
            let running: Vec<_> = blobs.iter().map(start).collect();
            entries.extend(running.into_iter().map(|(it, mode)| Entry::hashed(it?, mode)));
        }
        entries.into_iter().collect()
    }

    fn hash_object(&self, path: Option<&[u8]>, mode: u32) -> Invocation {
        let filtered = path.filter(|_| !crate::mode::is_link(mode));
        let options = filtered.into_iter().flat_map(|path| ["--path".as_ref(), path_from(path)]);
        self.command(&["hash-object", "--stdin"]).args(options)
    }
}
