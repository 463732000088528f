//! Fails chosen system calls.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Mutex;

use fileward_core::test_hooks::{Probe, Step};

/// The cause that an error must name.
pub const CAUSE: &str = "simulated fault";

#[derive(Default)]
pub struct Faults(Mutex<Plan>);

#[derive(Default)]
struct Plan {
    made: u64,
    failing: Range<u64>,
    failed: Vec<Step>,
}

impl Faults {
    pub fn arm(&self, after: u64, count: u64) {
        *self.0.lock().unwrap() = Plan { failing: after..after + count, ..Plan::default() };
    }

    /// Gives the system calls that were failed.
    pub fn disarm(&self) -> Vec<Step> {
        std::mem::take(&mut *self.0.lock().unwrap()).failed
    }
}

impl Probe for Faults {
    fn before(&self, step: Step, _: BorrowedFd<'_>) -> io::Result<()> {
        let mut plan = self.0.lock().unwrap();
        plan.made += 1;
        if plan.failing.contains(&(plan.made - 1)) {
            plan.failed.push(step);
            return Err(io::Error::other(CAUSE));
        }
        Ok(())
    }
}
