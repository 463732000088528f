//! The one definition of each request, result and error, shared by the library, the JSON tools,
//! MCP and the command line.

mod authorship;
mod command;
mod error;
mod limits;
mod policy;
mod proposed;
mod reply;
mod request;
mod step;
mod transaction;
mod watch;
mod when;

pub use authorship::{
    BlameResult, BlamedLine, CommitRequest, CommitResult, DiffRequest, DiffResult, FileWork,
    Overview, SessionWork,
};
pub use command::{Attribution, BegunCommand, CommandFile, CommandRequest, CommandResult, HitWork};
pub use error::{Detail, Effect, Error, Result};
pub use limits::Limits;
pub use policy::Policy;
pub use proposed::{ProposedFile, Verdict};
pub use reply::{
    Action, BytesResult, Change, ChangedFile, FileResult, FilesResult, HistoryResult, ReadResult,
    StatusResult, WriteResult,
};
pub use request::{
    BytesRequest, EditRequest, HardLinks, HistoryRequest, OnStale, PatchRequest, ReadRequest,
    UndoRequest, WriteRequest,
};
pub(crate) use step::{Step, StepKind};
pub use transaction::{ChangeRequest, Transaction};
pub use watch::WatchRequest;
pub use when::When;
