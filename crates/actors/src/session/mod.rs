//! Sessions. Each has an `actor`, which holds its stamps, tracks the `order` of its calls, and
//! closes it when idle. The `registry` finds sessions by name.

mod actor;
mod order;
mod registry;

pub(crate) use actor::{Mailbox, Ticket};
pub(crate) use registry::{Registry, Session};
