//! Enters a change into a weave.

use std::ops::Range;

use foldhash::HashSet;

use super::lines::{Item, Step, Weave};
use super::tokens::{Difference, Run, Token, edge_cost};

/// How far a run of lines is moved to a better place that gives the same text.
const MAX_SLIDE: usize = 64;
/// The cost of starting or ending a run in the middle of lines that another change added together.
const SPLITS_HUNK: usize = 1000;

/// One token of the file after a change.
enum Source {
    Item(usize),
    New(Token<'static>),
}

impl Weave {
    /// Makes the file's next change.
    pub fn apply(&mut self, step: Step, Difference(mut runs): Difference) {
        let present: Vec<_> =
            (0..self.items.len()).filter(|it| self.items[*it].removed.is_none()).collect();
        for index in 0..runs.len() {
            let floor = index.checked_sub(1).map_or(0, |before| runs[before].removed.end);
            let ceiling = runs.get(index + 1).map_or(present.len(), |next| next.removed.start);
            self.slide(&mut runs[index], &present, (floor, ceiling), &step);
        }
        // An undo brings lines back, and so may git or an editor.
        let restores = (step.is_undo || step.owner.is_none()) && {
            let added: HashSet<_> = runs.iter().flat_map(|run| &run.added).collect();
            self.items.iter().any(|item| item.removed.is_some() && added.contains(&item.token))
        };
        // Unless lines come back, which may be anywhere, only those around the runs are touched.
        let touched = match runs.first().zip(runs.last()).filter(|_| !restores) {
            Some((first, last)) => first.removed.start..last.removed.end,
            None => 0..present.len(),
        };
        let (mut sources, mut done) = (Vec::new(), touched.start);
        for Run { removed, added } in runs {
            sources.extend(present[done..removed.start].iter().copied().map(Source::Item));
            sources.extend(added.into_iter().map(Source::New));
            done = removed.end;
        }
        sources.extend(present[done..touched.end].iter().copied().map(Source::Item));
        if restores {
            sources = self.with_restored(sources);
        }
        self.steps.push(step);
        let start = touched.start.checked_sub(1).map_or(0, |above| present[above] + 1);
        let end = present.get(touched.end).copied().unwrap_or(self.items.len());
        self.rearrange(start..end, sources);
        // A new path was put after the removed lines at the top, but in a revision the path comes
        // first.
        self.items.sort_by_key(|item| item.token.kind);
    }

    /// Matches the tokens with removed items wherever those fit, so that a restored line does not
    /// count as new.
    fn with_restored(&self, sources: Vec<Source>) -> Vec<Source> {
        let token = |source| match source {
            Source::Item(index) => self.items[index].token.clone(),
            Source::New(token) => token,
        };
        let wanted: Vec<_> = sources.into_iter().map(token).collect();
        let found =
            self.align(&wanted, |item| if item.removed.is_some() { [0, 1] } else { [1, 0] });
        wanted
            .into_iter()
            .zip(found)
            .map(|(token, index)| index.map_or(Source::New(token), Source::Item))
            .collect()
    }

    /// Makes `sources` the file's tokens among the items `range`. New lines go after those that
    /// they replace.
    fn rearrange(&mut self, range: Range<usize>, sources: Vec<Source>) {
        let mut old = range.clone().zip(Vec::from_iter(self.items.drain(range.clone())));
        let (mut arranged, mut new, mut hunk) = (Vec::new(), Vec::new(), None);
        for source in sources.into_iter().chain([Source::Item(usize::MAX)]) {
            let index = match source {
                Source::New(token) => {
                    new.push(token);
                    continue;
                }
                Source::Item(index) => index,
            };
            let mut kept = None;
            for (at, mut item) in old.by_ref() {
                if at == index {
                    kept = Some(item);
                    break;
                }
                if item.removed.is_none() {
                    self.remove(&mut item, &mut hunk);
                }
                arranged.push(item);
            }
            for token in new.drain(..) {
                let hunk = self.current(&mut hunk);
                arranged.push(Item::new(token, hunk));
            }
            if let Some(mut item) = kept {
                match item.removed.take() {
                    Some(removal) => self.restore(&mut item, removal, &mut hunk),
                    None => hunk = None,
                }
                arranged.push(item);
            }
        }
        self.items.splice(range.start..range.start, arranged);
    }

