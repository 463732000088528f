//! Hides fileward's names from git, through the repository's `info/exclude`.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::names::GIT_PATTERNS;
use super::work_tree::WorkTree;
use crate::sys::{self, Io, unless};

/// How long a check stays valid. A repository may be created, or its exclude list rewritten, while
/// a server runs.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A pause after the list is changed. git reads the list as it starts, so a git command that has
/// just read the old list needs time to finish its scan.
const HEAD_START: Duration = Duration::from_millis(50);

/// When the checks were last reset, and the folders that have been checked since.
#[derive(Default)]
pub(super) struct Excluded(Mutex<(Option<Instant>, HashSet<PathBuf>)>);

impl Excluded {
    /// Makes git overlook the state folder or hidden sibling that is about to be made beside
    /// `path`. Where the repository cannot be written, the call goes on all the same.
    pub fn add(&self, io: &Io, path: &Path) {
        let Some(folder) = path.parent() else { return };
        // Held throughout, so that no other thread makes a name before the list has it.
        let (since, folders) = &mut *self.0.lock();
        if since.is_none_or(|since| since.elapsed() > TRUSTED_FOR) {
            (*since, *folders) = (Some(Instant::now()), HashSet::new());
        }
        if !folders.contains(folder) {
            if let Some(Err(cause)) = WorkTree::around(folder).map(|tree| Self::exclude(io, &tree))
            {
                tracing::warn!(%cause, "cannot add fileward's names to git's info/exclude");
            }
            folders.insert(folder.into());
        }
    }

    fn exclude(io: &Io, tree: &WorkTree) -> io::Result<()> {
        let common_path = tree.common_folder().canonicalize()?;
        let common = io.folder(&common_path)?;
        common.create_folder("info".as_ref(), 0o777)?;
        let mut path = common_path.join("info/exclude");
        // A link in another user's repository must not decide which file this user writes.
        if common.own_status()?.owner.0 == sys::user() {
            path = path.canonicalize().unwrap_or(path);
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        let info = io.folder(parent)?;
        let list = info.open(name)?;
        let text = list.map(|list| io.read(&list, 4096, 16 << 20)).transpose()?;
        let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
        if GIT_PATTERNS.iter().all(|pattern| text.lines().any(|line| line == *pattern)) {
            return Ok(());
        }
        unless(ErrorKind::AlreadyExists, info.create(name, 0o666))?;
        let list = info.open_to_write(name)?;
        // Two processes that get here at once may add the lines twice, which does no harm.
        let lines = format!("\n# fileward's own files\n{}\n", GIT_PATTERNS.join("\n"));
        io.write_at(&list, lines.as_bytes(), io.status(&list)?.size)?;
        std::thread::sleep(HEAD_START);
        Ok(())
    }
}
