//! Reads a history with git, and reorders its changes with git's own merge.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Larger changes are imports and reformatting, which nobody makes beside other work.
pub const MAX_FILES: usize = 50;

/// Maps each path to the file's bytes before and after. `None` means that the file does not exist.
pub type Change = BTreeMap<String, [Option<Vec<u8>>; 2]>;

pub struct Commit {
    pub id: String,
    pub parent: String,
}

pub struct Repository {
    path: PathBuf,
    /// One `git cat-file` serves all blobs. It ends when its input is dropped.
    blobs: Child,
}

impl Repository {
    pub fn open(path: &Path) -> Result<Self> {
        let mut git = Command::new("git");
        git.arg("-C").arg(path).args(["cat-file", "--batch"]);
        let blobs =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot run git")?;
        Ok(Self { path: path.into(), blobs })
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        output(Command::new("git").arg("-C").arg(&self.path).args(arguments))
    }

    /// The newest commits that have exactly one parent, newest first.
    pub fn commits(&self, count: usize) -> Result<Vec<Commit>> {
        let count = format!("-{count}");
        let log = self.git(&["rev-list", "--parents", "--no-merges", &count, "HEAD"])?;
        let pairs = log.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(id, parent)| Commit { id: id.into(), parent: parent.into() }).collect())
    }

    /// The blob id of each regular file of a commit, by path.
    pub fn tree(&self, commit: &str) -> Result<BTreeMap<String, String>> {
        let list = self.git(&["ls-tree", "-rz", commit])?;
        let files = list.split('\0').filter(|it| it.starts_with("100")).filter_map(|entry| {
            let (about, path) = entry.split_once('\t')?;
            Some((path.into(), about.rsplit(' ').next()?.into()))
        });
        Ok(files.collect())
    }

    /// A blob's bytes, unless a partial clone lacks them.
    pub fn blob(&mut self, id: &str) -> Result<Option<Vec<u8>>> {
        writeln!(self.blobs.stdin.as_mut().context("git has no input")?, "{id}")?;
        let mut reply = BufReader::new(self.blobs.stdout.as_mut().context("git has no output")?);
        let mut header = String::new();
        reply.read_line(&mut header)?;
        let Some(Ok(size)) = header.trim().rsplit(' ').next().map(str::parse::<usize>) else {
            return Ok(None);
        };
        let mut bytes = vec![0; size + 1];
        reply.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(bytes))
    }

    /// A commit's changes to regular files. Returns `None` if it has none, or too many.
    pub fn change(&mut self, commit: &Commit) -> Result<Option<Change>> {
        let list = self.git(&["diff-tree", "-r", "-z", &commit.parent, &commit.id])?;
        let fields: Vec<_> = list.split_terminator('\0').collect();
        if fields.len() > 2 * MAX_FILES {
            return Ok(None);
        }
        let mut change = Change::new();
        for entry in fields.chunks_exact(2) {
            let about: Vec<_> = entry[0][1..].split(' ').collect();
            let mut side = |side: usize| {
                if about[side].starts_with("100") { self.blob(about[side + 2]) } else { Ok(None) }
            };
            let [old, new] = [side(0)?, side(1)?];
            if old != new {
                change.insert(entry[1].into(), [old, new]);
            }
        }
        Ok((!change.is_empty()).then_some(change))
    }
}

/// The change that takes `change` back.
pub fn inverse(change: &Change) -> Change {
    change.iter().map(|(path, [old, new])| (path.clone(), [new.clone(), old.clone()])).collect()
}

/// `change` as it would be after `onto`, which has the same base. `None` if they conflict.
pub fn rebase(change: &Change, onto: &Change) -> Result<Option<Change>> {
    let mut moved = change.clone();
    for (path, sides) in &mut moved {
        let Some([_, theirs]) = onto.get(path) else { continue };
        let ([Some(base), Some(ours)], Some(theirs)) = (&*sides, theirs) else { return Ok(None) };
        let folder = tempfile::tempdir()?;
        for (name, bytes) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            fs::write(folder.path().join(name), bytes)?;
        }
        let arguments = ["merge-file", "-p", "ours", "base", "theirs"];
        let merged = Command::new("git").current_dir(&folder).args(arguments).output()?;
        if !merged.status.success() {
            return Ok(None);
        }
        *sides = [Some(theirs.clone()), Some(merged.stdout)];
    }
    Ok(Some(moved))
}

/// What a program prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
