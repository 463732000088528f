//! Finds out whether all names of a file are inside the roots. Only a search can tell.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use walkdir::WalkDir;

use super::{Key, Roots};
use crate::api::HardLinks;
use crate::sys::Status;

/// How many files' names are remembered.
const MAX_KNOWN: usize = 1024;

/// The policy for links that leave the roots, and the names that earlier searches have found.
#[derive(Default)]
pub(crate) struct Links {
    pub policy: HardLinks,
    known: Mutex<HashMap<(u64, u64), Vec<PathBuf>>>,
}

impl Links {
    pub fn new(policy: HardLinks) -> Self {
        Self { policy, known: Mutex::default() }
    }

    /// Returns the indexes of the `files` that have a hard link outside the roots or in a `.git`.
    pub fn leaving(&self, roots: &Roots, files: &[(&Key, Status)]) -> Vec<usize> {
        let mut search = Search {
            missing: files.iter().map(|(_, it)| (it.id, it.links)).collect(),
            ..Search::default()
        };
        let known = files.iter().filter_map(|(_, it)| self.known.lock().get(&it.id).cloned());
        known.flatten().filter(|path| is_direct(path)).for_each(|path| search.visit(path));

        // The other names are often close by.
        let near = files.first().and_then(|(key, _)| key.path().parent());
        let folders = near.into_iter().chain(roots.all().iter().map(|root| &**root));
        let mut entries = folders.flat_map(|folder| {
            let entries = WalkDir::new(folder).min_depth(1).into_iter();
            entries
                .filter_entry(move |it| it.file_name() != ".git" && Some(it.path()) != near)
                .flatten()
        });
        while !search.missing.is_empty()
            && let Some(entry) = entries.next()
        {
            if entry.file_type().is_file() {
                search.visit(entry.into_path());
            }
        }

        let mut known = self.known.lock();
        if known.len() > MAX_KNOWN {
            known.clear();
        }
        known.extend(search.found);
        (0..files.len()).filter(|index| search.missing.contains_key(&files[*index].1.id)).collect()
    }
}

/// Whether `path` has no symbolic link in it. A folder on the way to a remembered name may have
/// been moved out of the roots and replaced by a link.
fn is_direct(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

#[derive(Default)]
struct Search {
    /// By file, how many of its names are still to be found.
    missing: HashMap<(u64, u64), u64>,
    found: HashMap<(u64, u64), Vec<PathBuf>>,
    /// Each name with its folder, as roots and mounts may show one twice.
    seen: HashSet<((u64, u64), PathBuf)>,
}

impl Search {
    fn visit(&mut self, path: PathBuf) {
        let Ok(Status { id, .. }) = Status::of(&path) else { return };
        if let Some(missing) = self.missing.get_mut(&id)
            && let Some((Ok(folder), name)) = path.parent().map(Status::of).zip(path.file_name())
            && self.seen.insert((folder.id, name.into()))
        {
            *missing -= 1;
            if *missing == 0 {
                self.missing.remove(&id);
            }
            self.found.entry(id).or_default().push(path);
        }
    }
}
