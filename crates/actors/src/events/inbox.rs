//! Holds the paths that the system has reported to one instance, until their writes have settled.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fileward_core::ops::watch::{Outside, Suspect};
use notify::EventKind;
use notify::event::{ModifyKind, RemoveKind, RenameMode};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A path is examined once it has had no report for this long, or has waited ten times as long.
pub(super) const SETTLE: Duration = Duration::from_millis(50);
const MAX_PATHS: usize = 1 << 16;

pub(super) struct Inbox {
    state: Mutex<State>,
    wake: Arc<Notify>,
}

#[derive(Default)]
struct State {
    paths: HashMap<PathBuf, Reports>,
    /// The files that were written only while locked, keyed by the path of the lock's marker.
    locked: HashMap<PathBuf, PathBuf>,
    /// fileward's hidden files that were made and not yet removed.
    markers: HashSet<PathBuf>,
    has_overflowed: bool,
}

/// What was reported of one path.
pub(super) struct Reports {
    first: Instant,
    last: Instant,
    pub is_new: bool,
    pub was_moved: bool,
    pub was_folder: bool,
}

impl Inbox {
    pub fn new(wake: Arc<Notify>) -> Self {
        Self { state: Mutex::default(), wake }
    }

    /// Runs on the watcher's thread, in the order of the writes.
    pub fn report(&self, path: &Path, kind: EventKind) {
        // Each half of a rename has been reported already.
        if kind == EventKind::Modify(ModifyKind::Name(RenameMode::Both)) {
            return;
        }
        let was_moved = matches!(kind, EventKind::Modify(ModifyKind::Name(_)));
        let mut state = self.state.lock();
        if Outside::is_internal(path) {
            if kind.is_create() {
                state.markers.insert(path.into());
            } else if kind.is_remove() || was_moved {
                state.markers.remove(path);
                // The lock's holder made those writes. If they changed nothing, the history has no
                // record of them, and they would be mistaken for another program's.
                state.locked.remove(path).map(|file| state.paths.remove(&file));
            }
            return;
        }
        let marker = Outside::lock_marker(path);
        if state.markers.contains(&marker) && !state.paths.contains_key(path) {
            state.locked.insert(marker, path.into());
        }
        if state.paths.is_empty() {
            self.wake.notify_one();
        }
        let reports = state.add(path.into(), kind.is_create());
        reports.was_moved |= was_moved;
        reports.was_folder |= kind == EventKind::Remove(RemoveKind::Folder);
    }

    /// Adds a file that was found in a new folder, or that could not be judged yet.
    pub fn add(&self, suspect: Suspect) {
        self.state.lock().add(suspect.path, suspect.is_new);
    }

    pub fn overflow(&self) {
        *self.state.lock() = State { has_overflowed: true, ..State::default() };
        self.wake.notify_one();
    }

    pub fn take_overflow(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_overflowed)
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().paths.is_empty()
    }

    /// Takes the paths that have settled. A path whose lock `is_held` stays, and is removed when
    /// that lock is released.
    pub fn take_settled(&self, is_held: impl Fn(&Path) -> bool) -> Vec<(PathBuf, Reports)> {
        let locked = self.state.lock().locked.clone();
        // A killed holder leaves its marker behind, which must not hide later writes.
        let is_dead = |(marker, file): &(PathBuf, PathBuf)| !is_held(file) && marker.exists();
        let dead: Vec<_> = locked.into_iter().filter(is_dead).collect();
        let State { paths, locked, .. } = &mut *self.state.lock();
        for (marker, _) in &dead {
            locked.remove(marker);
        }
        let held: HashSet<_> = locked.values().collect();
        let is_settled =
            |it: &Reports| it.last.elapsed() >= SETTLE || it.first.elapsed() >= SETTLE * 10;
        paths.extract_if(|path, reports| is_settled(reports) && !held.contains(path)).collect()
    }
}

impl State {
    fn add(&mut self, path: PathBuf, is_new: bool) -> &mut Reports {
        if self.paths.len() >= MAX_PATHS {
            *self = Self { has_overflowed: true, ..Self::default() };
        }
        let now = Instant::now();
        let reports =
            Reports { first: now, last: now, is_new, was_moved: false, was_folder: false };
        let reports = self.paths.entry(path).or_insert(reports);
        reports.last = now;
        reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_paths_is_dropped_and_noted_once() {
        let inbox = Inbox::new(Arc::default());
        (0..=MAX_PATHS)
            .for_each(|n| inbox.add(Suspect { path: n.to_string().into(), is_new: true }));
        assert_eq!(inbox.state.lock().paths.len(), 1);
        assert_eq!([inbox.take_overflow(), inbox.take_overflow()], [true, false]);
    }
}
