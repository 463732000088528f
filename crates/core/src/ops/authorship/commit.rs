//! `commit`: makes a git commit of exactly what `diff` shows.

use std::sync::Arc;

use super::blobs;
use super::diff::{Part, Work};
use crate::api::{CommitRequest, CommitResult, Error, Result};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::git::{Differences, Entry, Git, IndexLock, Made, Plan};
use crate::store::{CommitRecord, Entries};
use crate::terms::Terms;
use crate::text::weave::Revision;

/// Commits the session's work. Returns `None` if another commit got in the way, in which case the
/// caller should try again.
pub fn commit(
    engine: &Engine,
    who: (&Caller, &Terms),
    request: &CommitRequest,
) -> Result<Option<CommitResult>> {
    if request.message.trim().is_empty() || request.message.contains('\0') {
        return Err(Error::invalid(
            "A commit needs a message. It must not be empty or contain a NUL character.",
        ));
    }
    let git = Git::of(&engine.disk).ok_or_else(|| {
        Error::invalid(format!(
            "{} is in no git work tree, so there is nothing to commit to.",
            engine.disk.roots.first().display()
        ))
    })?;
    let Some(lock) = IndexLock::try_take(&git, &engine.disk)? else { return Ok(None) };
    git.require_settled()?;
    let head = git.head()?;
    let base = git.or_empty_tree(head.as_ref().map(|it| &*it.id))?;
    // Both of these spend most of their time waiting for git, so they run side by side.
    let (work, staged) = git.staged_while(&base, || {
        Work::find(engine, who, Some((&git, head.as_ref())), &request.paths)
    });
    let (mut work, staged) = (work?, staged?);
    if work.parts.is_empty() {
        let notices = work.notices.iter().map(|notice| format!("\n{notice}"));
        return Err(Error::invalid(format!(
            "The session {} has no uncommitted work to commit.{}",
            work.session,
            notices.collect::<String>()
        )));
    }
    for Part { file, .. } in &mut work.parts {
        // What is staged may be a draft from before the file last matched HEAD.
        let is_staged = |path| work.survey.name_of(path).is_some_and(|it| staged.contains_key(&it));
        if file.lineage.paths().into_iter().any(is_staged) {
            work.survey.add_skipped(file)?;
        }
    }
    let (plan, files) = (plan(&git, &work, &staged)?, work.describe()?);
    let Some(Made { id, said }) = git.commit(&lock, (&base, &staged), &plan, &request.message)?
    else {
        return Ok(None);
    };

    let (paths, newest) = std::mem::take(&mut work.covered);
    let sessions = work.survey.helpers.iter().cloned().chain([work.session.into()]);
    let commits =
        sessions.map(|session| CommitRecord { session, paths: paths.clone(), newest }).collect();
    // HEAD decides what counts as committed. This record is only a hint for the rare case where
    // HEAD fits two explanations, so a failure to save it is ignored.
    let _ = work.survey.store.save(&Arc::new(Entries { commits, ..Entries::default() }), false);
    work.notices.extend(Some(said).filter(|it| !it.is_empty()));
    Ok(Some(CommitResult { commit: id, files, notices: work.notices }))
}

fn plan(git: &Git, work: &Work, staged: &Differences) -> Result<Plan> {
    let (mut plan, roots) = (Plan::default(), &work.survey.engine.disk.roots);
    let name = |path: &[u8]| work.survey.name_of(path).unwrap_or_default();
    // Files may swap paths, so the plan gets all removals first and these new files afterwards.
    let (mut committed, mut merged_with_staged) = (Vec::new(), Vec::new());
    // For each of `committed`, whether the real index gets the same entry.
    let mut is_indexed = Vec::new();
    for part in &work.parts {
        let (old, new) = (part.file.head.as_ref().map(|it| &it.0.path[..]), part.new.as_ref());
        for path in old.into_iter().chain(new.map(|it| &it.path[..])) {
            let (key, _) =
                roots.resolve(&work.survey.engine.absolute_path(path), Intent::ChangeEntry)?;
            work.survey.terms.permissions.check(roots, None, &key, Intent::ChangeEntry)?;
            plan.unshared.extend((part.file.work.shares().len() == 1).then(|| name(path)));
        }
        plan.committed.extend(old.map(|path| (name(path), None)));
        committed.extend(new.map(|new| {
            (part, Revision { path: new.path.clone(), bytes: (&*new.bytes).into(), mode: new.mode })
        }));

        // After a move, the index may have the file under several of its paths.
        let mut paths = part.file.lineage.paths();
        paths.retain(|path| Some(*path) != old && staged.contains_key(&name(path)));
        // If the file exists but its removal is staged, the next commit would revert this one. So that
        // removal is dropped from the index.
        let is_there = part.file.now.as_ref().is_some_and(|it| Some(&it.0.path[..]) == old);
        let is_as_in_head =
            |path| staged.get(&name(path)).is_none_or(|[_, it]| it.is_none() && is_there);
        let has_nothing_staged = old.map_or(paths.is_empty(), is_as_in_head);
        plan.indexed.extend(old.filter(|_| has_nothing_staged).map(|path| (name(path), None)));
        is_indexed.extend(new.map(|_| has_nothing_staged));
        for path in old.into_iter().chain(paths.into_iter().rev()) {
            let Some([_, Some(entry)]) = staged.get(&name(path)) else { continue };
            if let Some(merged) = on_staged(work, part, (path, entry))? {
                plan.indexed.insert(name(path), None);
                merged_with_staged.extend(merged.map(|new| (part, new)));
            }
        }
    }
    for ((name, entry), is_indexed) in
        blobs::store(git, work, &committed)?.into_iter().zip(is_indexed)
    {
        plan.indexed.extend(is_indexed.then(|| (name.clone(), entry.clone())));
        plan.committed.insert(name, entry);
    }
    plan.indexed.extend(blobs::store(git, work, &merged_with_staged)?);
    Ok(plan)
}

/// Applies the session's work to what someone has staged at `path`. Returns `None` if a different
/// file is staged there, and `Some(None)` if the work removes the file.
fn on_staged(
    work: &Work,
    part: &Part,
    (path, entry): (&[u8], &Entry),
) -> Result<Option<Option<Revision<'static>>>> {
    if !entry.is_file() {
        return Ok(None);
    }
    let Some(state) = work.survey.checked_out(&[(path, entry)])?.pop() else {
        return Ok(None);
    };
    let state =
        work.survey.with_endings_of(state, entry, part.file.now.as_ref().map(|it| &it.0))?;
    let may_be_reused = part.file.lineage.paths().len() > 1 || part.file.lineage.is_displaced;
    let is_same = !may_be_reused || part.file.work.resembles(&state.revision());
    Ok(is_same.then(|| part.file.work.on_staged(&state.revision(), work.session)))
}
