//! Handles each event: checks a tool call before the host runs it, and records it afterwards.

use std::path::Path;
use std::time::Duration;

use fileward::{
    BegunCommand, ChangeRequest, CommandRequest, CommandResult, Effect, Error, FilesResult,
    Fileward, HistoryRequest, ReadRequest, Result,
};

use super::event::{Answer, Change, ChangedFile, Event, Moment, Tool};
use super::printed::shows_some_of;
use super::wording;

/// This is long because a command may first wait for a person's permission, and then run for a long
/// time.
const COMMAND_LIFETIME: Duration = Duration::from_secs(2 * 60 * 60);
/// The most files that one command can mark as read.
const MAX_VIEWED: usize = 32;
/// Longer output does not count as read, because a host may cut it after the hook has seen it.
const MAX_SHOWN_BYTES: usize = 25_000;

/// Answers one event. An error means that fileward cannot do its job, and that the host should go
/// on without it.
pub async fn answer(agent: &Fileward, root: &Path, event: &Event) -> Result<Answer> {
    let call = &event.call;
    let notices = match (event.moment, &event.tool) {
        (Moment::Idle | Moment::End, _) => agent.abandon_calls().await.map(|()| Vec::new())?,
        (Moment::Before, Some(Tool::Shell { line, .. })) => {
            return before_command(agent, event, line).await;
        }
        (Moment::After, Some(Tool::Shell { output, .. })) => {
            return after_command(agent, event, output).await;
        }
        // A failed read of an existing file may have been denied by the host, so it does not count.
        // A failed read of a missing file does show the model that the file is gone.
        (Moment::After, Some(Tool::Read { path, .. }))
            if event.has_failed && event.folder.join(path).exists() =>
        {
            Vec::new()
        }
        (Moment::After, Some(Tool::Read { path, first_line, text })) => {
            mark_read(agent, ReadRequest::new(path).offset(*first_line).shown(text)).await?
        }
        (Moment::Before, Some(Tool::Change(change))) => {
            return before_change(agent, event, change).await;
        }
        (Moment::After, Some(Tool::Change(_))) if event.has_failed => {
            agent.cancel_change(call).await?;
            if event.drops_notices { Vec::new() } else { agent.news().await? }
        }
        (Moment::After, Some(Tool::Change(change))) => {
            match agent.end_change(call, change.request(event.moment)).await {
                Err(Error::OutsideRoot(_) | Error::NotAFile(_) | Error::InvalidRequest(_)) => {
                    Vec::new()
                }
                result => result?.notices,
            }
        }
        (Moment::Preview | Moment::Change, Some(Tool::Change(change))) => {
            return make_change(agent, root, event, change).await;
        }
        _ => Vec::new(),
    };
    Ok(Answer { notices: wording::notices(notices), ..Answer::default() })
}

async fn before_command(agent: &Fileward, event: &Event, line: &str) -> Result<Answer> {
    let request = CommandRequest::new(line).id(&event.call).lifetime(Some(COMMAND_LIFETIME));
    match agent.begin_command(request.guarded(true)).await {
        Ok(BegunCommand { notices, folders, .. }) => {
            Ok(Answer { notices: wording::notices(notices), folders, ..Answer::default() })
        }
        Err(error @ Error::Rejected(_)) => Ok(wording::refusal(error)),
        Err(error) => Err(error),
    }
}

async fn after_command(agent: &Fileward, event: &Event, output: &str) -> Result<Answer> {
    let result = match agent.end_command(&event.call).await {
        // The command has expired, or it began before `init` installed the hooks.
        Err(Error::InvalidRequest(_)) => CommandResult::default(),
        result => result?,
    };
    let mut notices = wording::of_command(&result);
    if !event.drops_notices {
        // Fetch the news before marking files as read, because it leaves out changes that were made
        // before a file's last read.
        notices.extend(agent.news().await?);
        let shown = if output.len() <= MAX_SHOWN_BYTES { output } else { "" };
        for path in result.viewed.iter().take(MAX_VIEWED).filter(|it| shows_some_of(output, it)) {
            mark_read(agent, ReadRequest::new(path).shown(shown)).await?;
        }
    }
    Ok(Answer { notices: wording::notices(notices), folders: result.folders, ..Answer::default() })
}

/// Marks the lines that the host has shown as read, and returns the news of others' changes.
async fn mark_read(agent: &Fileward, request: ReadRequest) -> Result<Vec<String>> {
    match agent.read(request).await {
        Ok(result) => Ok(result.notices),
        Err(error @ (Error::Io(_) | Error::Busy(_))) => Err(error),
        // The first line says what is wrong with the file, which the host has told the model
        // already. The other lines are the news.
        Err(error) => Ok(error.detail().message.lines().skip(1).map(String::from).collect()),
    }
}

async fn before_change(agent: &Fileward, event: &Event, change: &Change) -> Result<Answer> {
    if let Some(command) = &event.replaces {
        // The error is ignored, because the replaced command may never have been announced.
        let _ = agent.end_command(command).await;
    }
    match agent.begin_change(&event.call, change.request(event.moment)).await {
        Ok(()) | Err(Error::OutsideRoot(_) | Error::NotAFile(_)) => Ok(Answer::default()),
        Err(error @ (Error::Io(_) | Error::TooLarge(_) | Error::PermissionDenied(_))) => Err(error),
        Err(error) => refuse(agent, error).await,
    }
}

/// Makes or previews a change on behalf of a plugin's tool.
async fn make_change(
    agent: &Fileward,
    root: &Path,
    event: &Event,
    change: &Change,
) -> Result<Answer> {
    let request = change.request(event.moment);
    let paths = request.paths().iter().map(|it| event.folder.join(it)).collect();
    let result = match request {
        ChangeRequest::Patch(patch) => agent.apply_patch(patch).await,
        ChangeRequest::Transaction(steps) => agent.transact(steps).await,
        ChangeRequest::Undo(undo) => agent.undo(undo).await,
    };
    match result {
        Ok(result) => Ok(Answer { paths, ..answer_for_change(root, result) }),
        Err(error) if error.effect() != Effect::None => Ok(wording::refusal(error)),
        Err(error @ Error::Io(_)) => Err(error),
        // The model cannot pass `encoding` or `verbatim` through the host's tool, so leave these
        // cases to that tool, which may be able to handle them.
        Err(
            Error::OutsideRoot(_)
            | Error::Binary(_)
            | Error::Encoding(_)
            | Error::TooLarge(_)
            | Error::InvalidRequest(_),
        ) => Ok(Answer { pass: true, ..Answer::default() }),
        Err(error) => refuse(agent, error).await,
    }
}

/// Turns an error into a refusal, unless the store is broken. No read could be recorded then, so
/// the model would be refused with `not_read` for ever.
async fn refuse(agent: &Fileward, error: Error) -> Result<Answer> {
    if matches!(error, Error::NotRead(_))
        && let Err(broken @ (Error::Io(_) | Error::PermissionDenied(_))) =
            agent.history(HistoryRequest::new().limit(1)).await
    {
        return Err(broken);
    }
    Ok(wording::refusal(error))
}

fn answer_for_change(root: &Path, result: FilesResult) -> Answer {
    let notices = wording::of_change(&result);
    let files = result.files.into_iter().map(|file| ChangedFile {
        path: root.join(file.path),
        action: file.action,
        from: file.from.map(|it| root.join(it)),
        diff: file.diff,
    });
    Answer { notices, files: files.collect(), ..Answer::default() }
}
