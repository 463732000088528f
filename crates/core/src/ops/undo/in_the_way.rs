//! Handles a folder where an undo needs a file, and a file where it needs a folder.
//!
//! No transaction can turn one into the other. So an empty folder is removed beforehand, and
//! anything else has to be undone first.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};

use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::ops::call_path::CallPath;
use crate::rules::authors::Authors;
use crate::store::{ChangeRecord, Filter, Records};

/// Folders that hold no file. Each is listed before the folders inside it.
#[derive(Default)]
pub(super) struct EmptyFolders {
    found: Vec<(PathBuf, Permissions)>,
    are_removed: bool,
}

impl EmptyFolders {
    /// Finds the empty folders at `paths`. Fails if anything else is in the way of undoing the
    /// changes from `oldest` on.
    pub fn at(
        (engine, store): (&Engine, &dyn Records),
        paths: &[CallPath],
        oldest: u64,
        is_dry_run: bool,
    ) -> Result<Self> {
        let mut folders = Self::default();
        let all: HashSet<_> = paths.iter().map(|it| it.key.path()).collect();
        let refuse = |path: &Path, what: &str, advice: &str| {
            let shown = engine.disk.roots.shown_path(path);
            let mut detail = Detail::about(&shown, format!("Cannot undo: {shown} {what}."));
            detail.advise(advice);
            Err(Error::Conflict(detail))
        };
        let refuse_taken = |path: &Path, what: &str| {
            let makers = makers((engine, store), path, oldest)?;
            let advice = match makers.are_recorded() {
                true => "Undo the later change first, by itself, or move it away.",
                false => "Move it away first.",
            };
            refuse(path, &format!("{what}{}", makers.phrase(", added by ")), advice)
        };
        for path in paths.iter().map(|it| it.key.path()) {
            let nearest = path.ancestors().find_map(|it| Some((it, it.symlink_metadata().ok()?)));
            match nearest {
                Some((at, status)) if at != path && status.is_file() => {
                    return refuse_taken(at, "has to be a folder, but a file is in the way");
                }
                Some((at, status)) if at == path && status.is_dir() => {
                    if folders.add(path).is_none() {
                        return refuse_taken(
                            path,
                            "has to be a file, but a folder with files is in the way",
                        );
                    } else if is_dry_run {
                        let advice = "Remove it, or run the real undo, which removes it.";
                        return refuse(path, "is an empty folder, which stops a dry run", advice);
                    }
                }
                _ => {}
            }
        }
        match paths.iter().find_map(|it| folder_among(it.key.path(), &all)) {
            Some(both) => refuse(
                both,
                "is a file in some of these changes and a folder in others",
                "Undo the later changes first, by their ids.",
            ),
            None => Ok(folders),
        }
    }

    /// Adds a folder and those inside it. Returns `None` if it holds anything but folders.
    fn add(&mut self, folder: &Path) -> Option<()> {
        let status = folder.symlink_metadata().ok().filter(|it| it.is_dir())?;
        self.found.push((folder.into(), status.permissions()));
        fs::read_dir(folder).ok()?.try_for_each(|entry| self.add(&entry.ok()?.path()))
    }

    /// Removes the folders. One that has gained a file meanwhile stays, and the undo then fails on
    /// it.
    pub fn remove(&mut self, engine: &Engine) {
        self.are_removed = true;
        for (path, _) in self.found.iter().rev() {
            if let Ok((key, _)) = engine.disk.roots.resolve(path, Intent::ChangeEntry)
                && let Ok(Some(open)) = engine.disk.open_path(&key, None)
            {
                open.folder.remove_empty_folder(open.name());
            }
        }
    }
}

impl Drop for EmptyFolders {
    /// Puts back the folders whose places no file has taken, as after a refusal.
    fn drop(&mut self) {
        for (path, permissions) in self.found.drain(..).filter(|_| self.are_removed) {
            let _ = fs::create_dir(&path).and_then(|()| fs::set_permissions(&path, permissions));
        }
    }
}

fn folder_among<'a>(path: &'a Path, files: &HashSet<&Path>) -> Option<&'a Path> {
    path.ancestors().skip(1).find(|it| files.contains(it))
}

/// Whether one path is a file in some of these changes and a folder in others.
pub(super) fn trade_places(changes: &[ChangeRecord]) -> bool {
    let files = changes.iter().flat_map(|it| &it.files);
    let paths = files.flat_map(|it| it.source.iter().chain([&it.path]));
    let all: HashSet<_> = paths.map(|it| crate::sys::path_from(it)).collect();
    all.iter().any(|it| folder_among(it, &all).is_some())
}

/// The authors of the changes after `oldest` that put files at or below `place`.
fn makers((engine, store): (&Engine, &dyn Records), place: &Path, oldest: u64) -> Result<Authors> {
    let later = store.changes(&Filter { after: oldest, limit: usize::MAX, ..Filter::default() })?;
    let is_maker = |change: &&ChangeRecord| {
        let arrivals = change.files.iter().filter(|it| it.before.is_none() || it.source.is_some());
        let mut paths = arrivals.filter(|it| !it.undone).map(|it| engine.absolute_path(&it.path));
        paths.any(|it| it.starts_with(place) && it.symlink_metadata().is_ok_and(|it| !it.is_dir()))
    };
    Ok(Authors::of_changes(later.iter().filter(is_maker)))
}
