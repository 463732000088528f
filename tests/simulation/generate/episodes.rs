//! Makes the steps that consist of several calls.

use super::{CALLERS, Generator, pick};
use crate::call::{Blockade, Deed, FILES, Fork, Part, Request, Step, Stopping, Who};

impl Generator {
    pub(super) fn fork(&mut self) -> Step {
        let (setup, parent) = (self.setup, self.who);
        let may_be_child = |it: &Who| {
            it.is_named() && *it != parent && setup.is_second(*it) == setup.is_second(parent)
        };
        let children: Vec<_> = CALLERS.into_iter().filter(may_be_child).collect();
        let Some(child) = self.rng.choice(children) else { return Step::Settle };
        self.forecast.close_session(child);
        let earlier = self.requests(3);
        let _ = self.forecast.fork(parent, child);
        let later = self.requests(3);
        // The answer to a write tells whether a stamp is missing, partial, stale or whole.
        let probes = FILES.map(|file| {
            let text = self.forecast.view(child, file).unwrap_or_default();
            let deed = Deed::Write(self.altered(&text));
            let part = Part { path: self.path(file), deed, version: None };
            Request::Change { parts: vec![part], dry_run: true }
        });
        // The child makes the next calls.
        self.who = child;
        let stopping = self.stopping();
        Step::Fork(Fork { parent, child, earlier, stopping, later, probes: probes.into() })
    }

    pub(super) fn blockade(&mut self) -> Step {
        let holder = pick(&mut self.rng, &[Who::Anonymous, Who::Stateless]);
        let mut calls = Vec::new();
        if self.who.is_named() && self.rng.bool() {
            let stopping = self.one_in(3).then_some(Stopping::Later);
            calls.push((Request::Undo { change: None, dry_run: false }, stopping));
        }
        for _ in 0..self.rng.usize(1..=4) {
            let stoppings = [None, Some(Stopping::Later), Some(Stopping::Timeout { micros: 1500 })];
            calls.push((self.request(&FILES), pick(&mut self.rng, &stoppings)));
        }
        Step::Blockade(Blockade { holder, who: self.who, calls })
    }

    fn requests(&mut self, at_most: usize) -> Vec<Request> {
        let count = self.rng.usize(..=at_most);
        let request = |_| {
            let request = self.request(&FILES);
            let _ = self.forecast.call(self.who, &request);
            request
        };
        (0..count).map(request).collect()
    }
}
