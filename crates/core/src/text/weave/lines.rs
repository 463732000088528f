//! The weave's lines, and who they belong to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::align::{self, Choice};
use super::tokens::{self, Kind, Revision, Token};

/// One change of the file.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The session whose work it is.
    pub owner: Option<Arc<str>>,
    /// Whether it undoes another change.
    pub is_undo: bool,
    /// Whether it is known to have been committed.
    pub is_committed: bool,
}

/// The history of one file. Its steps are numbered from 1, and step 0 is what it began with.
#[derive(Clone)]
pub struct Weave {
    pub(super) items: Vec<Item>,
    pub(super) steps: Vec<Step>,
    /// For each hunk, the number of its step. The oldest hunk comes first.
    pub(super) hunks: Vec<usize>,
}

/// A token that the file has had. The numbers in its fields are indexes of hunks.
#[derive(Clone)]
pub(super) struct Item {
    pub token: Token<'static>,
    /// The hunk that first wrote it, which is what `blame` shows.
    pub written: usize,
    /// The hunk whose author would commit it. This can differ from `written` once it has been
    /// removed and restored.
    pub added: usize,
    pub removed: Option<usize>,
    /// The hunk that had removed it, if git or another program has brought it back, as `git stash`
    /// does.
    pub suspended: Option<usize>,
    /// If a session has undone its removal: the hunk that removed it, and the hunk that brought it
    /// back.
    pub undone: Option<(usize, usize)>,
    pub in_head: bool,
}

impl Item {
    pub fn new(token: Token<'static>, hunk: usize) -> Self {
        Self {
            token,
            written: hunk,
            added: hunk,
            removed: None,
            suspended: None,
            undone: None,
            in_head: false,
        }
    }
}

impl Weave {
    /// The weave of a file that begins as `start`.
    pub fn new(start: Option<&Revision>) -> Self {
        let items = tokens::split(start).iter().map(|token| Item::new(token.owned(), 0)).collect();
        Self { items, steps: vec![Step::default()], hunks: vec![0] }
    }

    pub(super) fn step(&self, hunk: usize) -> &Step {
        &self.steps[self.hunks[hunk]]
    }

    pub(super) fn owner(&self, hunk: usize) -> Option<&str> {
        self.step(hunk).owner.as_deref()
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.removed.is_none())
    }

    /// For each line of the file as it is now, the step that first wrote it.
    pub fn blame(&self) -> Vec<usize> {
        let lines = self.present().filter(|item| item.token.kind == Kind::Line);
        lines.map(|item| self.hunks[item.written]).collect()
    }

    /// How many of the file's differences from HEAD each session made. `None` counts those that no
    /// session made.
    pub fn standing(&self) -> BTreeMap<Option<Arc<str>>, usize> {
        let mut counts = BTreeMap::new();
        for item in self.items.iter().filter(|item| item.in_head == item.removed.is_some()) {
            let owner = &self.step(item.removed.unwrap_or(item.added)).owner;
            *counts.entry(owner.clone()).or_default() += 1;
        }
        counts
    }

    /// Notes that HEAD has the file as it is at this point.
    pub fn mark_as_head(&mut self) {
        self.items.iter_mut().for_each(|item| item.in_head = item.removed.is_none());
    }

    /// Finds the lines that HEAD has. Those that the weave lacks count as removed before its start.
    pub fn find_head(&mut self, head: Option<&Revision>) {
        let chosen = self.adopt(head);
        self.items.iter_mut().zip(chosen).for_each(|(item, is_chosen)| item.in_head = is_chosen);
    }

    /// How much `revision` differs from everything that the file has held, from 0 to 1,000.
    pub fn distance(&self, revision: &Revision) -> usize {
        let (mut weave, before) = (self.clone(), self.items.len());
        let chosen = weave.adopt(Some(revision));
        let left_out = weave
            .items
            .iter()
            .zip(chosen)
            .filter(|(item, is_chosen)| item.added == 0 && !is_chosen);
        1000 * (weave.items.len() - before + left_out.count()) / weave.items.len().max(1)
    }

    /// For each token of a revision that git has, its item.
    pub(super) fn find(&self, wanted: &[Token]) -> Vec<Option<usize>> {
        self.align(wanted, |item| {
            let is_expected = item.added == 0 || self.step(item.added).is_committed;
            match item.removed {
                None => [if is_expected { 4 } else { 0 }, 0],
                Some(hunk) => [0, if self.step(hunk).is_committed { 4 } else { 1 }],
            }
        })
    }

    /// Adds the tokens of `revision` that the weave lacks, and returns for each item whether
    /// `revision` has it.
    pub(super) fn adopt(&mut self, revision: Option<&Revision>) -> Vec<bool> {
        let wanted = tokens::split(revision);
        let found = self.find(&wanted);
        let (mut old, mut chosen) =
            (std::mem::take(&mut self.items).into_iter().enumerate().peekable(), Vec::new());
        for (token, index) in wanted.iter().zip(found) {
            let comes_first =
                |(at, item): &(usize, Item)| Some(*at) <= index || item.token.kind < token.kind;
            while let Some((at, item)) = old.next_if(comes_first) {
                self.items.push(item);
                chosen.push(Some(at) == index);
            }
            if index.is_none() {
                self.items.push(Item { removed: Some(0), ..Item::new(token.owned(), 0) });
                chosen.push(true);
            }
        }
        self.items.extend(old.map(|(_, item)| item));
        chosen.resize(self.items.len(), false);
        chosen
    }

    /// For each of `wanted`, its item. `costs` are those of leaving an item out and of taking it.
    pub(super) fn align(
        &self,
        wanted: &[Token],
        costs: impl Fn(&Item) -> [u32; 2],
    ) -> Vec<Option<usize>> {
        let choices = self.items.iter().map(|item| Choice {
            token: &item.token,
            costs: costs(item),
            group: Some((item.added, item.removed)).filter(|it| *it != (0, None)),
        });
        align::align(&choices.collect::<Vec<_>>(), wanted)
    }
}
