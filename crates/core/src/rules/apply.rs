//! Runs the steps of one call on its files in memory. The working set is not changed: the outcome
//! is a list of drafts, which the caller enters if no step failed.

use std::sync::Arc;

use super::plan::PlannedStep;
use super::working_set::{FileChange, FileId, PerFile, WorkingSet};
use crate::api::{Detail, Error, StepKind};
use crate::hash::Hash;
use crate::text::merge::{Conflict, Rebased, Unmerged};
use crate::text::{self, Edited, Options, Refusal, Span};
use crate::version::Version;

/// The state in which the freshness check has left a file, before any step runs.
#[derive(Clone)]
pub(crate) enum Start {
    /// The file has not changed since the caller saw it.
    Fresh,
    /// The caller saw these older bytes, so its change must be merged into the current ones.
    Merging(Arc<Vec<u8>>),
    /// The file is refused already. The steps on the other files still run, so that one error can
    /// name every file that fails.
    Refused,
}

/// A file as the steps have left it.
#[derive(Default)]
pub(crate) struct Draft {
    pub change: FileChange,
    /// If the change was merged, the text that the caller believes the file to have.
    pub view: Option<Arc<Vec<u8>>>,
    /// Whether all of the text came from this call, so that the caller knows the whole file.
    pub written: bool,
    /// Whether the call gave the file text that a transform may rewrite.
    pub transformable: bool,
    /// Whether the file was deleted and added again. It then counts as the same file with new text.
    pub replaced: bool,
    /// The file that this one is a copy of, if no earlier step had changed the original.
    pub copy_of: Option<FileId>,
    is_touched: bool,
}

/// Why a step failed.
#[derive(Debug)]
pub(crate) enum Obstacle {
    Refused(Error),
    Missing(FileId),
    /// The step could not be merged into this file. If there is no `Conflict`, the step depends on
    /// text that was added after the caller's read.
    Unmerged(FileId, Option<Conflict>),
}

/// The outcome of a call's steps: a draft for each file in the order of the steps, or the obstacles
/// that stopped them.
#[derive(Default)]
pub(crate) struct Applied {
    pub drafts: Vec<Draft>,
    pub notices: Vec<String>,
    pub obstacles: Vec<Obstacle>,
}

impl Draft {
    pub fn bytes(&self) -> &[u8] {
        self.change.to.as_ref().map_or(&[], |(_, bytes)| bytes)
    }

    /// Gives the file new bytes. `spans` are kept only for the first step that changes the file,
    /// because those of a later step are not relative to the original bytes.
    pub fn replace(&mut self, bytes: Arc<Vec<u8>>, spans: Option<Vec<Span>>) {
        let is_first = !std::mem::replace(&mut self.is_touched, true);
        self.change.to.iter_mut().for_each(|to| to.1 = bytes.clone());
        (self.change.spans, self.change.matched) = (spans.filter(|_| is_first), Vec::new());
    }

    fn at(file: FileId, from: Option<FileId>, bytes: Arc<Vec<u8>>) -> Self {
        let change = FileChange {
            from,
            to: Some((file, bytes)),
            spans: Some(Vec::new()),
            ..FileChange::default()
        };
        Self { change, ..Self::default() }
    }
}

/// Turns a refusal of the text layer into an error. `action` is the verb in "Cannot ACTION PATH".
pub(crate) fn refused(action: &str, shown: &str, refusal: Refusal, max_len: usize) -> Error {
    let mut detail = Detail::about(shown, format!("Cannot {action} {shown}: {refusal}"));
    let (variant, edit, lines): (fn(_) -> _, _, _) = match refusal {
        Refusal::NoMatch { edit, lines, .. } => (Error::NoMatch, Some(edit), lines),
        Refusal::Ambiguous { edit, lines, .. } => (Error::Ambiguous, Some(edit), lines),
        Refusal::Overlap { edit, .. } => (Error::Overlap, Some(edit), Vec::new()),
        Refusal::Binary | Refusal::Nul => (Error::Binary, None, Vec::new()),
        Refusal::Encoding(_) => (Error::Encoding, None, Vec::new()),
        Refusal::Invalid(_) => (Error::InvalidRequest, None, Vec::new()),
        Refusal::TooLarge { size } => return Error::file_too_large(shown, size, max_len),
    };
    (detail.edit, detail.lines) = (edit, lines);
    variant(detail)
}

