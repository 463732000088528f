//! Caches the newest changes in memory. Every reply has to go through the changes since its
//! session's last reply. With this cache, each change is read from the database at most once, and
//! this instance's own changes not at all.

use std::collections::VecDeque;
use std::sync::Arc;

use rusqlite::{Connection, Result};

use super::query;
use super::view::View;
use crate::store::{ChangeRecord, Filter, Recent};

/// Bounds the memory, and the work for one reply.
const MAX_FILES: usize = 2048;

/// All changes with an id above `after`, as far as the row `last`.
pub(super) struct Newest {
    changes: VecDeque<Arc<ChangeRecord>>,
    files: usize,
    after: u64,
    last: u64,
    /// Whether this instance's latest save found no row that is missing here.
    pub is_current: bool,
}

impl Newest {
    /// Brings `newest` up to date, and back to the id `after` if it has room.
    pub fn load(newest: &mut Option<Self>, db: &Connection, view: &View, after: u64) -> Result<()> {
        let last = query::last_row(db)?;
        // A store that was made anew may end earlier.
        newest.take_if(|it| !it.reaches(after) || it.last > last);
        let (changes, after) = (VecDeque::new(), after.min(last));
        let newest =
            newest.get_or_insert(Self { changes, files: 0, after, last: after, is_current: true });
        if newest.last < last {
            let filter = Filter {
                after: newest.last,
                before: Some(last + 1),
                limit: MAX_FILES + 1,
                ..Filter::default()
            };
            query::changes(db, view, &filter)?.into_iter().rev().for_each(|it| newest.push(it));
        }
        (newest.last, newest.is_current) = (last, true);
        Ok(())
    }

    /// Whether loading again would give no more of the changes after this id.
    pub fn reaches(&self, after: u64) -> bool {
        self.after <= after || self.files > MAX_FILES / 2
    }

    /// Takes in changes that were just saved, as the rows after `previous` up to `last`.
    pub fn extend(
        &mut self,
        (previous, last): (u64, u64),
        changes: impl Iterator<Item = ChangeRecord>,
    ) {
        self.is_current = previous == self.last;
        if self.is_current {
            changes.for_each(|change| self.push(change));
            self.last = last;
        }
    }

    fn push(&mut self, change: ChangeRecord) {
        self.files += change.files.len();
        self.changes.push_back(change.into());
        while self.files > MAX_FILES
            && self.changes.len() > 1
            && let Some(oldest) = self.changes.pop_front()
        {
            (self.files, self.after) = (self.files - oldest.files.len(), oldest.id);
        }
    }

    pub fn after(&self, id: u64) -> Recent {
        let first = self.changes.partition_point(|change| change.id <= id);
        Recent {
            changes: self.changes.range(first..).cloned().collect(),
            newest: self.last,
            are_all: self.after <= id,
        }
    }
}
