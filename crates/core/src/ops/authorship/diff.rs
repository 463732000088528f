//! `diff`: a session's uncommitted work, and nobody else's.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::survey::{Survey, Surveyed};
use super::trace::State;
use crate::api::{Action, Detail, DiffRequest, DiffResult, Error, FileResult, Result};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::git::{Git, Head};
use crate::ops::presence;
use crate::rules::authors::NO_SESSION;
use crate::stamp::ago;
use crate::store::{Credit, Touched};
use crate::terms::Terms;
use crate::text::{self, weave::Revision};

/// How many files a notice or a conflict names.
const MAX_LISTED: usize = 20;

/// A session's work in one file.
pub(super) struct Part {
    pub file: Surveyed,
    /// The file as HEAD has it, with that work applied. `None` if the work removes it.
    pub new: Option<Revision<'static>>,
}

/// A session's uncommitted work.
pub(super) struct Work<'a> {
    pub survey: Survey<'a>,
    pub session: &'a str,
    pub parts: Vec<Part>,
    /// The paths that were searched, and the id of the newest change when the search began.
    pub covered: (Vec<Vec<u8>>, u64),
    pub notices: Vec<String>,
}

/// Returns the session's changes as a patch against HEAD. Outside git, it shows their net effect.
pub fn diff(engine: &Engine, who: (&Caller, &Terms), request: &DiffRequest) -> Result<DiffResult> {
    let git = Git::of(&engine.disk);
    let head = git.as_ref().map(Git::head).transpose()?.flatten();
    let work =
        Work::find(engine, who, git.as_ref().map(|git| (git, head.as_ref())), &request.paths)?;
    Ok(DiffResult { files: work.describe()?, notices: work.notices })
}

impl<'a> Work<'a> {
    pub fn find(
        engine: &'a Engine,
        (caller, terms): (&'a Caller, &'a Terms),
        git: Option<(&'a Git, Option<&'a Head>)>,
        only: &[PathBuf],
    ) -> Result<Self> {
        let session = caller.name().ok_or_else(|| {
            Error::invalid("This call needs a `session`, to say whose work is meant.")
        })?;
        let survey = Survey {
            session: Some(session),
            helpers: presence::helpers(engine, session),
            claims: !only.is_empty(),
            ..Survey::new(engine, terms, git)?
        };
        let store = survey.store;
        let only = only
            .iter()
            .map(|path| engine.disk.roots.resolve_file_or_folder(path))
            .collect::<Result<Vec<_>>>()?;
        let (newest, mut touched) = (store.newest_change()?, store.touched(Some(session))?);
        for helper in &survey.helpers {
            touched.extend(store.touched(Some(helper))?);
        }
        // Of several entries for one path the last one wins, so those with lost changes go last.
        touched.sort_by_key(|it| it.lost > it.committed);
        let committed = touched.iter().map(|it| it.committed).max().unwrap_or(0);
        let expiry = ago(engine.limits().store_age);
        if only.is_empty() && caller.last_unrecorded(engine, expiry)? > committed.max(expiry) {
            return Err(Error::invalid(
                "A change of this session may be missing from the history, or is still under way, so some \
                 of its work may be unknown. To use only what is recorded, give the paths, or `.` for all files.",
            ));
        }
        let mut lineages = survey.lineages(touched.iter().map(|it| it.path.clone()))?;
        let mut foreign = Vec::new();
        lineages.retain(|it| {
            let is_inside =
                git.is_none() || it.paths().into_iter().all(|path| survey.name_of(path).is_some());
            foreign.extend(
                (!is_inside && is_within(engine, &only, &it.paths())).then(|| it.path.clone()),
            );
            is_inside
        });
        // Files that have swapped paths can only be told apart together, so those all stay for now.
        let has_moves = lineages.iter().any(|it| it.paths().len() > 1);
        lineages.retain(|it| has_moves || is_within(engine, &only, &it.paths()));
        let paths =
            lineages.iter().map(|it| it.paths()).filter(|paths| is_within(engine, &only, paths));
        let covered = (paths.flatten().map(Vec::from).collect(), newest);
        let mut files = survey.differing(lineages)?;
        let homes: BTreeSet<_> =
            files.iter().filter_map(|it| Some(it.head.as_ref()?.0.path.clone())).collect();
        files.retain(|it| is_within(engine, &only, &it.lineage.paths()));

        let mut work = Self { survey, session, parts: Vec::new(), covered, notices: Vec::new() };
        work.leave_out(foreign, "they are outside this work tree");
        work.take(files, &touched.iter().map(|it| (&it.path[..], it)).collect())?;
        work.require_free_paths(homes)?;
        work.notices.extend(work.dependencies()?);
        Ok(work)
    }