    /// The number of the current hunk. If there is none, this starts one.
    fn current(&mut self, hunk: &mut Option<usize>) -> usize {
        *hunk.get_or_insert_with(|| {
            self.hunks.push(self.steps.len() - 1);
            self.hunks.len() - 1
        })
    }

    fn remove(&mut self, item: &mut Item, hunk: &mut Option<usize>) {
        let hunk = self.current(hunk);
        // `git stash pop` removes again what a session had removed.
        let resumed = item.suspended.take().filter(|_| self.owner(hunk).is_none());
        item.removed = resumed.or(Some(hunk));
    }

    /// Brings a removed line back. It is its first author's work again, unless a session removed it
    /// and something other than a session, such as git, restored it.
    fn restore(&mut self, item: &mut Item, removal: usize, hunk: &mut Option<usize>) {
        let hunk = self.current(hunk);
        let is_unowned = self.owner(hunk).is_none();
        if self.owner(removal).is_some() && is_unowned {
            (item.added, item.undone) = (hunk, None);
        } else if !is_unowned {
            item.undone = Some((removal, hunk));
        }
        item.suspended = is_unowned.then_some(removal);
    }

    /// Next to repeated lines, a run that only adds or only removes could be in several places and
    /// give the same text. This moves it out of other sessions' lines, and to the edges of a block.
    fn slide(
        &self,
        run: &mut Run,
        present: &[usize],
        (floor, ceiling): (usize, usize),
        step: &Step,
    ) {
        let (at, adds) = (run.removed.start, run.removed.is_empty());
        if !adds && !run.added.is_empty() {
            return;
        }
        // Positions below count in the longer of the two texts, where the run is the `len` tokens
        // from `at`.
        let (len, inserted) = (run.added.len().max(run.removed.len()), run.added.len());
        let item = |index: usize| present.get(index).map(|it| &self.items[*it]);
        let token = |index: usize| match index.checked_sub(at) {
            Some(offset) if offset < inserted => run.added.get(offset),
            Some(_) => item(index - inserted).map(|it| &it.token),
            None => item(index).map(|it| &it.token),
        };
        let last = (ceiling - run.removed.len()).min(at + MAX_SLIDE);
        let up = (floor.max(at.saturating_sub(MAX_SLIDE))..at)
            .rev()
            .take_while(|it| token(*it) == token(it + len));
        let down = (at + 1..=last).take_while(|it| token(it - 1) == token(it - 1 + len));
        let splits = |index: usize| {
            let (above, below) =
                (item(index.wrapping_sub(1)).map(|it| it.added), item(index).map(|it| it.added));
            above == below
                && above.is_some_and(|hunk| {
                    hunk > 0
                        && (!adds
                            || *self.step(hunk).owner.as_deref().unwrap_or("")
                                != *step.owner.as_deref().unwrap_or(""))
                })
        };
        let cost = |start: usize| {
            let edges = [start, start + len]
                .map(|it| edge_cost(it.checked_sub(1).and_then(token), token(it)));
            SPLITS_HUNK
                * [start, start + len - inserted].into_iter().filter(|it| splits(*it)).count()
                + edges[0]
                + edges[1]
        };
        let best =
            up.chain([at]).chain(down).min_by_key(|start| (cost(*start), usize::MAX - start));
        if let Some(start) = best.filter(|start| *start != at) {
            let added = (start..start + inserted).filter_map(token).cloned().collect();
            *run = Run { removed: start..start + run.removed.len(), added };
        }
    }
}
