//! `commit`: makes a git commit of exactly what `diff` shows.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem;

use super::diff::{Part, Work};
use crate::api::{CommitRequest, CommitResult, Error, Result};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::git::{Differences, Entry, Git, IndexLock, Made, Plan};
use crate::store::{CommitRecord, Entries};
use crate::sys::Status;
use crate::terms::Terms;
use crate::text::weave::Revision;

/// Commits the session's work. `None` if another commit is in the way, so that it has to be tried again.
pub fn commit(
    engine: &Engine,
    who: (&Caller, &Terms),
    request: &CommitRequest,
) -> Result<Option<CommitResult>> {
    if request.message.trim().is_empty() || request.message.contains('\0') {
        return Err(Error::invalid("A commit needs a message, with no NUL."));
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
    // Both mostly wait for git.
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
    let (plan, files) = (plan(&git, &work, &staged)?, work.describe()?);
    let Some(Made { id, said }) = git.commit(&lock, (&base, &staged), &plan, &request.message)?
    else {
        return Ok(None);
    };

    let (paths, newest) = std::mem::take(&mut work.covered);
    let sessions = work.survey.helpers.iter().cloned().chain([work.session.into()]);
    let commits =
        sessions.map(|session| CommitRecord { session, paths: paths.clone(), newest }).collect();
    // HEAD says what is committed. This only settles the rare case where two readings fit.
    let _ = work.survey.store.save(&Arc::new(Entries { commits, ..Entries::default() }), false);
    work.notices.extend(Some(said).filter(|it| !it.is_empty()));
    Ok(Some(CommitResult { commit: id, files, notices: work.notices }))
}

fn plan(git: &Git, work: &Work, staged: &Differences) -> Result<Plan> {
    let (mut plan, roots) = (Plan::default(), &work.survey.engine.disk.roots);
    let name = |path: &[u8]| work.survey.name_of(path).unwrap_or_default();
    let mut stored = entries_on_disk(git, work)?;
    store_the_rest(git, work, &mut stored)?;
    // Files may trade places, so all leave before any arrives.
    let (mut committed, mut indexed) = (Vec::new(), Vec::new());
    for part in &work.parts {
        let (old, new) = (part.file.head.as_ref().map(|it| &it.0.path[..]), part.new.as_ref());
        for path in old.into_iter().chain(new.map(|it| &it.path[..])) {
            let (key, _) =
                roots.resolve(&work.survey.engine.absolute_path(path), Intent::ChangeEntry)?;
            work.survey.terms.permissions.check(roots, None, &key, Intent::ChangeEntry)?;
            plan.unshared.extend((part.file.work.shares().len() == 1).then(|| name(path)));
        }
        let store = |new: &Revision| {
            Ok::<_, Error>((name(&new.path), Some(entry_for(git, part, &name(&new.path), new)?)))
        };
        let arrival = new
            .map(|new| {
                stored
                    .remove(&new.path[..])
                    .map_or_else(|| store(new), |it| Ok((name(&new.path), Some(it))))
            })
            .transpose()?;
        plan.committed.extend(old.map(|path| (name(path), None)));
        committed.extend(arrival.clone());

        // After a move, the index may have the file under several of its paths.
        let mut paths = part.file.lineage.paths();
        paths.retain(|path| Some(*path) != old && staged.contains_key(&name(path)));
        // The staged removal of a file that is there would take this commit back.
        let is_there = part.file.now.as_ref().is_some_and(|it| Some(&it.0.path[..]) == old);
        let is_as_in_head =
            |path| staged.get(&name(path)).is_none_or(|[_, it]| it.is_none() && is_there);
        if old.is_some_and(is_as_in_head) || old.is_none() && paths.is_empty() {
            plan.indexed.extend(old.map(|path| (name(path), None)));
            indexed.extend(arrival);
        }
        for path in old.into_iter().chain(paths.into_iter().rev()) {
            let Some([_, Some(entry)]) = staged.get(&name(path)) else { continue };
            if let Some(merged) = on_staged(work, part, (path, entry))? {
                plan.indexed.insert(name(path), None);
                indexed.extend(merged.as_ref().map(store).transpose()?);
            }
        }
    }
    plan.committed.extend(committed);
    plan.indexed.extend(indexed);
    Ok(plan)
}

/// What someone has staged of the file, with the session's work too. `None` if it is another file.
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

/// By stored path, the entries of the files that are committed just as they are on disk. git takes
/// any number of those at once.
fn entries_on_disk(git: &Git, work: &Work) -> Result<HashMap<Vec<u8>, Entry>> {
    let is_plain = |new: &Revision| !crate::mode::is_link(new.mode) && !has_crlf(new);
    let whole = work.parts.iter().filter_map(|part| {
        part.file.now.as_ref().filter(|(now, _)| {
            part.new.as_ref().is_some_and(|new| *new == now.revision() && is_plain(new))
        })
    });
    let whole: Vec<_> = whole
        .filter_map(|(state, status)| Some((work.survey.name_of(&state.path)?, state, status)))
        .filter(|it| !it.0.iter().any(|byte| byte.is_ascii_control() || *byte == b'"'))
        .collect();
    // A file may have been removed since it was read. Then each is stored from memory.
    let blobs =
        git.store_files(&whole.iter().map(|it| &it.0[..]).collect::<Vec<_>>()).unwrap_or_default();
    let unchanged = whole
        .iter()
        .zip(blobs)
        .filter(|((name, _, status), _)| Status::of(&git.absolute(name)).ok() == Some(**status));
    Ok(unchanged
        .map(|((_, state, _), blob)| (state.path.clone(), Entry { mode: state.mode, blob }))
        .collect())
}

/// Adds the entries of the other files, except where [`entry_for`] has to look at the endings.
fn store_the_rest(git: &Git, work: &Work, stored: &mut HashMap<Vec<u8>, Entry>) -> Result<()> {
    let had_crlf =
        |part: &Part| part.file.head.as_ref().is_some_and(|it| has_crlf(&it.0.revision()));
    let rest = work.parts.iter().filter(|part| !had_crlf(part)).flat_map(|part| &part.new);
    let rest: Vec<_> = rest.filter(|new| !stored.contains_key(&new.path[..])).collect();
    let name = |new: &Revision| work.survey.name_of(&new.path).unwrap_or_default();
    let files: Vec<_> = rest.iter().map(|new| (name(new), &new.bytes[..], new.mode)).collect();
    stored.extend(rest.iter().map(|new| new.path.to_vec()).zip(git.store_entries(&files)?));
    Ok(())
}

fn has_crlf(file: &Revision) -> bool {
    memmem::find(&file.bytes, b"\r\n").is_some()
}

fn entry_for(git: &Git, part: &Part, name: &[u8], new: &Revision) -> Result<Entry> {
    // `git add` leaves the endings alone in a file that was committed with CRLF.
    if let Some((head, Some(entry))) =
        part.file.head.as_ref().filter(|it| has_crlf(&it.0.revision()))
        && git.blob(entry)? == *head.content.bytes
    {
        return git.unfiltered_entry(&new.bytes, new.mode);
    }
    git.entry_for(name, &new.bytes, new.mode, true)
}