    fn take(&mut self, files: Vec<Surveyed>, touched: &HashMap<&[u8], &Touched>) -> Result<()> {
        let (session, is_in_git) = (self.session, self.survey.git.is_some());
        let (mut unclaimed, mut conflict) = (Vec::new(), Detail::new(""));
        for mut file in files {
            self.require_covered(&mut file, touched)?;
            let shares = file.work.shares();
            let by_command = |row: &crate::store::PathRow| {
                row.credit == Credit::Unclaimed
                    && self.survey.is_own(row.by.as_deref())
                    && !row.is_committed
            };
            if !self.survey.claims
                && shares.contains_key(&None)
                && file.trace.rows().any(by_command)
            {
                unclaimed.push(file.lineage.path.clone());
            }
            if !shares.contains_key(&Some(session))
                || is_in_git && file.head.is_none() && self.is_ignored(&file)
            {
                continue;
            }
            if is_in_git {
                self.note_foundations(&file, &mut conflict);
            }
            let new = match is_in_git {
                true => file.work.on_head(session),
                false => file.now.as_ref().map(|it| it.0.revision().into_owned()),
            };
            let part = Part { file, new };
            if part.old(session, is_in_git) != part.new {
                self.parts.push(part);
            }
        }
        self.leave_out(unclaimed, "they changed while a command of this session ran, but may be someone else's work. Give their paths to take them");
        if conflict.message.is_empty() {
            return Ok(());
        }
        conflict
            .message
            .insert_str(0, "This session's work builds on uncommitted work of others:\n");
        conflict.advise("Let that be committed first, or give the paths of the other files.");
        Err(Error::Conflict(conflict))
    }

    fn is_ignored(&self, file: &Surveyed) -> bool {
        let engine = self.survey.engine;
        let key = engine
            .disk
            .roots
            .resolve(&engine.absolute_path(&file.lineage.path), Intent::ChangeEntry);
        key.is_ok_and(|(key, _)| engine.disk.is_ignored(&key))
    }

    /// Fails if the session may have uncommitted work in the file that the history no longer covers.
    fn require_covered(
        &self,
        file: &mut Surveyed,
        touched: &HashMap<&[u8], &Touched>,
    ) -> Result<()> {
        if self.survey.git.is_some() && !file.work.starts_too_late() {
            return Ok(());
        }
        file.lineage.deepen(self.survey.store, if file.trace.is_cut { usize::MAX } else { 0 })?;
        let older = file.lineage.rows.iter().rev().skip(file.trace.depth);
        let is_cut_off = older.into_iter().any(|it| {
            self.survey.is_own(it.by.as_deref()) && it.credit == Credit::Own && !it.is_committed
        });
        let is_lost = |path| touched.get(path).is_some_and(|it| it.lost > it.committed);
        if !is_cut_off && !file.lineage.paths().into_iter().any(is_lost) {
            return Ok(());
        }
        let shown = String::from_utf8_lossy(&file.lineage.path);
        Err(Error::InvalidRequest(Detail::about(
            &shown,
            format!(
                "The history no longer has all of this session's changes to {shown}, so its work there cannot be \
             told from others'. Use git for that file, or give the paths of the other files."
            ),
        )))
    }

    /// Adds to `conflict` each uncommitted change of others that the session's lines build on.
    fn note_foundations(&self, file: &Surveyed, conflict: &mut Detail) {
        let shown = String::from_utf8_lossy(&file.lineage.path);
        for (step, line) in file.work.foundations(self.session) {
            let row = file.trace.row(step).filter(|row| row.credit == Credit::Own);
            let by = row.and_then(|row| row.by.as_deref());
            let who = match row {
                Some(row) => {
                    format!("{} in change {}", by.unwrap_or(NO_SESSION), row.change)
                }
                None => "something outside fileward, such as a person's editor".into(),
            };
            if conflict.message.lines().count() < MAX_LISTED {
                conflict.message += &format!("- {shown}, line {line}: by {who}.\n");
            }
            let mut names: Vec<_> =
                conflict.by.iter().flat_map(|names| names.split(", ")).chain(by).collect();
            names.sort_unstable();
            names.dedup();
            conflict.by = Some(names.join(", ")).filter(|names| !names.is_empty());
            conflict.path.get_or_insert_with(|| shown.to_string());
        }
    }

