//! Finds whose uncommitted lines a shell command has removed or replaced, before that is recorded.

use std::sync::Arc;

use super::lineage;
use super::survey::Survey;
use super::trace::{State, Trace};
use crate::api::Result;
use crate::engine::Engine;
use crate::git::{Git, Head};
use crate::hash::Content;
use crate::mode;
use crate::terms::Terms;
use crate::text::weave::{Difference, Step};

/// How many of a file's latest changes are searched for the authors of its lines.
const DEPTH: usize = 256;

/// A stored path, with the text and the mode that it had before and has now.
pub(in crate::ops) struct Overwritten {
    pub path: Vec<u8>,
    pub sides: [Option<(Content, u32)>; 2],
}

/// Lists for each file the authors who have less uncommitted work in it than they had.
pub(in crate::ops) fn hit_authors(
    engine: &Engine,
    git: Option<(&Git, Option<&Head>)>,
    files: &[Overwritten],
) -> Result<Vec<Vec<Option<Arc<str>>>>> {
    let terms = Terms::default();
    let survey = Survey::new(engine, &terms, git)?;
    let lineages = files.iter().map(|it| lineage::at(survey.store, &it.path, DEPTH));
    let lineages = lineages.collect::<Result<Vec<_>>>()?;
    let heads = survey.heads(&lineages)?;
    let time = survey.head_time();
    let authors = files.iter().zip(&lineages).map(|(file, lineage)| {
        let [before, after] = file.sides.clone().map(|side| {
            let (content, mode) = side?;
            Some(State { path: file.path.clone(), content, mode: mode::for_git(mode) })
        });
        let head = lineage.paths().into_iter().find_map(|path| heads.get(path));
        let head = head
            .map(|(state, entry)| survey.with_endings_of(state.clone(), entry, before.as_ref()))
            .transpose()?;
        // A file that was as HEAD has it had no uncommitted lines to lose.
        if State::identity(before.as_ref()) == State::identity(head.as_ref()) {
            return Ok(Vec::new());
        }
        let [old, new] = [&before, &after].map(|it| it.as_ref().map(State::revision));
        let difference = Difference::between(old.as_ref(), new.as_ref());
        let mut trace = Trace::new(before.clone());
        trace.extend(engine, lineage, DEPTH, head.as_ref().zip(Some(time)))?;
        let mut weave = trace.weave((head.as_ref(), time), Trace::author);
        let had = weave.standing();
        // The change gets an owner of its own, so that the lines it adds cannot hide another's loss.
        weave
            .apply(Step { owner: Some("".into()), is_undo: true, is_committed: false }, difference);
        let has = weave.standing();
        let lost = had.into_iter().filter(|(by, count)| has.get(by).unwrap_or(&0) < count);
        Ok(lost.map(|(by, _)| by).collect())
    });
    authors.collect()
}
