//! Replaces or removes a file by a rename, without losing another program's write.

use std::fs::File;
use std::io;

use crate::fs::{Disk, Loaded, OpenPath, Sibling};
use crate::sys::Writers;

impl Disk {
    /// Renames the sibling `new` over `file`, or removes `file` if `new` is `None`. Returns false
    /// and changes nothing if a program that takes no lock has changed, opened or replaced the
    /// file.
    pub(super) fn replace(
        &self,
        path: &OpenPath,
        file: &mut Option<File>,
        loaded: &Loaded,
        new: Option<Sibling>,
    ) -> io::Result<bool> {
        let (folder, name, aside) =
            (&path.folder, path.name(), path.sibling(new.unwrap_or(Sibling::New)));
        let writers = file.as_ref().map_or(Writers::Unknown, Writers::of);
        if !self.is_unchanged(path, file.as_ref(), loaded)? || writers.any() {
            return Ok(false);
        }
        match new {
            None => folder.rename(name, &aside)?,
            Some(_) if folder.exchange(name, &aside)? => {}
            Some(_) if folder.moves_open_files_aside() => {
                #[allow(clippy::drop_non_drop, reason = "it is a lease on Linux")]
                drop(writers);
                *file = None;
                return folder.rename(&aside, name).map(|()| true);
            }
            Some(_) => return folder.rename(&aside, name).map(|()| true),
        }
        // The old file can still be put back, as the read lease holds up anyone who is opening it.
        let is_foreign =
            folder.status(&aside).is_ok_and(|it| it.is_some_and(|it| it.id != loaded.status.id));
        let put_back = || match new {
            None => folder.rename_exclusively(&aside, name),
            Some(_) => folder.exchange(name, &aside),
        };
        if (is_foreign || writers.any()) && put_back().unwrap_or(false) {
            return Ok(false);
        }
        // If this fails, the sibling is cleared like one that a crash has left.
        let _ = folder.remove(&aside);
        Ok(true)
    }
}
