//! Locks that callers take for their own code.

mod guard;
mod with_lock;

pub use guard::{Lock, TURN_VARIABLE};
pub use with_lock::Turn;
