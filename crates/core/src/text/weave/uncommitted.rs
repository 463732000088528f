//! Works out which lines of a weave are uncommitted, who owns them, and what a session would
//! commit.

use std::collections::BTreeMap;

use super::lines::{Item, Weave};
use super::tokens::{self, Kind, Revision};

/// A weave whose HEAD is known.
pub struct Uncommitted {
    weave: Weave,
    /// For each item, whether it is not in HEAD and is to be committed by whoever added it.
    is_pending: Vec<bool>,
}

/// One author's part in what is uncommitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// How many lines it adds.
    pub added: usize,
    /// How many lines it removes.
    pub removed: usize,
    /// The number of its latest step.
    pub last_step: usize,
}

impl Uncommitted {
    /// Works out the uncommitted lines.
    ///
    /// A line that someone else has since replaced still belongs in its author's commit, which
    /// would otherwise have a hole. A line that was deleted with nothing in its place does not.
    pub fn new(weave: Weave) -> Self {
        let (items, count) = (&weave.items, weave.hunks.len());
        let (mut added, mut removed) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (index, item) in items.iter().enumerate() {
            added[item.added].push(index);
            item.removed.into_iter().for_each(|hunk| removed[hunk].push(index));
        }
        // For each hunk, whether the lines that it removed have a replacement that is still in the
        // file.
        let mut replaces = vec![false; count];
        for hunk in (1..count).rev() {
            let lasts = |it: &Item| !it.in_head && it.removed.is_none_or(|by| replaces[by]);
            replaces[hunk] = added[hunk].iter().any(|index| lasts(&items[*index]));
            // If a line of HEAD that the file never had is next to a hunk with no owner, git made
            // that hunk.
            let ends = removed[hunk].first().zip(added[hunk].last());
            let around = ends.and_then(|(first, last)| {
                items.get(first.saturating_sub(1)..items.len().min(last + 2))
            });
            replaces[hunk] &= weave.owner(hunk).is_some()
                || around.is_none_or(|it| it.iter().all(|it| it.removed != Some(0)));
        }
        // For each item, whether it replaces lines that HEAD still has. One of the file's initial
        // lines does so if it is next to lines of HEAD that the file never had.
        let mut displaces = Vec::with_capacity(items.len());
        for run in
            items.chunk_by(|a, b| [a, b].iter().all(|it| !it.in_head || it.removed == Some(0)))
        {
            let has_missing = run.iter().any(|it| it.removed == Some(0));
            displaces.extend(run.iter().map(|it| has_missing && it.added == 0));
        }
        for hunk in 1..count {
            let does = removed[hunk].iter().any(|it| items[*it].in_head || displaces[*it]);
            added[hunk].iter().for_each(|it| displaces[*it] = does);
        }
        let is_pending = |(item, displaces): (&Item, bool)| match item.removed {
            _ if item.in_head => false,
            None => true,
            Some(by) => {
                matches!(item.token.kind, Kind::Line | Kind::Path)
                    && weave.owner(by) != weave.owner(item.added)
                    && !weave.step(item.added).is_committed
                    && (replaces[by] || displaces)
            }
        };
        Self { is_pending: items.iter().zip(displaces).map(is_pending).collect(), weave }
    }

    /// The earliest step after which [`Self::settle`] needs the file's commits, if it needs any.
    pub fn first_doubt(&self) -> Option<usize> {
        self.weave.first_doubt(&self.is_pending)
    }

    /// Corrects the owners, given the file's revisions in HEAD's ancestors, the oldest first.
    pub fn settle(&mut self, committed: &[Option<Revision>]) {
        self.weave.settle(&self.is_pending, committed);
        *self = Self::new(std::mem::replace(&mut self.weave, Weave::new(None)));
    }

    fn items(&self) -> impl Iterator<Item = (&Item, bool)> + Clone {
        self.weave.items.iter().zip(self.is_pending.iter().copied())
    }

    fn is_removed_by(&self, item: &Item, session: &str) -> bool {
        item.removed.is_some_and(|hunk| self.weave.owner(hunk) == Some(session))
    }

    /// Whether a revision has the item once the session's work is applied to it. `was_there` says
    /// whether it had the item before.
    fn with_work(&self, (item, is_pending): (&Item, bool), was_there: bool, session: &str) -> bool {
        match self.weave.owner(item.added) == Some(session) {
            true if !item.in_head => is_pending,
            _ => was_there && !self.is_removed_by(item, session),
        }
    }

    /// Each difference from HEAD: its item, the hunk that caused it, and whether it is an addition.
    fn differences(&self) -> impl Iterator<Item = (&Item, usize, bool)> {
        self.items().flat_map(|(item, is_pending)| {
            let removal = item.removed.filter(|_| item.in_head || is_pending);
            is_pending
                .then_some((item, item.added, true))
                .into_iter()
                .chain(removal.map(|hunk| (item, hunk, false)))
        })
    }

    /// Each session's share of the uncommitted work. The share under `None` is what no session did.
    pub fn shares(&self) -> BTreeMap<Option<&str>, Share> {
        let mut shares = BTreeMap::<_, Share>::new();
        for (item, hunk, adds) in self.differences() {
            let share = shares.entry(self.weave.owner(hunk)).or_default();
            *(if adds { &mut share.added } else { &mut share.removed }) +=
                usize::from(item.token.kind == Kind::Line);
            share.last_step = share.last_step.max(self.weave.hunks[hunk]);
        }
        shares
    }

