//! Works out what the steps of one call do to its files, without touching the sheet's.

use std::path::PathBuf;
use std::sync::Arc;

use super::Engine;
use super::call::Target;
use super::conclude::{FileChange, Knowledge};
use super::freshness::{Basis, Demand, Need};
use super::plan::{Deed, Plan, Step};
use super::sheet::{Author, Sheet};
use super::stale::Cause;
use crate::api::{Detail, Error, FilesResult, Result};
use crate::hash::Content;
use crate::text::merge::{self, Rebased, Unmerged};
use crate::text::{self, Edited, Encoding, Extent, Options, Refusal, Span};
use crate::version::Version;

/// A file as the steps so far have left it.
struct Draft {
    /// The slot that held it before the call. `None` for a new file.
    origin: Option<usize>,
    bytes: Arc<Vec<u8>>,
    /// If the change is merged: what the caller takes the file to be.
    view: Option<Arc<Vec<u8>>>,
    /// What differs from the start, while a single step knows that.
    spans: Option<Vec<Span>>,
    /// What that step matched.
    matched: Vec<Extent>,
    executable: Option<bool>,
    untouched: bool,
    /// All of its text came from this call, so the caller knows it whole.
    written: bool,
    /// It was given text, which a transform may rewrite.
    transformable: bool,
    encoding: Option<Encoding>,
}

impl Draft {
    fn new(origin: Option<usize>, bytes: Arc<Vec<u8>>) -> Self {
        Self {
            origin,
            bytes,
            view: None,
            spans: Some(Vec::new()),
            matched: Vec::new(),
            executable: None,
            untouched: true,
            written: false,
            transformable: false,
            encoding: None,
        }
    }

    fn replace(&mut self, bytes: impl Into<Arc<Vec<u8>>>, spans: Option<Vec<Span>>) {
        (self.bytes, self.spans) = (bytes.into(), spans.filter(|_| self.untouched));
        (self.untouched, self.matched) = (false, Vec::new());
    }

    fn take_in(&mut self, edited: Edited) {
        let matched = if self.untouched { edited.extents } else { Vec::new() };
        self.replace(edited.bytes, Some(edited.spans));
        self.matched = matched;
    }
}

/// Words a refusal of the text engine, where `action` completes "Cannot ... PATH".
pub(super) fn refused(action: &str, shown: &str, refusal: Refusal, engine: &Engine) -> Error {
    let mut detail = Detail::about(shown, format!("Cannot {action} {shown}: {refusal}"));
    let (variant, edit, lines): (fn(_) -> _, _, _) = match refusal {
        Refusal::NoMatch { edit, lines, .. } => (Error::NoMatch, Some(edit), lines),
        Refusal::Ambiguous { edit, lines, .. } => (Error::Ambiguous, Some(edit), lines),
        Refusal::Overlap { edit, .. } => (Error::Overlap, Some(edit), Vec::new()),
        Refusal::Binary | Refusal::Nul => (Error::Binary, None, Vec::new()),
        Refusal::Encoding(_) => (Error::Encoding, None, Vec::new()),
        Refusal::Invalid(_) => (Error::InvalidRequest, None, Vec::new()),
        Refusal::TooLarge { size } => {
            return Error::file_too_large(shown, size, engine.limits().file_bytes);
        }
    };
    (detail.edit, detail.lines) = (edit, lines);
    variant(detail)
}

fn exists(shown: &str) -> Error {
    let message =
        format!("File {shown} already exists. Update it, delete it first, or choose another path.");
    Error::Exists(Detail::about(shown, message))
}

