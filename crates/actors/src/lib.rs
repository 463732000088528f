//! The file layer for coding agents: reads and edits in parallel that lose nothing.
//!
//! Start at [`Fileward`], the handle, or at [`tools`] and [`messages`] for the same operations as
//! JSON tools and as actix messages.
//!
//! A call passes through these modules, in this order:
//!
//! - `handle` has its method. `dispatch` prepares it, and `admission` counts it in.
//! - `supervisor` routes it to its file's actor, which it spawns on demand and reaps when idle.
//! - `file_actor` is the queue. It takes all calls that have waited as one batch.
//! - `executor` gets the stamps from each `session` actor, and runs the batch on the I/O `pool`.
//!
//! Among the other modules, `lock` has [`Lock`], and `events` has [`Fileward::watch`]. `queries`
//! has the calls that first wait for their session's earlier calls. `settings` holds what a handle
//! adds to its calls, such as hooks and timeouts. `runtime` has the threads that all instances
//! share.

mod admission;
mod builder;
mod closer;
mod dispatch;
mod events;
mod executor;
mod file_actor;
mod handle;
mod host;
mod instance;
mod lock;
pub mod messages;
mod pending;
mod pool;
mod proposal;
mod queries;
mod runtime;
mod scope;
mod session;
mod settings;
mod shutdown;
mod stop;
mod supervisor;
mod task;
mod threads;
pub mod tools;
mod waiting;
mod workers;

pub use fileward_core::api::*;
#[doc(hidden)]
pub use fileward_core::ops::presence::Presence;
pub use fileward_core::text::{Against, Edit};
pub use fileward_core::{NamedSessions, Store};
pub use tokio_util::sync::CancellationToken;

pub use self::admission::Counters;
pub use self::builder::Builder;
pub use self::events::{Event, Events};
pub use self::handle::Fileward;
pub use self::lock::{Lock, TURN_VARIABLE, Turn};
pub use self::pending::Pending;
pub use self::proposal::Proposal;
