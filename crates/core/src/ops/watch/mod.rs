//! The blocking part of change events. `tail` follows the history, and `poll` says when it is worth
//! a look. `outside` tells other programs' writes from fileward's. `audience` makes each
//! subscriber's events of what they found.

mod audience;
mod outside;
mod poll;
mod tail;

pub use audience::{Audience, Entry, Reader, Seen};
pub use outside::{Outside, Suspect};
pub use tail::Tail;
