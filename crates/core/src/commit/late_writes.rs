//! Saves what another program wrote to a file just after a commit replaced that file.
//!
//! A commit notices every program that opened the file before the rename. This module handles a
//! program that had looked up the name by then, but finished opening the file a moment later.

use std::fs::File;
use std::io::{self, Seek};
use std::time::{Duration, Instant};

use crate::fs::{Disk, Loaded, OpenPath};
use crate::sys::Writers;

/// A shell's `>>` closes the file at once, so a program that takes longer will not end soon.
const PATIENCE: Duration = Duration::from_secs(1);

impl Disk {
    /// Looks at `replaced`, which held `loaded`, and gives a notice if it has been written to.
    pub(super) fn save_late_writes(
        &self,
        path: &OpenPath,
        replaced: &File,
        loaded: &Loaded,
    ) -> Option<String> {
        let start = Instant::now();
        while Writers::exist(replaced) && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        let is_open = start.elapsed() >= PATIENCE && Writers::exist(replaced);
        let now = self.io.status(replaced).ok()?;
        if !is_open
            && (now.size, now.modified) == (loaded.bytes.len() as u64, loaded.status.modified)
        {
            return None;
        }
        let save = || -> io::Result<_> {
            (&mut &*replaced).rewind()?;
            let bytes = self.io.read(replaced, now.size, u64::MAX)?;
            match bytes.strip_prefix(&loaded.bytes[..]) {
                Some([]) if !is_open => Ok(None),
                Some(added) if path.folder.append(path.name(), added).is_ok() => {
                    Ok(Some("What it added is now at the end.".into()))
                }
                _ => {
                    let name = format!("{:016x}.late", crate::hash::unique());
                    Ok(Some(format!("Its bytes are kept in {}.", self.keep_copy(&name, &bytes)?)))
                }
            }
        };
        let saved = save()
            .unwrap_or_else(|cause| Some(format!("Its bytes could not be kept: {cause}.")))?;
        let still = if is_open { " It still has the old file open: start it again." } else { "" };
        Some(format!(
            "Another program wrote to {} just as it was replaced. {saved}{still}",
            path.shown
        ))
    }
}
