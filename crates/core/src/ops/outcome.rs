//! Applies what a call did to its batch: the files in memory, the stamps and the history. It also
//! builds the call's result.

use std::sync::Arc;

use super::call_path::Access;
use super::context::Context;
use super::file_outcome::{FileOutcome, bytes};
use super::findings::{ChangedText, Merge};
use super::news;
use super::undo::Undoing;
use crate::api::{FilesResult, ProposedFile, Result};
use crate::hash::Content;
use crate::rules::freshness::Knowledge;
use crate::rules::working_set::{FileChange, WorkingSet};
use crate::store::{ChangeRecord, FileRecord, Summary};
use crate::text::{self};

/// Everything that a call does, before any of it is applied.
#[derive(Clone, Default)]
pub(crate) struct Outcome {
    pub files: Vec<FileOutcome>,
    pub notices: Vec<String>,
    /// Whether the outcome differs from what the request spelled out.
    pub differs: bool,
    pub note: Option<String>,
    pub undoes: Option<Undoing>,
    /// Whether the outcome comes from a proposal, so that the caller may have read its files since.
    pub was_proposed: bool,
    /// The old bytes of files that the call deletes and adds again.
    pub replaced: Vec<Content>,
    /// Files that the call changed, but of which only the hashes are known.
    pub unloaded: Vec<FileRecord>,
}

impl Outcome {
    pub fn add(
        &mut self,
        files: &WorkingSet,
        change: FileChange,
        knowledge: Knowledge,
        rested_on_whole: bool,
    ) {
        self.files.push(FileOutcome::new(files, change, knowledge, rested_on_whole));
    }

    /// Adds a notice that a file gets other text than the caller gave.
    pub fn note_rewritten(&mut self, shown: &str) {
        self.differs = true;
        self.notices.push(format!(
            "{shown} was rewritten after your change, probably by a formatter. The diff shows the \
             outcome."
        ));
    }

    /// The files that the call changes, as hooks see them.
    pub fn proposed(&self, context: &Context) -> Vec<ProposedFile> {
        let changed = self.files.iter().filter(|file| !file.is_unchanged());
        changed.map(|file| file.proposed(context)).collect()
    }

    /// Rebuilds this outcome in a later batch, taking the new bytes from `proposed`, which hooks
    /// may have rewritten.
    pub fn again(&self, context: &Context, proposed: &[ProposedFile]) -> Result<Self> {
        let (files, mut proposed) = (&context.work.files, proposed.iter());
        let mut outcome = Self { files: Vec::new(), ..self.clone() };
        self.undoes.iter().try_for_each(|it| it.require_possible(context))?;
        for file in &self.files {
            file.change.from.iter().try_for_each(|from| files[*from].require_writable())?;
            let to = file.after.as_ref().map(|(id, after)| (*id, after.content.bytes.clone()));
            let mut change =
                FileChange { to, spans: Some(file.spans.clone()), ..file.change.clone() };
            let passed = if file.is_unchanged() { None } else { proposed.next() };
            if let (Some((id, bytes)), Some(new)) =
                (&mut change.to, passed.and_then(|it| it.new.as_ref()))
                && !Arc::ptr_eq(bytes, new)
            {
                outcome.note_rewritten(&files[*id].shown);
                (*bytes, change.spans, change.matched) = (new.clone(), None, Vec::new());
            }
            outcome.add(files, change, file.knowledge.clone(), file.rested_on_whole);
        }
        Ok(outcome)
    }

    /// The access that is needed to apply the outcome.
    pub fn access(&self) -> Access {
        let is_plain = |file: &FileOutcome| match (&file.before, &file.after) {
            (Some((from, before)), Some((to, after))) => from == to && before.mode == after.mode,
            (None, _) => file.change.mode.is_none() && file.change.executable.is_none(),
            (_, None) => false,
        };
        if self.files.iter().all(is_plain) && self.replaced.is_empty() {
            Access::Create
        } else {
            Access::Restructure
        }
    }

    /// Describes the outcome, and makes it part of the batch unless this is a dry run.
    pub fn conclude(mut self, context: &mut Context, dry_run: bool) -> FilesResult {
        let unchanged = self.files.iter().filter(|file| file.is_unchanged()).map(|file| {
            let shown = &context.work.files[file.paths().0].shown;
            format!("{shown} is unchanged: it already matches what you asked for.")
        });
        self.notices.splice(..0, unchanged);
        self.summarise(context, dry_run);
        let files = self.files.iter().map(|file| file.describe(context, dry_run)).collect();
        let targets = self.undoes.iter().flat_map(|it| &it.targets.changes);
        let result = FilesResult {
            files,
            notices: Vec::new(),
            change: None,
            differs: self.differs,
            undoes: targets.map(|target| target.change).collect(),
            undone_note: self.undoes.as_ref().and_then(|it| it.note.clone()),
        };
        if dry_run {
            return FilesResult { notices: self.notices, ..result };
        }
        if self.was_proposed {
            self.files.iter_mut().for_each(|file| file.follow_fresh_stamp(context));
        }
        context.work.removed.append(&mut self.replaced);
        let removed = self
            .files
            .iter()
            .filter(|file| file.after.is_none())
            .filter_map(|file| file.change.from);
        // Keep all of the removed files or none. If they do not all fit, they would push each other
        // out of the store.
        let keeps_removed = context.engine.keeps(context.work.files.size_of(removed));
        // Under a lock, the holder records all changes when it releases. An undo still needs its
        // own record, because the holder cannot tell that it was one.
        match context.attempt.token.as_ref().filter(|_| self.undoes.is_none()) {
            None => self.record(context, keeps_removed),
            Some(lock) if lock.holder.as_deref() == context.caller.name() => {}
            Some(_) if self.files.iter().all(FileOutcome::is_unchanged) => {}
            Some(_) => context.work.unrecorded.push(context.caller.clone()),
        }
        // Files may trade places, so all old paths are cleared before any new one is filled.
        self.files.iter().for_each(|file| file.leave(context, keeps_removed));
        self.files.into_iter().for_each(|file| file.arrive(context));
        FilesResult { notices: self.notices, ..result }
    }

