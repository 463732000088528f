//! The file layer for coding agents: reads and edits in parallel that lose nothing.
//!
//! Start at [`Fileward`], the handle, or at [`tools`] for the same operations as JSON tools.
//!
//! A call passes through these modules, in this order:
//!
//! - `handle` has its method. `dispatch` prepares it, and `admission` counts it in.
//! - `supervisor` routes it to its file's actor, which it spawns on demand and reaps when idle.
//! - `file_actor` is the queue. It takes all calls that have waited as one batch.
//! - `executor` gets the stamps from each `session` actor, and runs the batch on the I/O `pool`.
//!
//! `lock` has [`Lock`], and `queries` the calls that first wait for a session's earlier ones.

mod admission;
mod builder;
mod closer;
mod dispatch;
mod executor;
mod file_actor;
mod handle;
mod host;
mod instance;
mod lock;
mod pending;
mod pool;
mod queries;
mod scope;
mod session;
mod shutdown;
mod supervisor;
pub mod tools;

pub use fileward_core::api::*;
pub use fileward_core::text::{Against, Edit};
pub use fileward_core::{NamedSessions, Store};

pub use self::admission::Counters;
pub use self::builder::Builder;
pub use self::handle::Fileward;
pub use self::lock::{Lock, TURN_VARIABLE, Turn};
pub use self::pending::Pending;
