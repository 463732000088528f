//! The operations. Each file has one, with its output type.
//!
//! An [`Operation`] is prepared on its caller's thread, which checks it and resolves its paths. Its
//! batch later runs it on the files in memory, through a `Context`. `outcome` enters what it did,
//! and `explain` words a refusal. Only [`history()`] needs no file, and so no batch.

mod change;
mod context;
mod explain;
mod history;
mod lock;
mod operation;
mod outcome;
mod read;
mod stamp;
mod status;
mod undo;

pub use change::{Change, ChangeOutput};
pub use context::Context;
pub(crate) use context::{Stamps, Work};
pub use history::history;
pub use lock::{AcquireLock, HeldLock, ReleaseLock};
pub(crate) use operation::CallPath;
pub use operation::{Access, Operation, Output, Prepared};
pub use read::Read;
pub use stamp::SetStamp;
pub use status::{CheckFresh, CheckStatus, stamped_paths};
pub use undo::Undo;
