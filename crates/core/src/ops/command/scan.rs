//! Finds the files whose current text git could not give back. Outside git, that is every file.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use crate::api::Result;
use crate::fs::{WorkTree, is_private};
use crate::git::{Entry, Git, Position};
use crate::sys::{path_bytes, path_from};

/// An absolute path. In JSON, one that is not UTF-8 is a NUL and then a character for each byte.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(super) struct Name(Vec<u8>);

impl Name {
    pub fn of(path: &Path) -> Self {
        Self(path_bytes(path).into())
    }

    pub fn path(&self) -> &Path {
        path_from(&self.0)
    }

    /// Whether the path is one of `places`, or lies below one.
    pub fn is_within(&self, places: &BTreeSet<Self>) -> bool {
        self.path().ancestors().any(|it| places.contains(path_bytes(it)))
    }

    /// The path as git names it, if it is inside the work tree.
    pub fn in_git(&self, git: &Git) -> Option<&[u8]> {
        self.path().strip_prefix(&git.top).ok().map(path_bytes)
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        let escaped = |bytes: &[u8]| [0].iter().chain(bytes).map(|it| char::from(*it)).collect();
        Self::from_utf8(name.0).unwrap_or_else(|error| escaped(error.as_bytes()))
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        match text.strip_prefix('\0') {
            Some(escaped) => Self(escaped.chars().map(|it| it as u8).collect()),
            None => Self(text.into()),
        }
    }
}

/// The files under some roots at one moment.
#[derive(Default)]
pub(super) struct Scan {
    /// The files that differ from the index or are not in it, each with its index entry.
    pub dirty: BTreeMap<Name, Option<Entry>>,
    /// The files whose index entry differs from HEAD, each with HEAD's entry.
    pub staged: BTreeMap<Name, Option<Entry>>,
    /// Ignored files and folders, and nested repositories.
    pub hidden: BTreeSet<Name>,
    pub position: Position,
}

impl Scan {
    /// Scans the roots. git is asked about those in its work tree, using the given index file. The
    /// others are walked.
    pub fn of(roots: &BTreeSet<Name>, git: Option<(&Git, &Path)>) -> Result<Self> {
        let (mut scan, mut in_git) = (Self::default(), Vec::new());
        for root in roots {
            let name = git.and_then(|(git, _)| {
                let tree = WorkTree::around(root.path()).filter(|it| it.top == git.top);
                tree.and(root.in_git(git))
            });
            match name {
                Some(name) => in_git.push(name),
                None => scan.walk(root.path()),
            }
        }
        if let Some((git, index)) = git {
            let is_whole = in_git.iter().any(|it| it.is_empty());
            let status = git.status(Some(index), if is_whole { &[] } else { &in_git })?;
            let absolute = |(name, entry): (Vec<u8>, _)| {
                let is_ours = path_from(&name).iter().any(is_private);
                (!is_ours).then(|| (Name::of(&git.absolute(&name)), entry))
            };
            scan.dirty.extend(status.dirty.into_iter().filter_map(absolute));
            scan.staged.extend(status.staged.into_iter().filter_map(absolute));
            // A root that is walked may lie in a folder that this git does not look into.
            let hidden = status.hidden.iter().map(|name| git.absolute(name));
            let has_root = |path: &Path| roots.iter().any(|it| it.path().starts_with(path));
            scan.hidden.extend(hidden.filter(|it| !has_root(it)).map(|it| Name::of(&it)));
            scan.position = status.position;
        }
        Ok(scan)
    }

    fn walk(&mut self, root: &Path) {
        let in_git = WorkTree::around(root).is_some();
        let mut walker = WalkBuilder::new(root);
        walker.hidden(false).ignore(false).require_git(false).parents(in_git).git_global(in_git);
        walker.filter_entry(|it| it.file_name() != ".git" && !is_private(it.file_name()));
        // The walker does not report what it ignores. So list each folder as hidden, and unmark the
        // entries that the walker then visits.
        for entry in walker.build().flatten() {
            self.hidden.remove(path_bytes(entry.path()));
            if entry.file_type().is_some_and(|it| it.is_dir()) {
                let inside = fs::read_dir(entry.path()).into_iter().flatten().flatten();
                self.hidden.extend(inside.map(|it| Name::of(&it.path())));
            } else {
                self.dirty.insert(Name::of(entry.path()), None);
            }
        }
    }
}
