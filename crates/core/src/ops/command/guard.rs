//! Refuses a git command that would destroy or commit another live session's uncommitted work.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use super::Runner;
use super::hazard::{Harm, Kind};
use super::reach::Reach;
use super::report::list;
use super::scan::Name;
use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::git::Git;
use crate::ops::authorship::overview;
use crate::ops::presence;

/// A [`Hazard`](super::hazard::Hazard) of one git command in a line.
pub(super) struct Threat {
    pub verb: String,
    pub harm: Harm,
    pub kind: Kind,
    /// Where git runs.
    pub folder: PathBuf,
    /// The files that it names, unless it reaches all.
    pub named: Option<Reach>,
}

pub(super) fn check(engine: &Engine, runner: &Runner, threats: &[Threat]) -> Result<()> {
    let last_commit = threats.iter().rposition(|it| it.harm == Harm::Commits);
    let Some(git) = (!threats.is_empty()).then(|| Git::of(&engine.disk)).flatten() else {
        return Ok(());
    };
    let is_real = |(index, threat): &(usize, &Threat)| {
        // A folder that the line has yet to make, or that a variable names, may be anywhere.
        let is_here = git.name_of(&threat.folder.join("file")).is_some();
        is_here && (threat.harm != Harm::Stages || Some(*index) < last_commit)
    };
    let threats: Vec<_> = threats.iter().enumerate().filter(is_real).map(|it| it.1).collect();
    if threats.is_empty() {
        return Ok(());
    }
    let mut others = overview(engine, runner.terms)?.sessions;
    others.retain(|it| {
        Some(&*it.session) != runner.caller.name() && presence::is_live(engine, &it.session)
    });
    if others.is_empty() {
        return Ok(());
    }

    let status = git.status(None, &[])?;
    let untracked: HashSet<_> =
        status.dirty.iter().filter(|it| it.1.is_none()).map(|it| &it.0[..]).collect();
    let staged: HashSet<_> = status.staged.iter().map(|it| &it.0[..]).collect();
    for threat in threats {
        let names = threat.named.as_ref().map(Reach::matcher);
        let takes = |path: &str| {
            let name = Name::of(&engine.absolute_path(path.as_bytes()));
            let in_git = name.in_git(&git).unwrap_or_default();
            let is_of_kind = match threat.kind {
                Kind::Any => true,
                Kind::Tracked => !untracked.contains(in_git),
                Kind::Untracked => untracked.contains(in_git),
                Kind::Staged => staged.contains(in_git),
            };
            is_of_kind && names.as_ref().is_none_or(|names| names(&name))
        };
        let mut hit = BTreeMap::<_, BTreeSet<_>>::new();
        for other in &others {
            for file in other.files.iter().filter(|it| takes(&it.path)) {
                hit.entry(&*other.session).or_default().insert(file.path.clone());
            }
        }
        if !hit.is_empty() {
            return Err(refusal(threat, hit));
        }
    }
    Ok(())
}

fn refusal(threat: &Threat, hit: BTreeMap<&str, BTreeSet<String>>) -> Error {
    let (verb, effect, instead) = match threat.harm {
        Harm::Destroys => (
            &*threat.verb,
            "take away",
            "To take back only your own work, run `fileward undo` for your last change, or \
             `fileward undo --since 30m` for more. `fileward diff` shows your work.",
        ),
        Harm::Commits | Harm::Stages => (
            "commit",
            "commit",
            "To commit only your own work, run `fileward commit -m MESSAGE`, which needs no `git \
             add`. `fileward diff` shows what that would commit.",
        ),
    };
    let work =
        hit.into_iter().map(|(by, paths)| format!("{by} in {}", list(&Vec::from_iter(paths))));
    Error::Rejected(Detail::new(format!(
        "The command was not run: `git {verb}` would {effect} the uncommitted work of {}. Other \
         agents are working in this tree. {instead}",
        work.collect::<Vec<_>>().join(", and of ")
    )))
}
