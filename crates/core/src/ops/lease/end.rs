//! Runs after a host's own tool has changed files. It records what the tool did, and restores any
//! change of others that the tool erased.
//!
//! While the lease lasts, only that tool can have changed the files. But the lease may run out
//! first, for example while a person is asked for permission. Other changes may then have been made
//! before or after the tool's.

use super::Intended;
use super::before::{Before, LeaseName};
use super::judge::{Text, Texts, Verdict};
use crate::api::{ChangeRequest, FilesResult, Result};
use crate::commit::{Identity, LEASE_MICROS};
use crate::engine::Engine;
use crate::hash::{Content, Hash};
use crate::ops::call_path::Access;
use crate::ops::context::Context;
use crate::ops::explain::MAX_CHANGES;
use crate::ops::file_outcome::FileOutcome;
use crate::ops::operation::{Operation, Prepared};
use crate::ops::outcome::Outcome;
use crate::rules::freshness::Knowledge;
use crate::rules::working_set::{File, FileChange, FileId};
use crate::stamp::now;

/// Records the change that a host has made since [`BeginChange`](super::BeginChange).
pub struct EndChange {
    intended: Intended,
    name: LeaseName,
    has_several_files: bool,
}

impl EndChange {
    /// `call` and `request` must be the same as those given to `BeginChange`.
    pub fn prepare(
        engine: &Engine,
        session: &str,
        call: &str,
        request: ChangeRequest,
    ) -> Result<Prepared<Self>> {
        let name = LeaseName::new(session, call);
        let end = |intended| Self { intended, name, has_several_files: false };
        let mut prepared = super::prepare(engine, request, end)?;
        prepared.operation.has_several_files = prepared.paths.len() > 1;
        Ok(prepared)
    }

    /// Works out the change that the session made, and resets the working set to the state before
    /// it.
    fn outcome(&mut self, context: &mut Context, before: &Before) -> Outcome {
        let on_disk = context.work.files.map(|_, entry| entry.now.clone());
        let mut texts = on_disk.map(|id, file| texts(context, id, before, bytes(file)));
        before.files.iter().for_each(|(id, file)| context.work.files[id].now = file.clone());
        let planned = self.intended.plan.plan(context).ok();
        context.findings.explained.clear();
        let files = planned.as_ref().map_or(&[][..], |it| &it.files);
        files.iter().flat_map(|it| &it.before).for_each(|(id, _)| texts[*id].expected = None);
        for (id, file) in files.iter().flat_map(|it| &it.after) {
            texts[*id].expected = Some(file.content.bytes.clone());
        }

        let is_as_planned = |it: &Texts| it.latest == it.before && it.on_disk == it.expected;
        if let Some(planned) = planned.as_ref().filter(|_| texts.0.iter().all(is_as_planned)) {
            let mut outcome = Outcome { notices: Vec::new(), ..planned.clone() };
            for (id, after) in outcome.files.iter_mut().flat_map(|it| &mut it.after) {
                after.mode = on_disk[*id].as_ref().map_or(after.mode, |it| it.mode);
            }
            outcome.files.retain(|it| !it.is_unchanged());
            return outcome;
        }

        let mut sources = texts.map(|id, _| Some(id));
        for (to, from) in files.iter().map(FileOutcome::paths) {
            let has_moved =
                |from: &FileId| on_disk[*from].is_none() && texts[*from].latest.is_some();
            if let Some(from) = from.filter(has_moved).filter(|_| texts[to].latest.is_none()) {
                (sources[to], sources[from]) = (Some(from), None);
            }
        }
        let is_late = now().saturating_sub(before.started) > LEASE_MICROS;
        let mut outcome = Outcome::default();
        for (id, source) in sources.iter().filter_map(|(id, source)| Some((id, (*source)?))) {
            let Some(like) = on_disk[id].as_ref().or(before.files[source].as_ref()) else {
                continue;
            };
            let Texts { expected, on_disk, .. } = texts[id].clone();
            let texts = Texts { expected, on_disk, ..texts[source].clone() };
            let verdict = texts.judge(self.intended.is_write, is_late);
            outcome.notices.extend(notice(&verdict, &context.work.files[id].shown));
            let (from, to) = match verdict {
                Verdict::Made(from) => (from, texts.on_disk),
                Verdict::Merged(from, to) => (from, to),
                Verdict::TakenBack(theirs) => (theirs.clone(), theirs),
            };
            let knowledge = match files.iter().find(|it| it.paths().0 == id) {
                _ if from != texts.before => Knowledge::Unchanged,
                // The lease was held throughout, so only the host itself can have made the file
                // differ from the plan, for example with a formatter.
                Some(file) if !is_late => file.knowledge.clone(),
                _ => context.fresh_basis(source).knowledge(),
            };
            let old = from.clone().map(|it| File { content: Content::new(it), ..like.clone() });
            context.work.files[source].now = old;
            if from != to || source != id {
                let (from, to) = (from.map(|_| source), to.map(|bytes| (id, bytes)));
                let change =
                    FileChange { from, to, mode: Some(like.mode), ..FileChange::default() };
                outcome.add(&context.work.files, change, knowledge, false);
            }
        }
        outcome
    }
}