/// Why a step failed.
enum Failure {
    Refused(Error),
    /// It could not be merged into the file that this slot held before the call.
    Unmerged(usize, Option<merge::Conflict>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Where the steps act, and what they ask of each file as it is before the call.
struct Survey<'a> {
    /// For each step, its slot.
    slots: Vec<usize>,
    /// By slot.
    demands: Vec<Option<Demand<'a>>>,
}

impl Sheet<'_> {
    pub fn change(
        &mut self,
        author: &Author<'_>,
        plan: &mut Plan,
        targets: &[usize],
        paths: &[Target],
    ) -> Result<FilesResult> {
        let Survey { slots, demands } = self.survey(plan, targets);
        let mut bases = vec![Basis::default(); self.slots.len()];
        // A refusal names every file that fails, so the others go on.
        let (mut refusals, mut failed) = (Vec::new(), vec![false; self.slots.len()]);
        for (slot, demand) in demands.iter().enumerate() {
            let Some(demand) = demand else { continue };
            let writable = self.require_writable(slot);
            match writable.and_then(|()| self.assess(author, slot, *demand, plan.on_stale)) {
                Ok(basis) => bases[slot] = basis,
                Err(refusal) => {
                    refusals.push(refusal);
                    failed[slot] = true;
                }
            }
        }
        let start = |(slot, basis): (usize, &Basis)| {
            let draft =
                Draft::new(Some(slot), self.slots[slot].now.as_ref()?.content.bytes.clone());
            Some(Draft { view: basis.merge_from.as_ref().map(|seen| seen.bytes.clone()), ..draft })
        };
        let mut drafts: Vec<_> = bases.iter().enumerate().map(start).collect();
        let (mut notices, mut order, mut unmerged) = (Vec::new(), Vec::new(), Vec::new());
        for (step, &slot) in plan.steps.iter_mut().zip(&slots) {
            let destination = if let Deed::Rename { to } = step.deed { targets[to] } else { slot };
            order.extend([slot, destination]);
            if !failed[slot] && !failed[destination] {
                match self.step(step, (slot, destination), paths, &mut drafts, &mut notices) {
                    Ok(()) => continue,
                    Err(Failure::Refused(refusal)) => refusals.push(refusal),
                    Err(Failure::Unmerged(origin, conflict)) => unmerged.push((origin, conflict)),
                }
            }
            (failed[slot], failed[destination]) = (true, true);
        }

        let demands = self.survey(plan, targets).demands;
        let out_of_date = unmerged.iter().map(|(origin, conflict)| {
            let cause = conflict.as_ref().map_or(Cause::Stale, Cause::Conflict);
            self.refuse(
                author,
                *origin,
                &bases[*origin],
                demands[*origin].unwrap_or_default(),
                cause,
            )
        });
        if let Some(refusal) = refusals.into_iter().chain(out_of_date).reduce(Error::and) {
            return Err(refusal);
        }
        let mut survives = vec![false; drafts.len()];
        drafts
            .iter()
            .flatten()
            .filter_map(|draft| draft.origin)
            .for_each(|origin| survives[origin] = true);
        let (mut changes, mut replaced) = (Vec::new(), Vec::new());
        for slot in order {
            let node = self.slots[slot]
                .now
                .as_ref()
                .filter(|_| !std::mem::replace(&mut survives[slot], true));
            let mut draft = drafts[slot].take();
            match (node, &mut draft) {
                // Deleted and added again, it is the same file with other text.
                (Some(node), Some(draft)) if draft.origin.is_none() && !node.is_link() => {
                    (draft.origin, draft.spans) = (Some(slot), None);
                    let kept = !author.dry_run && demands[slot].is_some_and(|demand| demand.kept);
                    replaced.extend(kept.then(|| node.content.clone()));
                }
                (Some(_), _) => changes.push(FileChange::removal(slot)),
                _ => {}
            }
            if let Some(draft) = draft {
                let basis = draft.origin.map(|at| bases[at].clone()).unwrap_or_default();
                changes.push(self.settle(author, slot, draft, &basis, &mut notices)?);
            }
        }
        self.to_keep.extend(replaced);
        Ok(self.conclude(author, changes, None, notices))
    }

