//! What an undo took back, and so which changes are in force.

use serde::{Deserialize, Serialize};

/// A change that was taken back, in whole or in part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub change: u64,
    /// Which of its rows, counted from 0 and in order. Empty for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<u64>,
}

impl Target {
    pub fn whole(change: u64) -> Self {
        Self { change, rows: Vec::new() }
    }

    /// Whether the target includes `row`, which must be the id of one of its change's rows.
    pub fn covers(&self, row: u64) -> bool {
        self.rows.is_empty() || self.rows.binary_search(&(row - self.change)).is_ok()
    }
}

/// All that one undo took back. Other changes have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Targets {
    /// The newest first.
    pub changes: Vec<Target>,
    /// Whether the changes were chosen by their age.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_age: bool,
}

impl Targets {
    pub fn newest(&self) -> Option<u64> {
        self.changes.first().map(|target| target.change)
    }

    /// Calls `mark` for each target, with whether it is now undone. Taking back an undo puts that
    /// undo's targets back in force, and so on, so `mark` must return the target's own targets.
    pub fn cascade<E>(
        targets: &[Target],
        mut mark: impl FnMut(&Target, bool) -> Result<Self, E>,
    ) -> Result<(), E> {
        let mut ahead: Vec<_> = targets.iter().rev().map(|it| (it.clone(), true)).collect();
        while let Some((target, undone)) = ahead.pop() {
            let mut next = mark(&target, undone)?.changes;
            next.retain(|it| it.change < target.change);
            // Changes are taken back newest first, and come back oldest first.
            if !undone {
                next.reverse();
            }
            ahead.extend(next.into_iter().map(|it| (it, !undone)));
        }
        Ok(())
    }
}

#[cfg_attr(not(feature = "sqlite"), allow(dead_code, reason = "only SQLite stores them"))]
impl Targets {
    /// The value of the column `targets` for the undo `id`. `None` if the column `undoes` is
    /// enough.
    pub fn to_stored(&self, id: u64) -> Option<String> {
        let is_plain = self.changes.len() <= 1 && self.changes.iter().all(|it| it.rows.is_empty());
        (self.by_age || !is_plain)
            .then(|| serde_json::to_string(&self.clone().counted_from(id)).ok())?
    }

    pub fn from_stored(id: u64, undoes: Option<u64>, json: Option<&str>) -> Self {
        match json.and_then(|json| serde_json::from_str::<Self>(json).ok()) {
            Some(stored) => stored.counted_from(id),
            None => Self { changes: Vec::from_iter(undoes.map(Target::whole)), by_age: false },
        }
    }

    /// Turns ids into distances from `id`, and back. Distances stay true when an import shifts ids.
    fn counted_from(mut self, id: u64) -> Self {
        self.changes.iter_mut().for_each(|it| it.change = id.wrapping_sub(it.change));
        self
    }
}
