//! Finds the existing name that a missing one was probably meant to be.

use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::names::is_private;
use super::{Disk, Key};
use crate::api::{Detail, Error};
use crate::text;

impl Disk {
    /// The error for a missing file. It names one that differs only in Unicode form, quote style
    /// or letter case.
    pub fn not_found(&self, key: &Key) -> Error {
        let is_alike = |a: &str, b: &str| match a.is_ascii() && b.is_ascii() {
            true => a.eq_ignore_ascii_case(b),
            false => text::loosely(a) == text::loosely(b),
        };
        let (shown, alike) = (self.roots.shown(key), self.respelled(key, is_alike));
        match alike.filter(|path| path.iter().count() == key.path().iter().count()) {
            Some(path) if path != key.path() => {
                let message = format!(
                    "File {shown} does not exist, but {} does. The names differ only in letter \
                     case, quote style or Unicode form. Copy that one exactly.",
                    self.roots.shown_path(&path)
                );
                Error::NotFound(Detail::about(shown, message))
            }
            _ => Error::not_found(shown),
        }
    }

    /// Finds an existing file or folder whose name differs from that in `key` only in Unicode form.
    pub fn twin(&self, key: &Key) -> Option<PathBuf> {
        if self.roots.split(key.path())?.1.as_os_str().is_ascii() {
            return None;
        }
        let existing = self.respelled(key, |a, b| a.nfd().eq(b.nfd()))?;
        Some(existing).filter(|path| !key.path().starts_with(path))
    }

    /// Returns as much of the path of `key` as exists, replacing a missing name with one that
    /// `is_alike`.
    fn respelled(&self, key: &Key, is_alike: impl Fn(&str, &str) -> bool) -> Option<PathBuf> {
        let (root, rest) = self.roots.split(key.path())?;
        let (mut folder, mut path) = (self.io.folder(root).ok()?, root.to_owned());
        for name in rest {
            let found = match folder.status(name).ok()? {
                Some(_) => Some(name.to_owned()),
                None => {
                    let (name, names) = (name.to_str()?, folder.names().ok()?);
                    names.into_iter().find(|other| is_alike(name, other)).map(Into::into)
                }
            };
            let Some(found) = found.filter(|name| !is_private(name)) else { break };
            path.push(&found);
            let Ok(Some(child)) = folder.child(&found) else { break };
            folder = child;
        }
        Some(path)
    }
}

/// If `path` looks like a model's mistake, returns a message that explains it and suggests a path.
pub(crate) fn misspelling(path: &Path, working_dir: &Path) -> Option<String> {
    let path = path.to_str().filter(|path| !path.starts_with("./"))?;
    let (first, rest) = path.split_once(['/', '\\']).unwrap_or(("", path));
    let is_name = |name: &str, others: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && name.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
    };
    let variable = first.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    let scheme = first.strip_suffix(':').filter(|name| is_name(name, "+.-"));
    let before_backslash = path.split_once('\\').map(|(folder, _)| working_dir.join(folder));
    let (cause, meant) = if first == "~" || variable.is_some_and(|name| is_name(name, "_")) {
        (format!("starts with `{first}`, which only a shell expands"), rest.to_owned())
    } else if scheme.is_some_and(|name| name.len() == 1) {
        ("starts with a Windows drive letter".into(), rest.replace('\\', "/"))
    } else if scheme.is_some() && (rest.starts_with('/') || first == "file:") {
        let after_host =
            rest.strip_prefix('/').and_then(|it| it.split_once('/')).map_or(rest, |it| it.1);
        ("is a URL".into(), [if first == "file:" { "/" } else { "" }, after_host].concat())
    } else if path.contains(char::is_control) {
        ("has a control character".into(), path.replace(char::is_control, ""))
    } else if before_backslash.is_some_and(|folder| folder.is_dir()) {
        ("has a backslash after the name of a folder".into(), path.replace('\\', "/"))
    } else {
        return None;
    };
    Some(format!(
        "The path {path:?} {cause}, so nothing was created. Did you mean {meant:?}? To create it \
         as it is spelled, put `./` before it."
    ))
}
