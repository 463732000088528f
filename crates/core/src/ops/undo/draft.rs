//! The state of one file while an undo takes back its changes one by one.
//!
//! If the session has reformatted the file since, that formatting is lifted out first and put back
//! afterwards, so that it does not cause a conflict.

use super::past::Past;
use crate::commit::Identity;
use crate::hash::Content;
use crate::mode;
use crate::rules::undo::{self, Obstacle};
use crate::rules::working_set::{File, FileChange, FileId};
use crate::store::{ChangeRecord, Credit, FileRecord};
use crate::text::{Extent, Span, layout};

pub(super) struct Draft<'a> {
    /// The file's path in the working set, or `None` if the undo brings back a removed file.
    pub origin: Option<FileId>,
    /// The file's current path and content in the undo, or `None` once it is removed.
    pub now: Option<(FileId, File)>,
    /// The paths under which the history knows the file.
    pub paths: Vec<&'a [u8]>,
    /// The lines that the undone change matched, if only one change is undone in this file.
    pub matched: Vec<Extent>,
    /// Whose work the undone changes were. This is `None` until the first one is taken back.
    pub credit: Option<Credit>,
    /// Whether some formatting should have been taken back, but stays because its lines were edited
    /// later.
    pub keeps_formatting: bool,
    /// A known text of the file, from which earlier ones are rebuilt: the one on disk, or the one
    /// that it had when it was removed.
    pub known: Option<Content>,
    /// The formatting that has been lifted out. Each entry has the texts with and without it, and
    /// the spans in which they differ.
    lifted: Vec<([Content; 2], Vec<Span>)>,
    /// The formatting of the rows from this one on has been lifted.
    lifted_from: u64,
}

impl<'a> Draft<'a> {
    pub fn new(now: Option<(FileId, File)>, path: &'a [u8]) -> Self {
        Self {
            origin: now.as_ref().map(|(id, _)| *id),
            known: now.as_ref().map(|(_, file)| file.content.clone()),
            now,
            paths: vec![path],
            matched: Vec::new(),
            credit: None,
            keeps_formatting: false,
            lifted: Vec::new(),
            lifted_from: u64::MAX,
        }
    }

    /// Takes back what `change` did to this file, which leaves the file at the path `home`.
    pub fn reverse(
        &mut self,
        (change, record): (&ChangeRecord, &'a FileRecord),
        home: FileId,
        past: &Past,
        is_task: bool,
    ) -> Result<(), Obstacle> {
        if !self.paths.contains(&&record.path[..]) {
            self.paths.push(&record.path);
        }
        let known = self.known.clone();
        let recall = |hash| past.text((&record.path, record.row), hash, known.as_ref());
        let attempt = |draft: &Self| {
            undo::reverse(record, draft.now.as_ref().map(|(_, file)| file), (home, home), recall)
        };
        let mut reversal = attempt(self);
        if is_task && reversal.is_err() && self.lift_formatting(change, record.row, past) {
            reversal = attempt(self);
        }
        if let (true, Err(Obstacle::Conflict(_)), Some((_, now))) = (is_task, &reversal, &self.now)
            && let Some(loose) = undo::reverse_loosely(record, now, home, recall)
        {
            self.keeps_formatting |= loose.is_ok();
            reversal = loose;
        }
        let FileChange { to, matched, mode, executable, .. } = reversal?;
        self.matched =
            if self.credit.is_none() && self.lifted.is_empty() { matched } else { vec![] };
        self.credit = self.credit.filter(|it| *it == Credit::Own).or(Some(record.credit));
        let mode = self.now.as_ref().map(|(_, file)| file.mode).or(mode).unwrap_or(mode::USUAL);
        let mode = executable.map_or(mode, |it| mode::with_executable(mode, it));
        let file =
            |bytes| File { content: Content::new(bytes), mode, identity: Identity::New(None) };
        self.now = to.map(|(id, bytes)| (id, file(bytes)));
        if self.known.is_none() {
            self.known = self.now.as_ref().map(|(_, file)| file.content.clone());
        }
        Ok(())
    }

    /// Lifts out the formatting that the session of `change` made after `row`, and returns whether
    /// there was any. Lifting all of it is safer than guessing which parts a merge depends on.
    fn lift_formatting(&mut self, change: &ChangeRecord, row: u64, past: &Past) -> bool {
        let (Some((_, file)), Some(session)) = (&mut self.now, change.by.as_deref()) else {
            return false;
        };
        let count = self.lifted.len();
        let later = past.staying(&self.paths, row, std::mem::replace(&mut self.lifted_from, row));
        let own = later.iter().filter(|it| it.by.as_deref() == Some(session));
        let own = own.filter(|it| it.credit == Credit::Own);
        for [old, new] in own.filter_map(|row| past.sides(row, self.known.as_ref())) {
            let parts = layout::parts(&old.bytes, &new.bytes).formatting;
            if !parts.is_empty() {
                let (bytes, spans) =
                    layout::take_back([&old.bytes, &new.bytes], &parts, &file.content.bytes);
                let formatted = std::mem::replace(&mut file.content, Content::new(bytes));
                self.lifted.push(([formatted, file.content.clone()], spans));
            }
        }
        self.lifted.len() > count
    }

    /// Puts the lifted formatting back, wherever the undo has not changed its lines.
    pub fn restore_formatting(&mut self) {
        let Some((_, file)) = &mut self.now else { return };
        for ([with, without], spans) in self.lifted.drain(..).rev() {
            let (bytes, _) =
                layout::take_back([&with.bytes, &without.bytes], &spans, &file.content.bytes);
            file.content = Content::new(bytes);
        }
    }
}
