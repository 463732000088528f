//! The handle's methods that record what a shell command changes.

use fileward_core::Engine;
use fileward_core::api::{BegunCommand, CommandRequest, CommandResult, Error, Result};
use fileward_core::ops::command::{self, Runner};

use super::Fileward;
use crate::dispatch::Accepted;
use crate::pending::Pending;
use crate::queries::{after_earlier, until_free};

impl Fileward {
    /// Notes the state of the files before a command that you are about to run. Nothing stays
    /// locked.
    ///
    /// When the command has finished, call [`end_command`](Self::end_command), from any process.
    /// Otherwise the recording expires, and the command's changes are recorded with no author.
    ///
    /// ```
    /// use fileward::{CommandRequest, Fileward, UndoRequest};
    ///
    /// # actix::System::new().block_on(async {
    /// # let root = tempfile::tempdir()?;
    /// # let notes = root.path().join("notes.txt");
    /// # std::fs::write(&notes, "hi\n")?;
    /// let ann = Fileward::open(root.path())?.session("ann")?;
    /// let begun = ann.begin_command(CommandRequest::new("rm notes.txt")).await?;
    /// std::fs::remove_file(&notes)?;
    /// assert_eq!(ann.end_command(&begun.id).await?.files[0].path, "notes.txt");
    /// ann.undo(UndoRequest::new()).await?;
    /// assert!(notes.exists());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    pub fn begin_command(&self, request: CommandRequest) -> Pending<BegunCommand> {
        self.0.query("begin_command", false, async |call| {
            as_runner(&call, move |engine, runner| command::begin(engine, runner, &request)).await
        })
    }

    /// Records what has changed since the session began the command `id`, as one change with this
    /// handle's note. The session's later calls wait for it.
    ///
    /// The call fails with `invalid_request` if the command has already ended or expired.
    pub fn end_command(&self, id: impl Into<String>) -> Pending<CommandResult> {
        let id = id.into();
        self.0.query("end_command", true, async |call| {
            let (result, stamps) =
                as_runner(&call, move |engine, runner| command::end(engine, runner, &id)).await?;
            if let Some(session) = &call.session {
                stamps.into_iter().for_each(|(key, stamp)| session.mailbox.set_stamp(key, stamp));
            }
            Ok(result)
        })
    }
}

/// Runs `work`, which is the begin or the end of a command's recording. Only one of those can run
/// at a time, so this retries while `work` returns `None`.
pub(super) async fn as_runner<T: Send + 'static>(
    call: &Accepted,
    work: impl Fn(&Engine, &Runner) -> Result<Option<T>> + Send + Sync + 'static,
) -> Result<T> {
    // Go on even after `busy`: the command runs anyway, maybe inside a lock of this session.
    match after_earlier(call).await {
        Ok(()) | Err(Error::Busy(_)) => {}
        Err(stopped) => return Err(stopped),
    }
    let stamps = match &call.session {
        Some(session) => session.mailbox.all_stamps().await?,
        None => Vec::new(),
    };
    let (caller, terms) = (call.caller.clone(), call.settings.terms.clone());
    let busy = "The recording of another command outlasted the wait limit. Try again.";
    until_free(call, busy, move |engine| {
        work(engine, &Runner { caller: &caller, terms: &terms, stamps: &stamps })
    })
    .await
}