    /// Fails if the work would put a file where HEAD has another that the work does not remove.
    fn require_free_paths(&self, mut homes: BTreeSet<Vec<u8>>) -> Result<()> {
        for (head, _) in self.parts.iter().flat_map(|it| &it.file.head) {
            homes.remove(&head.path);
        }
        let mut arrivals =
            self.parts.iter().flat_map(|it| &it.new).filter(|_| self.survey.git.is_some());
        arrivals.find(|new| !homes.insert(new.path.to_vec())).map_or(Ok(()), |new| {
            let shown = String::from_utf8_lossy(&new.path);
            Err(Error::Conflict(Detail::about(&shown, format!(
                "HEAD still has another file at {shown}, whose move or removal is not committed. Commit that first."
            ))))
        })
    }

    fn leave_out(&mut self, paths: Vec<Vec<u8>>, why: &str) {
        let names: Vec<_> =
            paths.iter().take(MAX_LISTED).map(|path| String::from_utf8_lossy(path)).collect();
        let more = if paths.len() > names.len() {
            format!(" and {} more", paths.len() - names.len())
        } else {
            String::new()
        };
        self.notices.extend(
            (!names.is_empty()).then(|| format!("Left out {}{more}: {why}.", names.join(", "))),
        );
    }

    /// Makes each file's patch.
    pub fn describe(&self) -> Result<Vec<FileResult>> {
        let mut files =
            self.parts.iter().map(|part| self.describe_part(part)).collect::<Result<Vec<_>>>()?;
        // A removal comes before the file that takes over its path.
        files.sort_by(|a, b| {
            (&a.path, a.action != Action::Delete).cmp(&(&b.path, b.action != Action::Delete))
        });
        Ok(files)
    }

    fn describe_part(&self, part: &Part) -> Result<FileResult> {
        let mut sides = [part.old(self.session, self.survey.git.is_some()), part.new.clone()];
        if self.is_stored_with_lf(part)? {
            sides
                .iter_mut()
                .flatten()
                .for_each(|it| it.bytes = text::with_line_ends(&it.bytes, false).into());
        }
        let [old, new] = sides.each_ref().map(|side| side.as_ref().map_or(&[][..], |it| &it.bytes));
        let states = sides
            .each_ref()
            .map(|side| side.as_ref().map(|it| (&it.path[..], &it.bytes[..], it.mode)));
        let [from, to] = sides
            .each_ref()
            .map(|side| side.as_ref().map(|it| String::from_utf8_lossy(&it.path).into_owned()));
        let action = match (&from, &to) {
            (_, None) => Action::Delete,
            (None, _) => Action::Add,
            _ if from != to => Action::Move,
            _ => Action::Update,
        };
        let diff = self.survey.engine.diff(states, &text::spans(old, new), None);
        let path = to.or(from.clone()).unwrap_or_default();
        Ok(FileResult {
            path,
            action,
            from: from.filter(|_| action == Action::Move),
            version: None,
            diff,
        })
    }

    /// Whether git turns the file's CRLF into LF, so that a patch against HEAD has LF too.
    fn is_stored_with_lf(&self, part: &Part) -> Result<bool> {
        let head = part.file.head.as_ref().map(|it| it.0.revision());
        let Some(file) = head.as_ref().or(part.new.as_ref()) else { return Ok(false) };
        let (lf, name) =
            (text::with_line_ends(&file.bytes, false), self.survey.name_of(&file.path));
        let (Some((git, _)), Some(name), true) = (self.survey.git, name, lf != *file.bytes) else {
            return Ok(false);
        };
        let stored = match part.file.head.as_ref().and_then(|it| it.1.clone()) {
            Some(entry) => entry,
            None => git.entry_for(&name, &file.bytes, file.mode)?,
        };
        Ok(git.entry_for(&name, &lf, file.mode)? == stored)
    }
}

impl Part {
    /// Returns the file as it was without the work.
    fn old(&self, session: &str, is_in_git: bool) -> Option<Revision<'_>> {
        match is_in_git {
            true => self.file.head.as_ref().map(|(head, _)| State::revision(head)),
            false => self.file.work.without(session),
        }
    }
}

/// Whether one of `paths` is at or below one of `only`, which always holds if `only` is empty.
fn is_within(engine: &Engine, only: &[PathBuf], paths: &[&[u8]]) -> bool {
    only.is_empty()
        || paths
            .iter()
            .map(|it| engine.absolute_path(it))
            .any(|path| only.iter().any(|it| path.starts_with(it)))
}