    /// Follows each file through the moves and removals, so that all are checked before any step.
    fn survey<'a>(&self, plan: &'a Plan, targets: &[usize]) -> Survey<'a> {
        let mut holds: Vec<_> = (0..self.slots.len()).map(Some).collect();
        let mut survey = Survey { slots: Vec::new(), demands: vec![None; self.slots.len()] };
        for step in &plan.steps {
            let taken_link =
                step.link.map(|link| targets[link]).filter(|link| holds[*link] != Some(*link));
            let slot = taken_link.unwrap_or(targets[step.target]);
            survey.slots.push(slot);
            let Some(origin) = holds[slot] else { continue };
            let node = self.slots[origin].now.as_ref();
            let (need, content) = match &step.deed {
                Deed::Create(_) if node.is_some() => continue,
                // A link has no text to lose.
                _ if node.is_some_and(|node| node.is_link()) => (Need::Nothing, None),
                Deed::Edit(..) | Deed::Hunks(_) | Deed::Create(_) => (Need::Fresh, None),
                Deed::Write { force: false, content, .. } => (Need::Whole, Some(&**content)),
                Deed::Remove => (Need::Removal, None),
                Deed::Write { .. }
                | Deed::Append(_)
                | Deed::Update(_)
                | Deed::SetExecutable(_)
                | Deed::Rename { .. } => (Need::Nothing, None),
            };
            let demand = survey.demands[origin].get_or_insert_default();
            (demand.need, demand.content) = (demand.need.max(need), content.or(demand.content));
            demand.encoding = step.encoding.or(demand.encoding);
            match step.deed {
                Deed::Remove => {
                    // Whatever else the call does to it, a stale file is not merged away.
                    demand.need = if demand.need == Need::Whole { need } else { demand.need };
                    holds[slot] = None;
                }
                Deed::Rename { to } => holds[targets[to]] = holds[slot].take(),
                _ => {}
            }
        }
        let removed = survey
            .demands
            .iter()
            .enumerate()
            .filter(|(_, demand)| demand.is_some_and(|demand| demand.need == Need::Removal));
        let kept = self.keeps_all(removed.map(|(slot, _)| slot));
        survey.demands.iter_mut().flatten().for_each(|demand| demand.kept = kept);
        for (target, version) in &plan.versions {
            let slot = targets[*target];
            if !self.slots[slot].now.as_ref().is_some_and(|node| node.is_link()) {
                survey.demands[slot].get_or_insert_default().version = Some(*version);
            }
        }
        survey
    }

    pub fn require_writable(&self, slot: usize) -> Result<()> {
        let (shown, node) = (&self.slots[slot].shown, &self.slots[slot].now);
        if node.as_ref().is_some_and(|node| node.mode & 0o222 == 0) {
            let message = format!(
                "File {shown} is read-only. If it is meant to change, make it writable first."
            );
            return Err(Error::PermissionDenied(Detail::about(shown, message)));
        }
        Ok(())
    }

    /// Refuses a new file whose path is probably a mistake.
    fn require_creatable(&self, path: &Target, drafts: &[Option<Draft>]) -> Result<()> {
        let shown = self.engine.shown(&path.key);
        if let Some(message) = &path.misspelling {
            return Err(Error::InvalidRequest(Detail::about(shown, message)));
        }
        let is_vacated = |twin: &&PathBuf| {
            self.slots
                .iter()
                .zip(drafts)
                .any(|(it, draft)| it.key.path() == *twin && draft.is_none())
        };
        let Some(twin) = path.twin.as_ref().filter(|twin| !is_vacated(twin)) else { return Ok(()) };
        let message = format!(
            "{} already exists, and {shown} differs from it only in Unicode form. Copy the existing \
             name exactly.",
            self.engine.disk.roots.relative(twin).display()
        );
        Err(Error::Exists(Detail::about(shown, message)))
    }

    /// Runs one step on the drafts. Only a move has a `destination` that is not its `slot`.
    fn step(
        &self,
        step: &mut Step,
        (slot, destination): (usize, usize),
        paths: &[Target],
        drafts: &mut [Option<Draft>],
        notices: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let shown = &self.slots[slot].shown;
        let existed = drafts[slot].is_some();
        let creates = match &step.deed {
            Deed::Edit(edits, _) => edits[0].old_string.is_empty(),
            Deed::Hunks(_) | Deed::SetExecutable(_) | Deed::Remove | Deed::Rename { .. } => false,
            Deed::Create(_) if existed => return Err(exists(shown).into()),
            Deed::Create(_) | Deed::Write { .. } | Deed::Append(_) | Deed::Update(_) => true,
        };
        if !existed && !creates {
            return Err(self.engine.disk.not_found(&self.slots[slot].key).into());
        } else if self.slots[slot].now.is_none() && !existed {
            self.require_creatable(&paths[step.target], drafts)?;
        }
        let mut draft = drafts[slot].take().unwrap_or_else(|| Draft::new(None, Arc::default()));
        let is_link = draft
            .origin
            .and_then(|origin| self.slots[origin].now.as_ref())
            .is_some_and(|node| node.is_link());
        let max_len = self.engine.limits().file_bytes;
        let options = Options { encoding: step.encoding, verbatim: step.verbatim, max_len };
        let (origin, hash) = (draft.origin.unwrap_or(slot), self.hash(slot));
        let failure = |unmerged| match unmerged {
            Unmerged::Conflict(conflict) => Failure::Unmerged(origin, Some(conflict)),
            Unmerged::Unseen => Failure::Unmerged(origin, None),
            Unmerged::Refused(refusal) => {
                // Knowing that a file is binary is all that there is to know before replacing it.
                let known = hash.filter(|_| matches!(refusal, Refusal::Binary));
                let mut error = refused("change", shown, refusal, self.engine);
                error.detail_mut().version = known.map(|hash| Version::new(hash, true).to_string());
                Failure::Refused(error)
            }
        };
        match &mut step.deed {
            Deed::Remove => return Ok(()),
            Deed::Rename { .. } if drafts[destination].is_some() => {
                return Err(exists(&self.slots[destination].shown).into());
            }
            Deed::Rename { to } if self.slots[destination].now.is_none() => {
                self.require_creatable(&paths[*to], drafts)?;
            }
            Deed::Rename { .. } => {}
            _ if is_link => {
                let message = format!(
                    "{shown} is a link that this same call moved there. Change its target in another call."
                );
                return Err(Error::InvalidRequest(Detail::about(shown, message)).into());
            }
            Deed::SetExecutable(executable) => draft.executable = Some(*executable),
            Deed::Create(bytes) => {
                draft.replace(bytes.clone(), None);
                (draft.written, draft.transformable) = (true, true);
            }
            Deed::Append(bytes) => {
                let end = draft.bytes.len();
                let spans = (!bytes.is_empty())
                    .then(|| vec![Span { old: end..end, new: end..end + bytes.len() }]);
                draft.replace([&draft.bytes[..], bytes].concat(), spans);
                draft.view = draft.view.map(|view| [&view[..], bytes].concat().into());
            }
            Deed::Update(update) => {
                draft.replace(update(existed.then_some(&draft.bytes[..]))?, None)
            }
            Deed::Edit(..) | Deed::Hunks(_) | Deed::Write { .. } => {}
        }
        if let Some(change) = step.change() {
            let mut edited = match &draft.view {
                None => change.apply(&draft.bytes, options).map_err(|it| failure(it.into()))?,
                Some(view) => {
                    let Rebased { edited, view } =
                        change.rebase(view, &draft.bytes, options).map_err(failure)?;
                    draft.view = Some(view.into());
                    edited
                }
            };
            let prefix = if self.slots.len() > 1 { format!("{shown}: ") } else { String::new() };
            notices.extend(edited.notices.drain(..).map(|notice| format!("{prefix}{notice}")));
            draft.take_in(edited);
            let is_write = matches!(step.deed, Deed::Write { .. });
            draft.written |= !existed || is_write;
            draft.transformable = !step.verbatim;
        }
        draft.encoding = step.encoding.or(draft.encoding);
        drafts[destination] = Some(draft);
        Ok(())
    }

    /// Turns a draft into the file's new bytes, and says what its caller knows of them.
    fn settle(
        &self,
        author: &Author<'_>,
        slot: usize,
        mut draft: Draft,
        basis: &Basis,
        notices: &mut Vec<String>,
    ) -> Result<FileChange> {
        let shown = &self.slots[slot].shown;
        let mut knowledge = if draft.written { Knowledge::All } else { Knowledge::from(basis) };
        if let (Some(base), Some(origin), Some(seen), Some(view)) =
            (&basis.merge_from, draft.origin, &basis.seen, draft.view.take())
        {
            let by = self.blame(author, origin, Some(seen.origin()), seen.at).phrase();
            let diff = self.diff_since(origin, base, draft.encoding);
            notices.push(format!("{shown} was changed since you read it{by}. Your change was merged with this one:\n{diff}"));
            knowledge = Knowledge::Merged {
                seen: seen.clone(),
                base: base.clone(),
                view: Content::new(view),
            };
        }
        if draft.transformable {
            match self.transform(slot, &draft) {
                Ok(Some(bytes)) => draft.replace(bytes, None),
                Ok(None) => {}
                Err(why) => notices
                    .push(format!("{shown} was stored without its transform, which failed: {why}")),
            }
        }
        let limit = self.engine.limits().file_bytes;
        if draft.bytes.len() > limit {
            return Err(Error::file_too_large(shown, draft.bytes.len() as u64, limit));
        }
        let Draft { origin, bytes, spans, matched, encoding, executable, .. } = draft;
        Ok(FileChange {
            from: origin,
            to: Some((slot, bytes)),
            spans,
            matched,
            encoding,
            executable,
            mode: None,
            knowledge,
            rested_on_whole: basis.whole,
        })
    }

    /// The embedder's rewrite of the text, in the file's own encoding and line endings.
    fn transform(&self, slot: usize, draft: &Draft) -> Result<Option<Vec<u8>>, String> {
        let Some(transform) = &self.engine.options.transform else { return Ok(None) };
        let text =
            text::decode(&draft.bytes, draft.encoding).map_err(|refusal| refusal.to_string())?;
        let transformed = transform(self.slots[slot].key.path(), &text)?;
        if transformed == text {
            return Ok(None);
        }
        let max_len = self.engine.limits().file_bytes;
        let options = Options { encoding: draft.encoding, verbatim: false, max_len };
        let edited = text::write(&draft.bytes, &transformed, options);
        edited.map(|edited| Some(edited.bytes)).map_err(|refusal| refusal.to_string())
    }
}
