//! The one definition of each request, result and error, shared by the library, the JSON tools,
//! MCP and the command line.

mod error;
mod limits;
mod reply;
mod request;
mod step;
mod transaction;

pub use error::{Detail, Effect, Error, Result};
pub use limits::Limits;
pub use reply::{
    Action, Change, ChangedFile, FileResult, FilesResult, HistoryResult, ReadResult, StatusResult,
    WriteResult,
};
pub use request::{
    EditRequest, HardLinks, HistoryRequest, OnStale, PatchRequest, ReadRequest, UndoRequest,
    WriteRequest,
};
pub(crate) use step::{Step, StepKind};
pub use transaction::Transaction;
