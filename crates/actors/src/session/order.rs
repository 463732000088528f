//! Lets a call wait for earlier calls, and not for later ones. Calls are numbered as they are made.

use std::collections::BTreeSet;

/// What a waiting call does next.
pub(super) type Wake = Box<dyn FnOnce() + Send>;

/// Some unfinished calls, and those that wait for them.
#[derive(Default)]
pub(super) struct Order {
    unfinished: BTreeSet<u64>,
    waiting: Vec<(u64, Wake)>,
}

impl Order {
    pub fn begin(&mut self, call: u64) {
        self.unfinished.insert(call);
    }

    pub fn finish(&mut self, call: u64) {
        let was_first = self.unfinished.first() == Some(&call);
        self.unfinished.remove(&call);
        if was_first {
            std::mem::take(&mut self.waiting)
                .into_iter()
                .for_each(|(call, wake)| self.wait(call, wake));
        }
    }

    /// Runs `wake` once all calls before `call` have finished.
    pub fn wait(&mut self, call: u64, wake: Wake) {
        match self.unfinished.first() {
            Some(first) if *first < call => self.waiting.push((call, wake)),
            _ => wake(),
        }
    }
}