    /// For each file that the change was merged into, a notice of everything that others changed
    /// there.
    pub fn merges(&self, context: &Context) -> Vec<String> {
        let merges = self.files.iter().filter_map(|file| file.merge(context));
        merges.map(|(explain, seen, base)| news::all_changes(&explain, seen, base)).collect()
    }

    /// Works out the summary that other sessions will be told, and the findings for the caller's
    /// own reply.
    fn summarise(&mut self, context: &mut Context, dry_run: bool) {
        let has_history = context.engine.history().is_some();
        let texts: Vec<_> = self
            .files
            .iter()
            .map(|it| ([bytes(&it.before), bytes(&it.after)], &it.spans[..]))
            .collect();
        let mut removed =
            if has_history { news::removed_names(&texts) } else { Vec::new() }.into_iter();
        for file in &mut self.files {
            let (sides, path) = ([bytes(&file.before), bytes(&file.after)], file.paths().0);
            let lines =
                || text::touched_lines(sides[0], sides[1], &file.spans, file.change.encoding);
            let left = if dry_run { &file.before } else { &file.after };
            let merge = file.merge(context).zip(left.as_ref()).and_then(
                |((explain, seen, base), (_, left))| {
                    Merge::new(&explain, (seen, base), &Vec::from_iter(lines()), left.content.hash)
                },
            );
            context.findings.merges.extend(merge);
            // Do not record removed names for an ignored file. It may hold secrets, so the store
            // gets only its changed bytes.
            let removed = removed
                .next()
                .filter(|it| it.is_empty() || !context.is_ignored(path))
                .unwrap_or_default();
            if has_history && context.caller.name().is_some() {
                let text = ChangedText::new(
                    &context.work.files[path].path,
                    sides,
                    &file.spans,
                    removed.clone(),
                );
                context.work.size += text.size();
                context.findings.texts.push(text);
                if context.findings.is_dry_run {
                    let (files, previews) = (&context.work.files, &mut context.findings.previews);
                    if let Some((from, _)) = &file.before {
                        // Another file of the call may have taken its place.
                        previews.entry(files[*from].path.clone()).or_default();
                    }
                    if let Some((to, after)) = &file.after {
                        context.work.size += after.content.bytes.len();
                        previews.insert(files[*to].path.clone(), Some(after.content.bytes.clone()));
                    }
                }
            }
            file.summary = Summary::new(lines(), removed);
        }
    }

    fn record(&mut self, context: &mut Context, keeps_removed: bool) {
        let (mut files, mut delta_bytes) = (std::mem::take(&mut self.unloaded), 0);
        for file in self.files.iter().filter(|file| !file.is_unchanged()) {
            let spans = file.spans.iter().filter(|_| file.after.is_some());
            delta_bytes += spans.map(|span| span.old.len() + span.new.len()).sum::<usize>();
            let is_kept = if file.after.is_some() {
                context.engine.keeps(delta_bytes)
            } else {
                keeps_removed
            };
            let record = file.record(context, is_kept);
            // A creation needs no notice, because undoing it does not need its bytes.
            if !is_kept && file.before.is_some() && context.engine.history().is_some() {
                self.notices.push(too_large_for_history(&record));
            }
            context.work.size += record.delta.as_ref().map_or(0, Vec::len);
            context.work.size += record.snapshot.as_ref().map_or(0, |text| text.bytes.len());
            files.push(record);
        }
        if !files.is_empty() || self.undoes.is_some() {
            let (by, run) = (context.caller.name().map(String::from), context.caller.run.id);
            context.work.entries.changes.push(ChangeRecord {
                by,
                run,
                note: self.note.take().or_else(|| context.terms.note.clone()),
                targets: self.undoes.take().map(|it| it.targets).unwrap_or_default(),
                files,
                ..ChangeRecord::default()
            });
        }
    }
}

pub(super) fn too_large_for_history(record: &FileRecord) -> String {
    let shown = String::from_utf8_lossy(&record.path);
    format!("The change to {shown} is too large for the history, so undo may not take it back.")
}
