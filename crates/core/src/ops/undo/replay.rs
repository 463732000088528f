//! Takes back changes newest first, on drafts of the files, and returns the net result.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use super::past::Past;
use crate::hash::Content;
use crate::mode::is_executable;
use crate::rules::undo::Obstacle;
use crate::rules::working_set::{FileChange, FileId, PerFile, WorkingSet};
use crate::store::{ChangeRecord, Credit, FileRecord};

/// One file of a change that could not be taken back.
pub(super) struct Failure<'a> {
    pub record: &'a FileRecord,
    pub change: u64,
    /// The path at which the failure happened.
    pub file: FileId,
    /// An index into the drafts.
    pub draft: usize,
    /// The draft's text at that point. It is `None` if the draft had none, or if its path was
    /// taken.
    pub text: Option<Content>,
    pub obstacle: Obstacle,
}

pub(super) struct Replay<'a> {
    files: &'a WorkingSet,
    pub past: Past<'a>,
    /// The drafts, in the order in which the undo reached their files.
    pub drafts: Vec<Draft<'a>>,
    pub failures: Vec<Failure<'a>>,
    places: PerFile<Place>,
    is_task: bool,
}

/// What a path holds at this point of the replay.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Free,
    Untouched,
    Draft(usize),
    /// A change at this path has failed. Earlier changes there are skipped, as they would only fail
    /// because of it.
    Unknown,
}

impl<'a> Replay<'a> {
    pub fn new(files: &'a WorkingSet, past: Past<'a>, is_task: bool) -> Self {
        let places =
            files.map(|_, it| if it.now.is_some() { Place::Untouched } else { Place::Free });
        Self { files, past, drafts: Vec::new(), failures: Vec::new(), places, is_task }
    }

    /// Takes back a change. For each of its files, `ids` gives the current path and the path that
    /// the file goes back to.
    pub fn reverse(&mut self, change: &'a ChangeRecord, ids: impl Iterator<Item = [FileId; 2]>) {
        let mut arrivals = Vec::new();
        for (record, [file, home]) in change.files.iter().zip(ids) {
            // A removed file comes back as a new draft, whatever is at its path.
            let place = record
                .after
                .map_or(Place::Free, |_| std::mem::replace(&mut self.places[file], Place::Free));
            let index = match place {
                Place::Draft(index) => index,
                Place::Unknown => {
                    (self.places[file], self.places[home]) = (Place::Unknown, Place::Unknown);
                    continue;
                }
                Place::Free | Place::Untouched => {
                    let entry = &self.files[file];
                    let now = entry.now.clone().filter(|_| place == Place::Untouched);
                    self.drafts.push(Draft::new(now.map(|now| (file, now)), &entry.path));
                    self.drafts.len() - 1
                }
            };
            let (draft, mut place) = (&mut self.drafts[index], Place::Draft(index));
            if let Err(obstacle) = draft.reverse((change, record), home, &self.past, self.is_task) {
                // After a conflict, go on with this file, so that the error also lists the
                // collisions of earlier changes.
                if !matches!(obstacle, Obstacle::Conflict(_)) {
                    place = Place::Unknown;
                }
                let text = draft.now.as_ref().map(|(_, file)| file.content.clone());
                let change = change.id;
                self.failures.push(Failure { record, change, file, draft: index, text, obstacle });
            }
            arrivals.extend(record.before.map(|_| (record, home, index, place)));
        }
        // Files may trade places, so new paths are filled only after all old ones have been
        // cleared.
        for (record, file, draft, place) in arrivals {
            if let Place::Untouched | Place::Draft(_) = self.places[file] {
                let (change, obstacle) = (change.id, Obstacle::Overtaken("exists again"));
                self.failures.push(Failure { record, change, file, draft, text: None, obstacle });
            }
            self.places[file] = place;
        }
    }

    /// The net change to each file.
    pub fn net(mut self) -> Vec<FileChange> {
        self.drafts.iter_mut().for_each(Draft::restore_formatting);
        let mode_at = |id: FileId| self.files[id].now.as_ref().map(|file| file.mode);
        // If the undo removes a file and restores one of the same mode at its path, treat the pair
        // as one changed file.
        let removed = self.drafts.iter().filter(|it| self.is_task && it.now.is_none());
        let removed: HashMap<_, _> = removed.filter_map(|it| it.origin.zip(it.credit)).collect();
        let mut replaced = HashSet::new();
        for draft in self.drafts.iter_mut().filter(|it| it.origin.is_none()) {
            if let Some((id, file)) = &draft.now
                && let Some(credit) = removed.get(id).filter(|_| mode_at(*id) == Some(file.mode))
            {
                replaced.insert(*id);
                (draft.origin, draft.matched) = (Some(*id), Vec::new());
                draft.credit = Some(*credit).filter(|it| *it == Credit::Own).or(draft.credit);
            }
        }
        let change = |Draft { origin: from, now, matched, credit, .. }: Draft| {
            if now.is_none() && from.is_none_or(|id| replaced.contains(&id)) {
                return None;
            }
            let (old, new) = (from.and_then(mode_at), now.as_ref().map(|(_, file)| file.mode));
            Some(FileChange {
                from,
                to: now.map(|(id, file)| (id, file.content.bytes)),
                matched,
                mode: new.filter(|_| from.is_none()),
                executable: old.zip(new).filter(|it| it.0 != it.1).map(|it| is_executable(it.1)),
                credit: credit.unwrap_or_default(),
                ..FileChange::default()
            })
        };
        self.drafts.into_iter().filter_map(change).collect()
    }
}
