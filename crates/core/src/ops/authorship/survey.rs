//! Finds the uncommitted work in some files, by comparing each file's weave with HEAD.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::lineage::{self, FIRST_DEPTH, Lineage};
use super::trace::{State, Trace};
use crate::api::{Error, Result};
use crate::engine::Engine;
use crate::git::{Entry, Git, Head};
use crate::hash::Content;
use crate::ops::visible::Visible;
use crate::store::{Credit, PathRow, Records};
use crate::sys::Status;
use crate::terms::Terms;
use crate::text::weave::Uncommitted;

/// How far back a file is searched for the first authors of lines that git or an undo brought back.
const RESTORED_DEPTH: usize = 2048;

/// The context of one search for uncommitted work.
pub(super) struct Survey<'a> {
    pub engine: &'a Engine,
    pub terms: &'a Terms,
    pub store: &'a dyn Records,
    /// This is `None` outside git, where a file's whole history counts as uncommitted work.
    pub git: Option<(&'a Git, Option<&'a Head>)>,
    /// The session whose work is wanted, or `None` for everyone's.
    pub session: Option<&'a str>,
    /// That session's sub-agents that have ended. Their work counts as its own.
    pub helpers: BTreeSet<String>,
    /// Whether a file that merely changed while a command of that session ran counts as its work.
    pub claims: bool,
}

/// A file that differs from HEAD.
pub(super) struct Surveyed {
    pub lineage: Lineage,
    pub trace: Trace,
    pub now: Option<(State, Status)>,
    pub head: Option<(State, Option<Entry>)>,
    pub work: Uncommitted,
}

/// Returns the store, or an error if the history is turned off.
pub(super) fn history(engine: &Engine) -> Result<&dyn Records> {
    engine.history().ok_or_else(|| {
        Error::invalid("The history is turned off, so nothing says who changed what.")
    })
}

impl<'a> Survey<'a> {
    /// Starts a search for everyone's work.
    pub fn new(
        engine: &'a Engine,
        terms: &'a Terms,
        git: Option<(&'a Git, Option<&'a Head>)>,
    ) -> Result<Self> {
        let (store, helpers) = (history(engine)?, BTreeSet::new());
        Ok(Self { engine, terms, store, git, session: None, helpers, claims: false })
    }

    /// Whether a change by this author is the session's.
    pub fn is_own(&self, by: Option<&str>) -> bool {
        by.is_some_and(|by| self.session == Some(by) || self.helpers.contains(by))
    }

    fn owner(&self, row: &PathRow) -> Option<Arc<str>> {
        let is_claimed = self.claims && row.credit == Credit::Unclaimed;
        match self.is_own(row.by.as_deref()) {
            true => self.session.filter(|_| is_claimed || row.credit == Credit::Own).map(Arc::from),
            false => Trace::author(row),
        }
    }

    /// Finds the files that are or were at `paths`, except those that the policy hides.
    pub fn lineages(&self, paths: impl IntoIterator<Item = Vec<u8>>) -> Result<Vec<Lineage>> {
        let mut lineages = lineage::around(
            self.store,
            paths,
            if self.git.is_some() { FIRST_DEPTH } else { usize::MAX },
        )?;
        let mut visible = Visible::new(self.engine, self.terms);
        lineages.retain(|it| it.paths().into_iter().all(|path| visible.shows(path)));
        Ok(lineages)
    }

    /// Turns a path from the store into one that is relative to the top of the work tree.
    pub fn name_of(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.git?.0.name_of(&self.engine.absolute_path(path))
    }

    /// Reads each entry as it would be if it were checked out at its stored path.
    pub fn checked_out(&self, entries: &[(&[u8], &Entry)]) -> Result<Vec<State>> {
        let Some((git, _)) = self.git else { return Ok(Vec::new()) };
        let names: Vec<_> =
            entries.iter().map(|(path, _)| self.name_of(path).unwrap_or_default()).collect();
        let named: Vec<_> =
            names.iter().zip(entries).map(|(name, (_, entry))| (&name[..], *entry)).collect();
        let texts = git.checked_out(&named)?.into_iter().zip(entries);
        Ok(texts
            .map(|(text, (path, entry))| State {
                path: path.to_vec(),
                content: Content::new(text),
                mode: entry.mode,
            })
            .collect())
    }

    /// Gives `state` the line endings of `like`, if git would store the same blob either way.
    pub fn with_endings_of(
        &self,
        state: State,
        entry: &Entry,
        like: Option<&State>,
    ) -> Result<State> {
        let (Some((git, _)), Some(name), Some(like)) = (self.git, self.name_of(&state.path), like)
        else {
            return Ok(state);
        };
        let converted =
            git.with_endings_of((&name, entry), &state.content.bytes, &like.content.bytes)?;
        Ok(State { content: converted.map_or(state.content, Content::new), ..state })
    }

    /// Traces the files among `lineages` that differ from HEAD.
    pub fn differing(&self, lineages: Vec<Lineage>) -> Result<Vec<Surveyed>> {
        let mut heads = self.heads(&lineages)?;
        let mut files = Vec::new();
        for (lineage, path) in self.origins(lineages, &heads)? {
            let now = State::on_disk(self.engine, &lineage)?;
            let like = now.as_ref().map(|it| &it.0);
            let head = path.and_then(|path| heads.remove(&path));
            let head = head
                .map(|(state, entry)| {
                    self.with_endings_of(state, &entry, like).map(|it| (it, Some(entry)))
                })
                .transpose()?;
            if self.git.is_none()
                || State::identity(like) != State::identity(head.as_ref().map(|it| &it.0))
            {
                files.push(self.trace(lineage, now, head)?);
            }
        }
        self.settle(&mut files)?;
        Ok(files)
    }

