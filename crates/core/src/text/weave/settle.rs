//! Decides who owns a line in the cases where that depends on earlier commits.
//!
//! If HEAD lacks a line, its removal may have been committed, or the line itself never was. HEAD
//! alone also cannot tell a commit that was reset from one that was reverted.

use super::lines::{Item, Step, Weave};
use super::tokens::{self, Revision};

impl Weave {
    /// If the item's owner depends on earlier commits, gives the hunk after which those commits
    /// matter.
    fn doubt(&self, item: &Item, is_pending: bool) -> Option<usize> {
        let was_committed =
            |hunk: &usize| self.owner(*hunk).is_some() && self.step(*hunk).is_committed;
        match item.removed {
            Some(removal) if item.in_head || is_pending => Some(removal).filter(was_committed),
            None if is_pending => {
                item.undone.map(|it| it.0).or(Some(item.added).filter(was_committed))
            }
            _ => None,
        }
    }

    /// The earliest step after which [`Self::settle`] needs the file's commits, if it needs any.
    pub(super) fn first_doubt(&self, is_pending: &[bool]) -> Option<usize> {
        let doubts =
            self.items.iter().zip(is_pending).filter_map(|(item, it)| self.doubt(item, *it));
        doubts.min().map(|hunk| self.hunks[hunk])
    }

    /// Corrects the owners in doubt. `committed` has the file's revisions in HEAD's ancestors, the
    /// oldest first.
    pub(super) fn settle(&mut self, is_pending: &[bool], committed: &[Option<Revision>]) {
        // Whether a commit had the item, and whether a later one lacked it.
        let mut fates = vec![(false, false); self.items.len()];
        // HEAD's lines that the file never had are left out, because their order among the removed
        // lines is only a guess.
        let is_known = |item: &Item| item.removed != Some(0);
        let indexes = Vec::from_iter((0..fates.len()).filter(|it| is_known(&self.items[*it])));
        let mut known = self.clone();
        known.items.retain(is_known);
        for revision in committed {
            let mut has = vec![false; fates.len()];
            let found = known.find(&tokens::split(revision.as_ref()));
            found.into_iter().flatten().for_each(|index| has[indexes[index]] = true);
            for ((came, went), has) in fates.iter_mut().zip(has) {
                (*came, *went) = (*came || has, *went || *came && !has);
            }
        }
        let nobodys = self.hunks.len();
        self.hunks.push(self.steps.len());
        self.steps.push(Step::default());
        for (index, (came, went)) in fates.into_iter().enumerate() {
            if self.doubt(&self.items[index], is_pending[index]).is_some() {
                let item = &mut self.items[index];
                match item.removed {
                    // Work that was committed is finished, even if someone does the same again.
                    Some(_) if went => item.removed = Some(nobodys),
                    // Undoing a removal that was already committed is new work.
                    None if came => item.added = item.undone.map_or(nobodys, |it| it.1),
                    _ => {}
                }
            }
        }
    }
}
