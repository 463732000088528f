//! Runs the calls that waited for the same files: one lock, one load, one commit.
//!
//! The caller of this module keeps the queues: it never runs two batches with a key in common at
//! once. `driver` takes a [`Batch`] of [`Call`]s through four steps:
//!
//! 1. `acquire` locks the files and loads them into a working set.
//! 2. Each call runs on the working set in memory, and succeeds or fails by itself. `join` adds
//!    the calls that have arrived meanwhile.
//! 3. `acquire`'s lock commits what has changed.
//! 4. `record` stores the history and the lasting stamps. Then `answer` ends the calls.
//!
//! A call with hooks first takes steps 1 and 2 with no lock, and then waits for the hooks.

mod acquire;
mod answer;
mod backoff;
mod call;
mod driver;
mod join;
mod record;

pub use call::{Answer, Call, Sender, panicked};
pub use driver::{Batch, Progress, State, Tag, busy};
pub use join::Queue;