/// Runs the steps. No file may grow past `max_len` bytes.
pub(crate) fn apply(
    steps: &mut [PlannedStep],
    files: &WorkingSet,
    starts: &PerFile<Start>,
    max_len: usize,
) -> Applied {
    let drafts = files.map(|id, entry| {
        let draft = Draft::at(id, Some(id), entry.now.as_ref()?.content.bytes.clone());
        let view = if let Start::Merging(seen) = &starts[id] { Some(seen.clone()) } else { None };
        Some(Draft { view, ..draft })
    });
    let mut state = State { files, drafts, max_len, applied: Applied::default() };
    let mut failed = starts.map(|_, start| matches!(start, Start::Refused));
    for step in steps.iter_mut() {
        let (file, destination) = (step.file, step.destination.unwrap_or(step.file));
        if failed[file]
            || failed[destination]
            || state.run(step).map_err(|it| state.applied.obstacles.push(it)).is_err()
        {
            (failed[file], failed[destination]) = (true, true);
        }
    }

    let State { mut drafts, mut applied, .. } = state;
    let mut is_gone = files.map(|_, entry| entry.now.is_some());
    drafts
        .0
        .iter()
        .flatten()
        .flat_map(|draft| draft.change.from)
        .for_each(|from| is_gone[from] = false);
    for file in steps.iter().flat_map(|step| [step.file].into_iter().chain(step.destination)) {
        let mut draft = drafts[file].take();
        match &mut draft {
            _ if !std::mem::take(&mut is_gone[file]) => {}
            Some(Draft { change, replaced, .. })
                if change.from.is_none() && change.copied.is_none() && !files[file].is_link() =>
            {
                (change.from, change.spans, *replaced) = (Some(file), None, true);
            }
            _ => {
                let change = FileChange { from: Some(file), ..FileChange::default() };
                applied.drafts.push(Draft { change, ..Draft::default() });
            }
        }
        applied.drafts.extend(draft);
    }
    applied
}

struct State<'a> {
    files: &'a WorkingSet,
    /// What is at each path after the steps so far.
    drafts: PerFile<Option<Draft>>,
    max_len: usize,
    applied: Applied,
}

