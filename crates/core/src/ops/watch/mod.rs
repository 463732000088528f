//! The part of change events that blocks on the disk or the store.
//!
//! - `tail` follows the history, and `poll` says when that is worth querying.
//! - `outside` tells other programs' writes from fileward's.
//! - `audience` turns what those find into each subscriber's events.

mod audience;
mod outside;
mod poll;
mod tail;

pub use audience::{Audience, Entry, Reader, Seen};
pub use outside::{Outside, Suspect};
pub use tail::Tail;
