//! Finds how a path is stored, where a file system takes several spellings for one name.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::sys::{self, Status};

/// Folds a name, so that spellings which differ only in case or Unicode form become equal. A file
/// system may still tell some of them apart, so the result names locks and queues, but never a
/// file.
pub(super) fn fold(name: &OsStr) -> OsString {
    match name.to_str() {
        Some(name) if !name.is_ascii() => {
            // Lower case alone would keep `ς` from `σ`, and `ß` from `ss`.
            let upper = name.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
            upper.flat_map(char::to_lowercase).nfc().collect::<String>().into()
        }
        _ => name.to_ascii_lowercase(),
    }
}

/// Whether the folder of `path` folds names. Where it does not, this takes one system call for a
/// path that is known to exist.
pub(super) fn is_folded(path: &Path, is_there: bool) -> bool {
    if sys::ALWAYS_FOLDS {
        return true;
    }
    if is_there && in_other_case(path).is_some_and(|other| !exists(&other)) {
        return false;
    }
    // A new folder will be like the one that it is made in.
    let folder = path.ancestors().skip(1).find(|folder| exists(folder));
    folder.is_some_and(folds_its_names)
}

fn folds_its_names(folder: &Path) -> bool {
    for name in names(folder) {
        let path = folder.join(&name);
        let Some(other) = in_other_case(&path) else { continue };
        let answers = exists(&other);
        // Two files that differ only in case are both listed.
        let folds = answers && !names(folder).any(|it| Some(&*it) == other.file_name());
        // A name that has gone meanwhile proves nothing.
        if exists(&path) && (!folds || exists(&other)) {
            return folds;
        }
    }
    let device = |folder| Status::of(folder).ok().map(|status| status.id.0);
    sys::has_casefold_flag(folder).unwrap_or_else(|| {
        folder.parent().is_some_and(|up| device(up) == device(folder) && folds_its_names(up))
    })
}

/// The part of `path` that exists, as it is stored, and the rest. `path` has no link on the way,
/// and starts with `known`, which is spelled right.
pub(super) fn stored<'a>(known: &Path, path: &'a Path) -> (PathBuf, &'a Path) {
    let mut stored = known.to_owned();
    let mut rest = path.strip_prefix(known).unwrap_or(path).iter();
    while let Some(name) = rest.clone().next() {
        let Some(name) = stored_name(&stored.join(name)) else { break };
        stored.push(name);
        rest.next();
    }
    (stored, rest.as_path())
}

/// Whether `path` leads to something that is stored under another spelling of its last name.
pub(super) fn is_respelled(path: &Path) -> bool {
    stored_name(path).is_some_and(|name| Some(&*name) != path.file_name())
}

/// The last name of `path` as its folder lists it. `None` if nothing is there.
fn stored_name(path: &Path) -> Option<OsString> {
    let (folder, name) = (path.parent()?, path.file_name()?);
    Status::of(path).ok()?;
    let folded = fold(name);
    if let Some(name) = sys::stored_name(path).filter(|it| fold(it) == folded) {
        return Some(name);
    }
    let mut alike = Vec::new();
    for other in names(folder) {
        if other == name {
            return Some(other);
        }
        alike.extend((fold(&other) == folded).then_some(other));
    }
    // exFAT folds letter by letter, so it may list two that are alike in other ways.
    let letters = |name: &OsStr| -> Vec<String> {
        name.to_string_lossy().chars().map(|it| it.to_uppercase().collect()).collect()
    };
    let closest = alike.into_iter().max_by_key(|other| letters(other) == letters(name));
    Some(closest.unwrap_or_else(|| name.into()))
}

/// `path` with the ASCII letters of its last name in another case. `None` if it has none.
fn in_other_case(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    let cases = [OsStr::to_ascii_uppercase, OsStr::to_ascii_lowercase];
    cases.iter().map(|case| case(name)).find(|it| it != name).map(|it| path.with_file_name(it))
}

fn exists(path: &Path) -> bool {
    Status::of(path).is_ok()
}

fn names(folder: &Path) -> impl Iterator<Item = OsString> {
    folder.read_dir().into_iter().flatten().map_while(Result::ok).map(|entry| entry.file_name())
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn spellings_of_one_name_fold_alike() {
        let alike = [("ReadMe", "README"), ("É", "e\u{301}"), ("ΟΔΟΣ", "οδος"), ("ẞ", "SS")];
        for (one, other) in alike {
            assert_eq!(fold(one.as_ref()), fold(other.as_ref()));
        }
        assert_ne!(fold("é".as_ref()), fold("e".as_ref()));
    }
}