fn bytes(file: &Option<File>) -> Text {
    file.as_ref().map(|it| it.content.bytes.clone())
}

/// Collects a file's texts from the history and the disk. `expected` starts as the unchanged text,
/// and the caller corrects it for the files that the request changes.
fn texts(context: &Context, id: FileId, before: &Before, on_disk: Text) -> Texts {
    let origin = before.files[id].as_ref().map(|it| it.content.hash);
    let changes = context.changes_since(id, (origin, before.started), MAX_CHANGES, false);
    let text = |hash: Option<Hash>| match hash {
        _ if hash == origin => bytes(&before.files[id]),
        // If the history has lost a text, use the one on disk, because the lost one cannot be
        // restored.
        hash => hash.and_then(|it| context.recall(id, it).map(|it| it.bytes).or(on_disk.clone())),
    };
    let mut recorded = changes.iter().map(|it| it.after).chain([origin]);
    let latest = text(recorded.next().flatten());
    let gap = changes.iter().zip(recorded).find(|(change, earlier)| change.before != *earlier);
    let gap = gap.map(|(change, earlier)| [text(earlier), text(change.before)]);
    Texts { before: text(origin), expected: text(origin), latest, gap, on_disk }
}

fn notice(verdict: &Verdict, shown: &str) -> Option<String> {
    match verdict {
        Verdict::Made(_) => None,
        Verdict::Merged(..) => Some(format!(
            "{shown} was changed by someone else while your change waited. It now has both changes."
        )),
        Verdict::TakenBack(_) => Some(format!(
            "Your change to {shown} was TAKEN BACK: someone else changed that text while it \
             waited. Read the file, then make your change again."
        )),
    }
}

impl Operation for EndChange {
    type Output = FilesResult;

    fn access(&self) -> Access {
        // A repair may have to remove a file, which only a transaction can.
        if self.has_several_files { Access::Restructure } else { self.intended.plan.access() }
    }

    fn lease(&self) -> Option<u64> {
        Some(self.name.id)
    }

    fn run(&mut self, context: &mut Context) -> Result<FilesResult> {
        let on_disk = context.work.files.map(|_, entry| entry.now.clone());
        let before = self.name.load(context.engine, &context.work.files);
        let outcome = before.map(|it| self.outcome(context, &it)).unwrap_or_default();
        let result = outcome.conclude(context, false);
        // The host has done the writing already, so only a file that needs repair is left for the
        // commit.
        for (id, found) in on_disk.iter() {
            let identity = found.as_ref().map_or(Identity::New(None), |it| it.identity);
            context.work.files[id].now = match context.work.files[id].now.take() {
                now if bytes(&now) == bytes(found) => found.clone(),
                now => now.map(|now| File { identity, ..now }),
            };
        }
        Ok(result)
    }
}
