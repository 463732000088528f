//! Ties the steps of a change to the files of a working set, and works out how much of each file
//! the caller must have read.

use super::freshness::{Demand, Need};
use super::working_set::{FileId, PerFile, WorkingSet};
use crate::api::{Error, StepKind};
use crate::text::Encoding;
use crate::version::Version;

/// A step, with its paths as files of the working set.
pub(crate) struct PlannedStep<'a> {
    pub kind: &'a mut StepKind,
    pub file: FileId,
    /// The symbolic link that led to `file`. An earlier step may remove or move that link.
    pub link: Option<FileId>,
    /// Where a move puts the file.
    pub destination: Option<FileId>,
    /// The file that a copy is made from.
    pub source: Option<FileId>,
    pub encoding: Option<Encoding>,
    pub verbatim: bool,
    /// The error to give if the step would create a file, when its path looks like a mistake.
    pub objection: Option<&'a Error>,
    /// The existing file with a look-alike name that caused the objection. The objection lapses if
    /// an earlier step moves that file away.
    pub twin: Option<FileId>,
}

/// If an earlier step removes or moves a symbolic link, makes later steps on that path act on the
/// path itself instead of the link's old target.
pub(crate) fn follow_removed_links(steps: &mut [PlannedStep], files: &WorkingSet) {
    let mut is_replaced = files.map(|_, _| false);
    for step in steps {
        step.file = step.link.filter(|link| is_replaced[*link]).unwrap_or(step.file);
        if matches!(step.kind, StepKind::Remove)
            || step.destination.is_some_and(|to| to != step.file)
        {
            is_replaced[step.file] = true;
        }
    }
}

/// Works out what the steps need of each file as it is before the call, so that all files can be
/// checked before any step runs. `keeps` says whether the history would keep that many removed
/// bytes.
pub(crate) fn demands<'s>(
    steps: &'s [PlannedStep],
    versions: &[(FileId, Version)],
    files: &WorkingSet,
    keeps: impl Fn(usize) -> bool,
) -> PerFile<Option<Demand<'s>>> {
    // For each path, where the file that is there now came from.
    let mut origins = files.map(|id, _| Some(id));
    let mut demands = files.map(|_, _| None::<Demand>);
    for step in steps {
        let Some(origin) = origins[step.file] else { continue };
        let (need, content) = match &*step.kind {
            kind if kind.needs_free_path() && files[origin].now.is_some() => continue,
            // A link has no text to lose.
            _ if files[origin].is_link() => (Need::Nothing, None),
            StepKind::Edit(..) | StepKind::Hunks(_) => (Need::Edit, None),
            StepKind::Create { .. } | StepKind::Copy { .. } => (Need::Edit, None),
            StepKind::Write { force: false, content } => (Need::Write, Some(content.as_bytes())),
            StepKind::WriteBytes { force: false, bytes } => (Need::Write, Some(&bytes[..])),
            StepKind::Remove => (Need::Removal, None),
            _ => (Need::Nothing, None),
        };
        let demand = demands[origin].get_or_insert_default();
        // A removal overrides the other needs, so that a stale file is refused instead of being
        // merged and then deleted.
        demand.need = if need == Need::Removal { need } else { demand.need.max(need) };
        demand.is_unmergeable |= matches!(step.kind, StepKind::WriteBytes { .. });
        demand.content = content.or(demand.content);
        match step.destination {
            Some(to) => origins[to] = origins[step.file].take(),
            None if matches!(step.kind, StepKind::Remove) => origins[step.file] = None,
            None => {}
        }
    }
    let removed = demands.iter().filter(|(_, it)| it.is_some_and(|it| it.need == Need::Removal));
    if keeps(files.size_of(removed.map(|(id, _)| id))) {
        let removals = demands.0.iter_mut().flatten().filter(|it| it.need == Need::Removal);
        removals.for_each(|demand| demand.need = Need::KeptRemoval);
    }
    for &(file, version) in versions {
        // A dry run gives each version under the path that its file has afterwards.
        let was_shown = |id: &FileId| version.shown_on == Some(Version::short(files[*id].hash()));
        let is_free = files[file].now.is_none();
        let is_made_anew = || steps.iter().any(|step| step.file == file && step.kind.creates());
        let file = match origins[file] {
            None if version.is_missing() && is_made_anew() => continue,
            _ if version.shown_on.is_none() || version.is_missing() => file,
            Some(origin) if is_free || was_shown(&origin) => origin,
            _ => file,
        };
        if !files[file].is_link() {
            demands[file].get_or_insert_default().version = Some(version);
        }
    }
    demands
}
