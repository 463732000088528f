//! The operations as actix messages.
//!
//! [`Fileward::address`] turns a handle into an `Addr`. Each message calls a method of the handle,
//! and has that method's result and guarantees. Messages are queued in the order that you send
//! them, and a message runs even if nobody waits for its answer.
//!
//! ```
//! use fileward::messages::{Read, Write};
//! use fileward::{Fileward, WriteRequest};
//!
//! # actix::System::new().block_on(async {
//! # let root = tempfile::tempdir()?;
//! let files = Fileward::open(root.path())?.session("ann")?.address();
//! files.do_send(Write(WriteRequest::new("notes.txt", "hi\n")));
//! assert_eq!(files.send(Read("notes.txt".into())).await??.content, "hi\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

mod mailbox;

use std::path::PathBuf;
use std::time::Duration;

use actix::Message;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::mailbox::{Answer, Context};
use crate::{
    BytesRequest, BytesResult, ChangeRequest, EditRequest, Events, FilesResult, Fileward,
    HistoryRequest, HistoryResult, PatchRequest, Proposal, ReadRequest, ReadResult, Result,
    StatusResult, Transaction, UndoRequest, WatchRequest, WriteRequest, WriteResult, tools,
};

/// A message that an `Addr<Fileward>` takes. Implement it for a message of your own, such as one
/// that calls `with_lock` or `update`.
pub trait Operation: Message<Result: Send> + Send + Sized + 'static {
    /// Makes the call on `ward`. This must not block, and the returned future should do nothing but
    /// wait for fileward calls.
    fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result>;

    /// Adds [a token that cancels the call](Fileward::with_cancellation) to this message.
    fn with_cancellation(self, token: &CancellationToken) -> Stoppable<Self> {
        Stoppable { message: self, token: Some(token.clone()), timeout: None }
    }

    /// Adds [a timeout](Fileward::with_timeout) to this message.
    fn with_timeout(self, timeout: Duration) -> Stoppable<Self> {
        Stoppable { message: self, token: None, timeout: Some(timeout) }
    }
}

/// A message that can be cancelled or can time out.
#[derive(Debug)]
pub struct Stoppable<M> {
    message: M,
    token: Option<CancellationToken>,
    timeout: Option<Duration>,
}

impl<M: Operation> Message for Stoppable<M> {
    type Result = M::Result;
}

impl<M: Operation> Operation for Stoppable<M> {
    fn call(self, ward: &Fileward) -> BoxFuture<'static, M::Result> {
        self.message.call(&ward.for_one_call(self.token, self.timeout))
    }
}

macro_rules! messages {
    ($($name:ident $(($($field:ident: $kind:ty),*))? => $method:ident -> $output:ty;)*) => {$(
        #[doc = concat!("Calls [`Fileward::", stringify!($method), "`].")]
        #[derive(Debug)]
        pub struct $name $(($(pub $kind),*))?;

        impl Message for $name {
            type Result = Result<$output>;
        }

        impl Operation for $name {
            fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result> {
                let Self $(($($field),*))? = self;
                ward.$method($($($field),*)?).boxed()
            }
        }
    )*};
}

messages! {
    Read(request: ReadRequest) => read -> ReadResult;
    ReadBytes(path: PathBuf) => read_bytes -> BytesResult;
    Stamp(path: PathBuf, bytes: Vec<u8>) => stamp -> ();
    CheckFresh(path: PathBuf) => check_fresh -> ();
    Edit(request: EditRequest) => edit -> WriteResult;
    Write(request: WriteRequest) => write -> WriteResult;
    WriteBytes(request: BytesRequest) => write_bytes -> WriteResult;
    Append(path: PathBuf, bytes: Vec<u8>) => append -> WriteResult;
    Remove(path: PathBuf) => remove -> FilesResult;
    Rename(from: PathBuf, to: PathBuf) => rename -> FilesResult;
    CopyFile(from: PathBuf, to: PathBuf) => copy -> FilesResult;
    Transact(steps: Transaction) => transact -> FilesResult;
    ApplyPatch(request: PatchRequest) => apply_patch -> FilesResult;
    Propose(request: ChangeRequest) => propose -> Proposal;
    Lock(paths: Vec<PathBuf>) => lock -> crate::Lock;
    Status => status -> StatusResult;
    History(request: HistoryRequest) => history -> HistoryResult;
    Undo(request: UndoRequest) => undo -> FilesResult;
    Diff(request: crate::DiffRequest) => diff -> crate::DiffResult;
    GitCommit(request: crate::CommitRequest) => commit -> crate::CommitResult;
    Blame(path: PathBuf) => blame -> crate::BlameResult;
    Overview => overview -> crate::Overview;
    BeginCommand(request: crate::CommandRequest) => begin_command -> crate::BegunCommand;
    EndCommand(id: String) => end_command -> crate::CommandResult;
    Fork(name: String) => fork -> Fileward;
    Watch(request: WatchRequest) => watch -> Events;
}

/// Calls [`Proposal::commit`]. The call belongs to the handle that made the proposal.
#[derive(Debug)]
pub struct Commit(pub Proposal);

impl Message for Commit {
    type Result = Result<FilesResult>;
}

impl Operation for Commit {
    fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result> {
        self.0.stopped_like(ward).commit().boxed()
    }
}

/// Calls [`tools::call`] with a tool's name and arguments.
#[derive(Debug)]
pub struct CallTool(pub String, pub Value);

impl Message for CallTool {
    type Result = tools::Reply;
}

impl Operation for CallTool {
    fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result> {
        tools::call(ward, &self.0, self.1).boxed()
    }
}

/// Calls [`tools::propose`] with a tool's name and arguments.
#[derive(Debug)]
pub struct ProposeTool(pub String, pub Value);

impl Message for ProposeTool {
    type Result = tools::Proposed;
}

impl Operation for ProposeTool {
    fn call(self, ward: &Fileward) -> BoxFuture<'static, Self::Result> {
        tools::propose(ward, &self.0, self.1).boxed()
    }
}
