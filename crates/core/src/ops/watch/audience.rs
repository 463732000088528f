//! Narrows events down for one subscriber: to the files that its policy shows and, if it asks, to
//! those that its session has read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::tail::briefly;
use crate::api::Change;
use crate::engine::Engine;
use crate::ops::history::{listed, rfc3339};
use crate::ops::visible::Visible;
use crate::store::ChangeRecord;
use crate::terms::Terms;

/// Something that has happened, before it is narrowed to a subscriber.
pub struct Entry(pub(super) Kind);

pub(super) enum Kind {
    /// A change through fileward. Its id is 0 if the history lacks it.
    Change(ChangeRecord),
    /// Writes by other programs: when they were noticed, and the paths as the store has them.
    Outside(u64, Vec<Vec<u8>>),
    /// Why events may be missing. The flag is true if this affects only other programs' writes.
    Missed(String, bool),
}

impl Entry {
    pub(super) fn missed(reason: impl Into<String>) -> Self {
        Self(Kind::Missed(reason.into(), false))
    }

    /// An entry saying that some writes of other programs may go unreported.
    pub fn missed_outside(reason: impl Into<String>) -> Self {
        Self(Kind::Missed(reason.into(), true))
    }
}

/// An entry as one subscriber sees it.
pub enum Seen {
    /// A change through fileward. Its id is 0 if the history lacks it.
    Change(Change),
    /// When other programs' writes were noticed, and their paths.
    Outside(String, Vec<String>),
    /// Why entries may be missing.
    Missed(String),
}

/// A subscriber's choices.
pub struct Audience {
    /// The terms of the subscriber's handle, which include its policy.
    pub terms: Arc<Terms>,
    /// Whether the subscriber asked for other programs' writes.
    pub outside: bool,
    /// If set, the subscriber gets only the files that this session has read.
    pub reader: Option<Reader>,
}

/// A session, whether or not it is open.
pub struct Reader {
    /// The session's name.
    pub name: String,
    /// Whether the session's stamps are kept in the store.
    pub is_lasting: bool,
}

impl Audience {
    /// Turns entries into this subscriber's events. `read` has the paths of the stamps that its
    /// session holds in memory.
    pub fn events(
        &self,
        engine: &Engine,
        entries: &[Entry],
        mut read: BTreeSet<PathBuf>,
    ) -> Vec<Seen> {
        let mut events = Vec::new();
        let lasting = self.reader.as_ref().filter(|it| it.is_lasting && !entries.is_empty());
        if let Some((reader, store)) = lasting.zip(engine.store.as_deref()) {
            match briefly(store, |store| store.stamped_paths(&reader.name)) {
                Ok(paths) => read.extend(paths.iter().map(|path| engine.absolute_path(path))),
                Err(error) => events.push(Seen::Missed(error.to_string())),
            }
        }
        // The path may be a folder. It then sorts right before its contents, so the next read path
        // tells whether any is inside it.
        let is_wanted = |path: &Vec<u8>| {
            self.reader.is_none() || {
                let path = engine.absolute_path(path);
                read.range(path.clone()..).next().is_some_and(|it| it.starts_with(&path))
            }
        };
        let mut visible = Visible::new(engine, &self.terms);
        events.extend(entries.iter().filter_map(|entry| match &entry.0 {
            Kind::Change(change) => {
                let mut change = change.clone();
                // A session always gets its own changes, because such a change may have removed its
                // stamp or not have set it yet.
                if self.reader.as_ref().is_none_or(|it| Some(&it.name) != change.by.as_ref()) {
                    change.files.retain(|it| it.source.iter().chain([&it.path]).any(is_wanted));
                }
                visible.paths_of(change).map(|change| listed(engine, change)).map(Seen::Change)
            }
            Kind::Outside(time, paths) if self.outside => {
                let paths = paths.iter().filter(|path| is_wanted(path) && visible.shows(path));
                let paths: Vec<_> = paths.map(|it| String::from_utf8_lossy(it).into()).collect();
                (!paths.is_empty()).then(|| Seen::Outside(rfc3339(*time), paths))
            }
            Kind::Missed(reason, is_outside) if self.outside || !is_outside => {
                Some(Seen::Missed(reason.clone()))
            }
            _ => None,
        }));
        events
    }
}
