//! A new session that has read what another one has.

use std::collections::BTreeSet;

use super::{Done, Expected, Model};
use crate::call::{FILES, Who};

impl Model {
    /// The child has been closed. What the store still has under its name does not count.
    pub fn fork(&mut self, parent: Who, child: Who) -> Expected {
        if parent.label().is_none() {
            return Err(vec!["invalid_request".into()]);
        }
        let mut has_partial = false;
        for file in FILES {
            let mut stamp = self.stamp(parent, file);
            has_partial |= stamp.as_ref().is_some_and(|stamp| !stamp.whole);
            // On a connection, a read may have been another agent's.
            if let Some(stamp) = stamp.as_mut().filter(|_| !parent.is_named()) {
                (stamp.whole, stamp.seen) = (false, BTreeSet::new());
            }
            self.set_stamp(child, file, stamp);
        }
        Ok(Done::Forked { child, has_partial })
    }
}
