//! Runs the user's own `git`, so that its settings, hooks, signing and filters all apply.
//!
//! | module | job |
//! | --- | --- |
//! | `command` | starts git and collects its output |
//! | `objects` | reads HEAD, trees and blobs, and stores new blobs |
//! | `status` | compares the work tree with an index, and reads the reflog |
//! | `index_lock` | holds git's `index.lock` during a commit |
//! | `commit` | commits chosen entries on top of HEAD |
//!
//! All paths here are relative to the top of the work tree.

mod command;
mod commit;
mod index_lock;
mod objects;
mod status;

pub(crate) use command::Git;
pub(crate) use commit::{Made, Plan};
pub(crate) use index_lock::{IndexLock, link_index};
pub(crate) use objects::{Differences, Entry, Head, NewBlob};
pub(crate) use status::{Movement, Position, SizeListing, Sizes};
