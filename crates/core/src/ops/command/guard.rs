//! Refuses a git command that would destroy or commit another live session's uncommitted work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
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
use crate::store::Touched;

/// A [`Hazard`](super::hazard::Hazard) of one git command in a line.
pub(super) struct Threat {
    pub verb: String,
    pub harm: Harm,
    pub kind: Kind,
    /// The folder in which git runs.
    pub folder: PathBuf,
    /// The files that the command names, or `None` if it may reach any file.
    pub named: Option<Reach>,
}

/// Pairs of a path and a session that has uncommitted work in that file.
type Work = Vec<(String, String)>;

pub(super) fn check(engine: &Engine, runner: &Runner, threats: &[Threat]) -> Result<()> {
    let last_commit = threats.iter().rposition(|it| it.harm == Harm::Commits);
    let Some(git) = (!threats.is_empty()).then(|| Git::of(&engine.disk)).flatten() else {
        return Ok(());
    };
    let is_real = |(index, threat): &(usize, &Threat)| {
        let is_here = git.name_of(&threat.folder.join("file")).is_some();
        is_here && (threat.harm != Harm::Stages || Some(*index) < last_commit)
    };
    let threats: Vec<_> = threats.iter().enumerate().filter(is_real).map(|it| it.1).collect();
    if threats.is_empty() {
        return Ok(());
    }

    let own = runner.caller.name().unwrap_or_default();
    let (helpers, mut verdicts) = (presence::helpers(engine, own), HashMap::new());
    let mut is_guarded = |(_, by): &(String, String)| {
        let judge = || by != own && !helpers.contains(by) && presence::is_live(engine, by);
        *verdicts.entry(by.clone()).or_insert_with(judge)
    };
    let sessions = overview(engine, runner.terms)?.sessions;
    let files =
        sessions.iter().flat_map(|it| it.files.iter().map(|file| (&file.path, &it.session)));
    let seen: Work =
        files.map(|(path, by)| (path.clone(), by.clone())).filter(&mut is_guarded).collect();
    let mut ignored = match threats.iter().any(|it| it.kind == Kind::Ignored) {
        true => ignored_work(engine)?,
        false => Work::new(),
    };
    ignored.retain(is_guarded);
    if seen.is_empty() && ignored.is_empty() {
        return Ok(());
    }

    let name_of = |path: &str| Name::of(&engine.absolute_path(path.as_bytes()));
    let guarded: BTreeSet<_> = seen.iter().map(|(path, _)| name_of(path)).collect();
    let status =
        git.status(None, &Vec::from_iter(guarded.iter().filter_map(|it| it.in_git(&git))))?;
    let untracked: HashSet<_> =
        status.dirty.iter().filter(|it| it.1.is_none()).map(|it| &it.0[..]).collect();
    let staged: HashSet<_> = status.staged.iter().map(|it| &it.0[..]).collect();
    for threat in threats {
        let names = threat.named.as_ref().map(Reach::matcher);
        let takes = |path: &str| {
            let name = name_of(path);
            let in_git = name.in_git(&git).unwrap_or_default();
            let is_of_kind = match threat.kind {
                Kind::Any | Kind::Ignored => true,
                Kind::Tracked => !untracked.contains(in_git),
                Kind::Untracked => untracked.contains(in_git),
                Kind::Staged => staged.contains(in_git),
            };
            is_of_kind && names.as_ref().is_none_or(|names| names(&name))
        };
        let mut hit = BTreeMap::<_, BTreeSet<_>>::new();
        let work = if threat.kind == Kind::Ignored { &ignored } else { &seen };
        for (path, by) in work.iter().filter(|it| takes(&it.0)) {
            hit.entry(&**by).or_default().insert(path.clone());
        }
        if !hit.is_empty() {
            let parent = presence::of(engine, own).and_then(|it| it.0.parent);
            let parent = parent.filter(|it| hit.contains_key(&**it));
            return Err(refusal(threat, hit, &advice(threat, parent, status.position.is_halfway)));
        }
    }
    Ok(())
}

/// The files that git ignores, each with the session that changed it last. git has no copy of them.
fn ignored_work(engine: &Engine) -> Result<Work> {
    let (Some(store), mut work) = (engine.history(), Work::new()) else { return Ok(Work::new()) };
    for Touched { path, .. } in store.touched(None)? {
        let absolute = engine.absolute_path(&path);
        if absolute.is_file() && engine.disk.ignores(&absolute, false) {
            let by = store.rows(&path, 1)?.pop().and_then(|it| it.by);
            work.extend(by.map(|by| (String::from_utf8_lossy(&path).into(), by.to_string())));
        }
    }
    Ok(work)
}

/// What to do instead of the refused command. `parent` is set if the work belongs to the agent that
/// started this one.
fn advice(threat: &Threat, parent: Option<String>, is_halfway: bool) -> String {
    let undo = "To take back only your own work, run `fileward undo` for your last change, or \
                `fileward undo --since 30m` for more. `fileward diff` shows your work.";
    match (threat.harm, parent) {
        (Harm::Destroys, _) if threat.verb == "checkout" => {
            format!("{undo} To change branches, use `git switch`.")
        }
        (Harm::Destroys, _) => undo.into(),
        _ if is_halfway => "Unstage those files, `git add` only the ones that you have resolved, \
                            and then go on."
            .into(),
        (_, Some(parent)) => format!(
            "To commit your own work, run `fileward commit -m MESSAGE`. For that of the agent \
             which started you, run `fileward --session {parent} commit -m MESSAGE`."
        ),
        _ => "To commit only your own work, run `fileward commit -m MESSAGE`, which needs no `git \
              add`. `fileward diff` shows what that would commit."
            .into(),
    }
}

fn refusal(threat: &Threat, hit: BTreeMap<&str, BTreeSet<String>>, instead: &str) -> Error {
    let verb = if threat.harm == Harm::Stages { "commit" } else { &threat.verb };
    let effect = if threat.harm == Harm::Destroys { "remove" } else { "commit" };
    let work =
        hit.into_iter().map(|(by, paths)| format!("{by} in {}", list(&Vec::from_iter(paths))));
    Error::Rejected(Detail::new(format!(
        "The command was not run: `git {verb}` would {effect} the uncommitted work of {}. Other \
         agents are working in this tree. {instead}",
        work.collect::<Vec<_>>().join(", and of ")
    )))
}