    /// Whether the file differed from HEAD already when the weave began.
    pub fn starts_too_late(&self) -> bool {
        self.differences().any(|(_, hunk, _)| hunk == 0)
    }

    /// Whether some of it may be older work that an undo or git has brought back.
    pub fn may_be_restored(&self) -> bool {
        self.differences()
            .any(|(_, hunk, _)| self.weave.step(hunk).is_undo || self.weave.owner(hunk).is_none())
    }

    /// The uncommitted steps of others that the session's lines build on, each with a line of the
    /// file as it is now.
    pub fn foundations(&self, session: &str) -> BTreeMap<usize, usize> {
        let is_own = |item: &Item| self.weave.owner(item.added) == Some(session);
        let (mut found, mut line) = (BTreeMap::new(), 1);
        let mut note = |hunk: usize, line: usize| {
            found.entry(self.weave.hunks[hunk]).or_insert(line);
        };
        // Tracks which hunk of another session the current line is in, and whether this session has
        // added lines inside it.
        let (mut inside, mut has_lines) = (None, false);
        for (item, is_pending) in self.items() {
            match is_pending {
                true if is_own(item) => has_lines = true,
                true => {
                    if self.is_removed_by(item, session)
                        || has_lines && inside == Some(item.added) && item.token.kind == Kind::Line
                    {
                        note(item.added, line - usize::from(has_lines && line > 1));
                    }
                    (inside, has_lines) =
                        (Some(item.added).filter(|_| item.token.kind == Kind::Line), false);
                }
                false if item.in_head => (inside, has_lines) = (None, false),
                false => {}
            }
            line += usize::from(item.removed.is_none() && item.token.kind == Kind::Line);
        }
        // The session's lines need the file to exist under exactly one path, so they may depend on
        // another session's creation or move.
        let paths = self.items().filter(|(item, _)| item.token.kind == Kind::Path);
        let kept = paths.clone().filter(|it| self.with_work(*it, it.0.in_head, session));
        let adds = self.items().any(|(item, is_pending)| is_pending && is_own(item));
        match kept.clone().count() {
            0 if adds => paths.filter(|it| it.1).for_each(|(item, _)| note(item.added, 1)),
            2.. => kept
                .filter(|it| it.0.in_head)
                .flat_map(|it| it.0.removed)
                .for_each(|hunk| note(hunk, 1)),
            _ => {}
        }
        found
    }

    /// HEAD's revision with the session's work, and with nobody else's.
    pub fn on_head(&self, session: &str) -> Option<Revision<'static>> {
        tokens::join(
            self.items()
                .filter(|it| self.with_work(*it, it.0.in_head, session))
                .map(|it| &it.0.token),
        )
    }

    /// Whether `revision` looks like one of this file.
    pub fn resembles(&self, revision: &Revision) -> bool {
        self.weave.distance(revision) < 500
    }

    /// Like [`Self::on_head`], but starts from a revision that someone has staged.
    pub fn on_staged(&self, staged: &Revision, session: &str) -> Option<Revision<'static>> {
        let mut weave = self.weave.clone();
        let is_staged = weave.adopt(Some(staged));
        let both = Self::new(weave);
        // Whether the lines that took the place of what a hunk removed are staged.
        let (items, mut is_replaced) = (&both.weave.items, vec![false; both.weave.hunks.len()]);
        let mut latest_first = Vec::from_iter(items.iter().zip(&is_staged));
        latest_first.sort_by_key(|(item, _)| usize::MAX - item.added);
        for (item, is_staged) in latest_first {
            is_replaced[item.added] |=
                *is_staged || item.removed.is_some_and(|hunk| is_replaced[hunk]);
        }
        // Whether a hunk's removal of HEAD's lines is staged.
        let mut is_applied = vec![false; is_replaced.len()];
        for (item, _) in items.iter().zip(&is_staged).filter(|(it, staged)| it.in_head && !**staged)
        {
            item.removed.into_iter().for_each(|hunk| is_applied[hunk] = true);
        }
        let is_kept = |(it, is_staged): &((&Item, bool), bool)| match (is_staged, it.0.removed) {
            // The staged revision is newer than this line, and already has what replaced it.
            (false, Some(hunk)) if is_replaced[hunk] || is_applied[it.0.added] => false,
            // A staged line that HEAD lacks stays staged, unless this session wrote it and has
            // since removed it.
            (true, _) if !it.0.in_head && both.weave.owner(it.0.added) != Some(session) => true,
            _ => both.with_work(*it, *is_staged, session),
        };
        // Where such a line is dropped, the lines of HEAD that the file has there again are put
        // back.
        let (all, mut kept) = (Vec::from_iter(both.items().zip(is_staged)), Vec::new());
        for stretch in all.split_inclusive(|((item, _), is_staged)| item.in_head && *is_staged) {
            let loses_draft = stretch.iter().any(|it| it.1 && !it.0.0.in_head && !is_kept(it));
            let is_back = |item: &Item| loses_draft && item.in_head && item.removed.is_none();
            kept.extend(stretch.iter().filter(|it| is_kept(it) || is_back(it.0.0)));
        }
        tokens::join(kept.into_iter().map(|((item, _), _)| &item.token))
    }

    /// The file as it is now, but without the session's work.
    pub fn without(&self, session: &str) -> Option<Revision<'static>> {
        let is_there = |item: &&Item| {
            self.weave.owner(item.added) != Some(session)
                && (item.removed.is_none() || self.is_removed_by(item, session))
        };
        tokens::join(self.weave.items.iter().filter(is_there).map(|item| &item.token))
    }
}