impl State<'_> {
    fn run(&mut self, step: &mut PlannedStep) -> Result<(), Obstacle> {
        let (file, destination) = (step.file, step.destination.unwrap_or(step.file));
        let existing = match self.drafts[file].is_some() && !step.kind.needs_free_path() {
            true => self.drafts[file].take(),
            false if step.kind.creates() => None,
            false => return Err(Obstacle::Missing(file)),
        };
        let existed = existing.is_some();
        if !existed || destination != file {
            self.require_free(step, destination).map_err(Obstacle::Refused)?;
        }
        let mut draft = existing.unwrap_or_else(|| Draft::at(file, None, Arc::default()));
        match step.kind {
            StepKind::Remove => return Ok(()),
            StepKind::Rename { .. } => draft.change.to.iter_mut().for_each(|to| to.0 = destination),
            _ if draft.change.from.is_some_and(|from| self.files[from].is_link()) => {
                let shown = &self.files[file].shown;
                let message = format!(
                    "{shown} is a link that this same call moved there. Change its target in another call."
                );
                return Err(Obstacle::Refused(Error::InvalidRequest(Detail::about(
                    shown, message,
                ))));
            }
            StepKind::SetExecutable(executable) => draft.change.executable = Some(*executable),
            StepKind::Create { bytes, is_formattable } => {
                // Deleting a file and adding it again is a write.
                if let Some(old) = self.files[file].now.as_ref().filter(|_| !step.verbatim) {
                    let (old, shown) = (&old.content.bytes, &self.files[file].shown);
                    text::refuse_placeholder(old, bytes, &text::spans(old, bytes)).map_err(
                        |it| Obstacle::Refused(refused("replace", shown, it, self.max_len)),
                    )?;
                }
                draft.replace(bytes.clone(), None);
                (draft.written, draft.transformable) = (true, *is_formattable);
            }
            StepKind::WriteBytes { bytes, .. } => {
                draft.replace(bytes.clone(), None);
                (draft.written, draft.transformable) = (true, false);
            }
            StepKind::Copy { .. } => self.copy(step.source.unwrap_or(file), &mut draft)?,
            StepKind::Append(bytes) => {
                let end = draft.bytes().len();
                let spans = (!bytes.is_empty())
                    .then(|| vec![Span { old: end..end, new: end..end + bytes.len() }]);
                draft.replace([draft.bytes(), bytes].concat().into(), spans);
                draft.view = draft.view.map(|view| [&view[..], bytes].concat().into());
            }
            StepKind::Update(update) => {
                draft.replace(
                    update(existed.then_some(draft.bytes())).map_err(Obstacle::Refused)?.into(),
                    None,
                );
            }
            StepKind::Edit(..) | StepKind::Hunks(_) | StepKind::Write { .. } => {
                self.change_text(step, &mut draft)?;
                draft.written |= !existed || matches!(step.kind, StepKind::Write { .. });
                draft.transformable = !step.verbatim;
            }
        }
        draft.change.encoding = step.encoding.or(draft.change.encoding);
        self.drafts[destination] = Some(draft);
        Ok(())
    }

    fn copy(&self, source: FileId, draft: &mut Draft) -> Result<(), Obstacle> {
        let original = self.drafts[source].as_ref().ok_or(Obstacle::Missing(source))?;
        let (bytes, FileChange { from, mode, .. }) =
            (original.change.to.as_ref(), &original.change);
        let found = from.and_then(|from| self.files[from].now.as_ref());
        if found.is_some_and(|file| file.is_link()) {
            return Err(Obstacle::Refused(Error::not_a_file(&self.files[source].shown, "a link")));
        }
        draft.replace(bytes.map(|(_, bytes)| bytes.clone()).unwrap_or_default(), None);
        // A copy of a private file stays private. It gets no set-id bit.
        draft.change.mode = found.map(|file| file.mode & 0o100_777).or(*mode);
        (draft.copy_of, draft.written) =
            (from.filter(|_| !original.is_touched), original.written && original.view.is_none());
        draft.change.copied = Some(Hash::of(draft.bytes()));
        Ok(())
    }

    /// Refuses to put a file where one exists already, or under a name that is probably a mistake.
    fn require_free(&self, step: &PlannedStep, path: FileId) -> Result<(), Error> {
        let entry = &self.files[path];
        if self.drafts[path].is_some() {
            let message = format!(
                "File {} already exists. Update it, delete it first, or choose another path.",
                entry.shown
            );
            return Err(Error::Exists(Detail::about(&entry.shown, message)));
        }
        let applies =
            entry.now.is_none() && step.twin.is_none_or(|twin| self.drafts[twin].is_some());
        step.objection.filter(|_| applies).map_or(Ok(()), |objection| Err(objection.clone()))
    }

    fn change_text(&mut self, step: &PlannedStep, draft: &mut Draft) -> Result<(), Obstacle> {
        let Some(change) = step.kind.text_change() else { return Ok(()) };
        let options =
            Options { encoding: step.encoding, verbatim: step.verbatim, max_len: self.max_len };
        let (entry, origin) = (&self.files[step.file], draft.change.from.unwrap_or(step.file));
        let outcome = match draft.view.take() {
            None => change.apply(draft.bytes(), options).map_err(Unmerged::Refused),
            Some(view) => {
                change.rebase(&view, draft.bytes(), options).map(|Rebased { edited, view }| {
                    draft.view = Some(view.into());
                    edited
                })
            }
        };
        let Edited { bytes, spans, extents, notices, .. } =
            outcome.map_err(|unmerged| match unmerged {
                Unmerged::Conflict(conflict) => Obstacle::Unmerged(origin, Some(conflict)),
                Unmerged::Unseen => Obstacle::Unmerged(origin, None),
                Unmerged::Refused(refusal) => {
                    // A binary file cannot be read as text, so the error gives the version that a
                    // `write` needs to replace it.
                    let known = entry.hash().filter(|_| matches!(refusal, Refusal::Binary));
                    let mut error = refused("change", &entry.shown, refusal, self.max_len);
                    error.detail_mut().version =
                        known.map(|hash| Version::new(hash, true).to_string());
                    Obstacle::Refused(error)
                }
            })?;
        let prefix =
            if self.files.0.len() > 1 { format!("{}: ", entry.shown) } else { String::new() };
        self.applied.notices.extend(notices.into_iter().map(|notice| format!("{prefix}{notice}")));
        draft.replace(bytes.into(), Some(spans));
        draft.change.matched = if draft.change.spans.is_some() { extents } else { Vec::new() };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::freshness::Need;
    use crate::rules::plan::demands;
    use crate::text::{Against, Edit};

    fn edit(old: &str, new: &str) -> StepKind {
        StepKind::Edit(vec![Edit::new(old, new)], Against::Previous)
    }

    /// Builds steps from a file's index, the index of a move's destination, and the kind of step.
    fn plan(steps: &mut [(usize, Option<usize>, StepKind)]) -> Vec<PlannedStep<'_>> {
        let (link, encoding, verbatim, objection, twin) = Default::default();
        let steps = steps.iter_mut().map(|(file, to, kind)| PlannedStep {
            source: None,
            kind,
            file: FileId(*file),
            destination: to.map(FileId),
            link,
            encoding,
            verbatim,
            objection,
            twin,
        });
        steps.collect()
    }

    fn run(files: &[Option<&str>], steps: &mut [(usize, Option<usize>, StepKind)]) -> Applied {
        let files = WorkingSet::of(files);
        apply(&mut plan(steps), &files, &files.map(|_, _| Start::Fresh), usize::MAX)
    }

    #[test]
    fn an_edit_follows_its_file_through_a_move_and_needs_a_read_of_the_source() {
        let mut steps =
            [(0, Some(1), StepKind::Rename { to: "1".into() }), (1, None, edit("a", "b"))];
        let [draft] = &run(&[Some("a"), None], &mut steps).drafts[..] else {
            panic!("not one change")
        };
        assert_eq!(
            (draft.change.from, draft.change.to.clone()),
            (Some(FileId(0)), Some((FileId(1), b"b".to_vec().into())))
        );
        let needs = demands(&plan(&mut steps), &[], &WorkingSet::of(&[Some("a"), None]), |_| true)
            .map(|_, it| it.map(|it| it.need));
        assert_eq!(needs.0, [Some(Need::Edit), None]);
    }

    #[test]
    fn a_file_that_is_deleted_and_added_again_stays_the_same_file() {
        let create = StepKind::Create { bytes: b"b".to_vec().into(), is_formattable: true };
        let mut steps = [(0, None, StepKind::Remove), (0, None, create)];
        let [draft] = &run(&[Some("a")], &mut steps).drafts[..] else { panic!("not one change") };
        assert!(draft.replaced && draft.change.from == Some(FileId(0)) && draft.bytes() == b"b");
    }

    #[test]
    fn every_file_that_fails_is_reported_once() {
        let mut steps =
            [(0, None, edit("x", "y")), (0, None, edit("y", "z")), (1, None, StepKind::Remove)];
        let obstacles = run(&[Some("a"), None], &mut steps).obstacles;
        assert!(matches!(
            obstacles[..],
            [Obstacle::Refused(Error::NoMatch(_)), Obstacle::Missing(FileId(1))]
        ));
    }
}
