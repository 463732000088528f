//! `status`, `history` and `undo`: the calls that first wait for their session's earlier ones.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fileward_core::api::{
    ChangedFile, Detail, Error, FilesResult, HistoryRequest, HistoryResult, Result, StatusResult,
    UndoRequest,
};
use fileward_core::ops::{self, CheckStatus, Undo};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::dispatch::Accepted;

/// How many files a `status` has in their queues at once.
const CHECKS_IN_FLIGHT: usize = 32;
/// Earlier calls may use up the whole wait limit, and then still have to run.
const GRACE: Duration = Duration::from_secs(5);

async fn after_earlier(call: &Accepted) -> Result<()> {
    let Some(ticket) = &call.ticket else { return Ok(()) };
    tokio::time::timeout_at(call.instance.executor.deadline() + GRACE, ticket.after_earlier()).await.map_err(|_| {
        Error::Busy(Detail::new("An earlier call or lock of this session outlasted the wait limit. Try again when it has ended."))
    })
}

pub(crate) async fn history(call: Arc<Accepted>, request: HistoryRequest) -> Result<HistoryResult> {
    // What is recorded so far is still a true answer.
    let _ = after_earlier(&call).await;
    call.instance.executor.blocking(move |engine| ops::history(engine, &request)).await
}

pub(crate) async fn undo(call: Arc<Accepted>, request: UndoRequest) -> Result<FilesResult> {
    after_earlier(&call).await?;
    let caller = call.caller.clone();
    let prepared = call
        .instance
        .executor
        .blocking(move |engine| Undo::prepare(engine, &caller, &request))
        .await?;
    call.part(prepared).await
}

pub(crate) async fn status(call: Arc<Accepted>) -> Result<StatusResult> {
    let session = call.session.as_ref();
    let session = session.ok_or_else(|| {
        Error::invalid("Status needs a `session`: without one, no reads are remembered.")
    })?;
    after_earlier(&call).await?;
    let caller = call.caller.clone();
    let stored = call.instance.executor.blocking(move |engine| ops::stamped_paths(engine, &caller));
    let held = session.mailbox.stamped_keys().await?;
    // A server knows its own stamps even when the store is damaged.
    let stored =
        stored.await.or_else(|error| if held.is_empty() { Err(error) } else { Ok(Vec::new()) })?;
    let paths: BTreeSet<PathBuf> = held.iter().map(|key| key.path().into()).chain(stored).collect();

    let checks = stream::iter(paths).map(|path| check(&call, path)).buffered(CHECKS_IN_FLIGHT);
    let mut status = StatusResult::default();
    status.changed = checks.try_filter_map(|changed| async { Ok(changed) }).try_collect().await?;
    Ok(status)
}

async fn check(call: &Accepted, path: PathBuf) -> Result<Option<ChangedFile>> {
    let unreadable = || Ok(Some(CheckStatus::unreadable(call.engine(), &path)));
    let Some(prepared) = CheckStatus::prepare(call.engine(), &path) else { return unreadable() };
    match call.part(prepared).await {
        outcome @ (Ok(_) | Err(Error::Busy(_) | Error::Io(_))) => outcome,
        // The lock that the call was made in does not hold this file.
        Err(Error::InvalidRequest(_)) => Ok(None),
        Err(_) => unreadable(),
    }
}
