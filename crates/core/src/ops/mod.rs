//! The operations, such as read, edit and undo. Each has its own module and output type.
//!
//! An [`Operation`] is first prepared on its caller's thread, which checks its arguments and
//! resolves its paths. Its batch later runs it on the files in memory, through a [`Context`].
//! [`history()`], [`fork()`] and [`watch`] need no batch.
//!
//! Every operation that changes files is a [`Mutation`], and these modules serve them all:
//!
//! - `outcome` applies what a call did to its batch.
//! - `staged` holds an outcome back for hooks and proposals.
//! - `explain` builds the errors for stale and unread files.
//! - `news` builds the notices about other sessions' changes.

pub mod authorship;
mod call_path;
mod change;
pub mod command;
mod context;
mod explain;
mod file_outcome;
mod findings;
mod fork;
mod history;
pub mod lease;
mod lock;
mod mutation;
pub(crate) mod news;
mod operation;
mod outcome;
pub mod presence;
mod proposal;
mod read;
mod read_bytes;
mod staged;
mod stamp;
mod status;
mod undo;
mod visible;
pub mod watch;

pub use call_path::Access;
pub(crate) use call_path::CallPath;
pub use context::Context;
pub(crate) use context::{Stamps, Work};
pub(crate) use findings::Findings;
pub use fork::fork;
pub use history::history;
pub use lock::{AcquireLock, HeldLock, ReleaseLock};
pub use mutation::{ChangeOutput, Mutation, single_file};
pub use news::catch_up;
pub use operation::{Operation, Output, Prepared};
pub use proposal::Proposed;
pub use read::Read;
pub use read_bytes::ReadBytes;
pub use staged::Staged;
pub use stamp::SetStamp;
pub use status::{CheckFresh, CheckStatus, stamped_paths};
