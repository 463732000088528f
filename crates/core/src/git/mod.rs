//! Runs the user's own `git`, so that its settings, hooks, signing and filters all apply.
//!
//! `command` starts it, `objects` reads and writes blobs, and `commit` makes a commit of some
//! entries while it holds the `index_lock`. Paths here start at the top of the work tree.

mod command;
mod commit;
mod index_lock;
mod objects;
mod status;

pub(crate) use command::Git;
pub(crate) use commit::{Made, Plan};
pub(crate) use index_lock::{IndexLock, link_index};
pub(crate) use objects::{Differences, Entry, Head};
pub(crate) use status::{Movement, Position, SizeListing, Sizes};
