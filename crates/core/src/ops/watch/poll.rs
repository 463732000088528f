//! Notices that another process may have written to the store, without opening it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::fs::Disk;
use crate::store::Records;
use crate::sys::Status;

/// `git init` moves the store, so its place is looked up again this often.
const RELOCATE: Duration = Duration::from_secs(2);

/// A file's identity, size and modification time. The `ctime` is left out, because it changes when
/// root merely opens the store.
type Mark = ((u64, u64), u64, (i64, i64));

pub(super) struct Poll {
    files: Vec<PathBuf>,
    located: Instant,
    marks: Vec<Option<Mark>>,
    /// When the marks last changed, and how long after that the next look is due.
    changed: Instant,
    recheck: Duration,
}

impl Poll {
    pub fn new() -> Self {
        let (now, (files, marks, recheck)) = (Instant::now(), Default::default());
        Self { files, located: now, marks, changed: now, recheck }
    }

    /// Whether to query the history now.
    ///
    /// Unchanged marks prove nothing: timestamps are coarse, SQLite's log is overwritten in place,
    /// and a commit becomes visible only some time after its last write. So each change of the
    /// marks is followed by more queries, at doubling intervals.
    pub fn is_due(&mut self, disk: &Disk, store: &dyn Records) -> bool {
        if self.files.is_empty() || self.located.elapsed() > RELOCATE {
            let folders = disk.store_folders();
            self.files = folders.iter().flat_map(|folder| store.files_in(folder)).collect();
            self.located = Instant::now();
        }
        let statuses = self.files.iter().map(|file| Status::of(file).ok());
        self.note(
            statuses.map(|it| it.map(|it| (it.id, it.size, it.modified))).collect(),
            Instant::now(),
        )
    }

    fn note(&mut self, marks: Vec<Option<Mark>>, now: Instant) -> bool {
        if marks != self.marks {
            (self.marks, self.changed, self.recheck) = (marks, now, Duration::ZERO);
        }
        let age = now - self.changed;
        let is_due = age >= self.recheck;
        if is_due {
            self.recheck = age * 2;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_followed_by_ever_rarer_looks() {
        let (mut poll, start) = (Poll::new(), Instant::now());
        let looks = (0..100).filter(|tick| {
            let size = if *tick < 90 { 1 } else { 2 };
            poll.note(vec![Some(((0, 0), size, (0, 0)))], start + Duration::from_secs(*tick))
        });
        assert_eq!(looks.collect::<Vec<_>>(), [0, 1, 2, 4, 8, 16, 32, 64, 90, 91, 92, 94, 98]);
    }
}
