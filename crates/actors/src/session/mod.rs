//! Sessions. An `actor` owns each one: its stamps, the `order` of its calls, and its expiry. The
//! `registry` finds them by name.

mod actor;
mod order;
mod registry;

pub(crate) use actor::{Mailbox, Ticket};
pub(crate) use registry::{Registry, Session};