    /// Reads what HEAD has at each path that one of these files has had.
    pub fn heads(&self, lineages: &[Lineage]) -> Result<HashMap<Vec<u8>, (State, Entry)>> {
        let Some((git, Some(head))) = self.git else { return Ok(HashMap::new()) };
        let paths: HashSet<_> = lineages.iter().flat_map(Lineage::paths).collect();
        let named: Vec<_> =
            paths.into_iter().filter_map(|path| Some((path, self.name_of(path)?))).collect();
        let entries =
            git.entries(&head.id, &named.iter().map(|it| &it.1[..]).collect::<Vec<_>>())?;
        let found: Vec<_> =
            named.iter().filter_map(|(path, name)| Some((*path, entries.get(name)?))).collect();
        let states = self.checked_out(&found)?.into_iter().zip(&found);
        Ok(states
            .map(|(state, (path, entry))| (path.to_vec(), (state, (*entry).clone())))
            .collect())
    }

    /// Pairs each file with its path in HEAD. After moves several paths may fit, and then the one
    /// with the most similar text is chosen.
    fn origins(
        &self,
        lineages: Vec<Lineage>,
        heads: &HashMap<Vec<u8>, (State, Entry)>,
    ) -> Result<Vec<(Lineage, Option<Vec<u8>>)>> {
        let mut claims = HashMap::<_, usize>::new();
        lineages
            .iter()
            .flat_map(Lineage::paths)
            .for_each(|path| *claims.entry(path).or_default() += 1);
        let mut fits = Vec::new();
        for (index, lineage) in lineages.iter().enumerate() {
            let found: Vec<_> =
                lineage.paths().into_iter().filter_map(|path| heads.get(path)).collect();
            let mut weave = None;
            if found.len() > 1 || found.iter().any(|it| claims[&it.0.path[..]] > 1) {
                let mut trace = Trace::new(State::on_disk(self.engine, lineage)?.map(|it| it.0));
                trace.extend(self.engine, lineage, RESTORED_DEPTH, None)?;
                weave = Some(trace.weave((trace.start(), 0), Trace::author));
            }
            for (age, (state, _)) in found.into_iter().enumerate() {
                let distance = weave.as_ref().map_or(0, |it| it.distance(&state.revision()));
                fits.push((distance, lineage.is_displaced, age, index, &state.path));
            }
        }
        fits.sort();
        let (mut origins, mut taken) = (vec![None; lineages.len()], HashSet::new());
        for (.., index, path) in fits {
            if origins[index].is_none() && taken.insert(path) {
                origins[index] = Some(path.clone());
            }
        }
        Ok(lineages.into_iter().zip(origins).collect())
    }

    /// Adds the older changes that the file's trace has skipped because HEAD does not need them.
    pub fn add_skipped(&self, file: &mut Surveyed) -> Result<()> {
        if !file.trace.is_complete {
            return Ok(());
        }
        file.trace.extend(self.engine, &file.lineage, file.trace.depth + FIRST_DEPTH, None)?;
        let head = (file.head.as_ref().map(|it| &it.0), self.head_time());
        file.work = Uncommitted::new(file.trace.weave(head, |row| self.owner(row)));
        self.settle(std::slice::from_mut(file))
    }

    /// When HEAD was committed, in microseconds, or 0 if there is no HEAD.
    pub fn head_time(&self) -> u64 {
        self.git.and_then(|it| it.1).map_or(0, |it| it.time)
    }

    /// Goes back until the file's changes explain all that differs from HEAD.
    fn trace(
        &self,
        mut lineage: Lineage,
        now: Option<(State, Status)>,
        mut head: Option<(State, Option<Entry>)>,
    ) -> Result<Surveyed> {
        let (mut trace, mut depth) = (Trace::new(now.as_ref().map(|it| it.0.clone())), FIRST_DEPTH);
        if self.git.is_none() {
            let first = lineage
                .rows
                .iter()
                .position(|row| self.session.is_none() || self.is_own(row.by.as_deref()));
            trace.extend(
                self.engine,
                &lineage,
                lineage.rows.len() - first.unwrap_or(lineage.rows.len()),
                None,
            )?;
            head = trace.start().map(|start| (start.clone(), None));
        }
        let (state, time) = (head.as_ref().map(|it| &it.0), self.head_time());
        loop {
            if self.git.is_some() {
                lineage.deepen(self.store, depth)?;
                trace.extend(self.engine, &lineage, depth, state.zip(Some(time)))?;
            }
            let work = Uncommitted::new(trace.weave((state, time), |row| self.owner(row)));
            let has_more = self.git.is_some()
                && !trace.is_cut
                && !trace.is_complete
                && (lineage.has_more || trace.depth < lineage.rows.len());
            if !(has_more
                && (work.starts_too_late() || work.may_be_restored() && depth < RESTORED_DEPTH))
            {
                return Ok(Surveyed { lineage, trace, now, head, work });
            }
            depth *= 8;
        }
    }
}
