//! The calls that first wait for their session's earlier calls, such as `status` and `undo`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::Engine;
use fileward_core::api::{
    ChangedFile, Detail, Error, HistoryRequest, HistoryResult, Result, StatusResult, UndoRequest,
};
use fileward_core::ops::{self, ChangeOutput, CheckStatus, Mutation, Prepared};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use crate::dispatch::Accepted;
use crate::session::Session;
use crate::stop::unless_stopped;

/// How many files a `status` has in their queues at once.
const CHECKS_IN_FLIGHT: usize = 32;
/// Added to the wait limit, because earlier calls may wait for all of it and then still have to
/// run.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) async fn after_earlier(call: &Accepted) -> Result<()> {
    let Some(ticket) = &call.ticket else { return Ok(()) };
    let waited =
        tokio::time::timeout_at(call.instance.executor.deadline() + GRACE, ticket.after_earlier());
    unless_stopped(call.stop.clone(), waited).await?.map_err(|_| {
        Error::Busy(Detail::new("An earlier call or lock of this session outlasted the wait limit. Try again when it has ended."))
    })
}

pub(crate) async fn history(call: Arc<Accepted>, request: HistoryRequest) -> Result<HistoryResult> {
    match after_earlier(&call).await {
        // What is recorded so far is still a true answer.
        Ok(()) | Err(Error::Busy(_)) => {}
        Err(stopped) => return Err(stopped),
    }
    let terms = call.settings.terms.clone();
    call.instance.executor.blocking(move |engine| ops::history(engine, &terms, &request)).await
}

pub(crate) async fn undo<T: ChangeOutput>(call: Arc<Accepted>, request: UndoRequest) -> Result<T> {
    after_earlier(&call).await?;
    let (caller, terms) = (call.caller.clone(), call.settings.terms.clone());
    let prepared = call
        .instance
        .executor
        .blocking(move |engine| Mutation::undo(engine, (&caller, &terms), &request))
        .await?;
    call.part(prepared).await
}

/// Gives `child` the stamps that the calling session has after its earlier calls.
pub(crate) async fn fork(
    call: Arc<Accepted>,
    parent: Arc<Session>,
    child: Arc<Session>,
) -> Result<()> {
    after_earlier(&call).await?;
    let (held, callers) =
        (parent.mailbox.all_stamps().await?, (parent.caller.clone(), child.caller.clone()));
    let copy = move |engine: &_| ops::fork(engine, (&callers.0, &callers.1), held);
    let stamps = call.instance.executor.blocking(copy).await?;
    stamps.into_iter().for_each(|(key, stamp)| child.mailbox.set_stamp(key, Some(stamp)));
    Ok(())
}

pub(crate) async fn status(call: Arc<Accepted>) -> Result<StatusResult> {
    let session = call.session.as_ref();
    let session = session.ok_or_else(|| {
        Error::invalid("Status needs a `session`: without one, no reads are remembered.")
    })?;
    after_earlier(&call).await?;
    let caller = call.caller.clone();
    let stored = call.instance.executor.blocking(move |engine| ops::stamped_paths(engine, &caller));
    let held = session.mailbox.all_stamps().await?;
    // A server knows its own stamps even when the store is damaged.
    let stored =
        stored.await.or_else(|error| if held.is_empty() { Err(error) } else { Ok(Vec::new()) })?;
    let paths: BTreeSet<PathBuf> =
        held.iter().map(|(key, _)| key.path().into()).chain(stored).collect();

    let terms = call.settings.terms.clone();
    let prepare = move |engine: &_| {
        Ok(paths.iter().filter_map(|it| CheckStatus::prepare(engine, &terms, it)).collect())
    };
    let files: Vec<_> = call.instance.executor.blocking(prepare).await?;
    let checks = stream::iter(files).map(|file| check(&call, file)).buffered(CHECKS_IN_FLIGHT);
    let mut status = StatusResult::default();
    status.changed = checks.try_filter_map(|changed| async { Ok(changed) }).try_collect().await?;
    Ok(status)
}

async fn check(
    call: &Accepted,
    (prepared, unreadable): (Option<Prepared<CheckStatus>>, ChangedFile),
) -> Result<Option<ChangedFile>> {
    let Some(prepared) = prepared else { return Ok(Some(unreadable)) };
    match call.part(prepared).await {
        outcome @ (Ok(_)
        | Err(
            Error::Busy(_) | Error::Io(_) | Error::Cancelled(_) | Error::TimedOut(_),
        )) => outcome,
        // The lock that the call was made in does not hold this file.
        Err(Error::InvalidRequest(_)) => Ok(None),
        Err(_) => Ok(Some(unreadable)),
    }
}

/// Runs `work` on the I/O pool, and again for as long as it gives `None` because another process
/// is in its way. Past the wait limit, the error is `busy` with this `message`.
pub(crate) async fn until_free<T: Send + 'static>(
    call: &Accepted,
    message: &str,
    work: impl Fn(&Engine) -> Result<Option<T>> + Send + Sync + 'static,
) -> Result<T> {
    const PAUSE: Duration = Duration::from_millis(2);
    let (executor, work) = (&call.instance.executor, Arc::new(work));
    let deadline = executor.deadline();
    loop {
        let work = work.clone();
        if let Some(done) = executor.blocking(move |engine| work(engine)).await? {
            return Ok(done);
        }
        if Instant::now() >= deadline || executor.has_stopped_waiting.load(Relaxed) {
            return Err(Error::Busy(Detail::new(message)));
        }
        unless_stopped(call.stop.clone(), tokio::time::sleep(PAUSE)).await?;
    }
}
