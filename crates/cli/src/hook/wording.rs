//! Refusals and notices for a model that has its host's tools and a shell, but not fileward's tools.

use fileward::{CommandResult, Error, FilesResult, tools};

use super::event::Answer;

/// Past this size, a diff is not worth the model's tokens.
const MAX_DIFF_BYTES: usize = 4000;

pub fn refusal(mut error: Error) -> Answer {
    let needs_read =
        matches!(error, Error::Binary(_) | Error::Encoding(_) | Error::InvalidRequest(_));
    let detail = error.detail_mut();
    // The host's tools take no version.
    if needs_read || detail.version.is_some() || !detail.versions.is_empty() {
        detail.withdraw_versions("Read the file, then make your change again.");
    }
    if matches!(error, Error::NotRead(_) | Error::PartialRead(_)) {
        error.detail_mut().message += " For a short file, `cat` in the shell counts as a read too.";
    }
    let text = for_shell(&tools::Reply::from(error).text);
    Answer { refusal: Some(format!("fileward: {text}")), ..Answer::default() }
}

pub fn notices(notices: Vec<String>) -> Vec<String> {
    notices.iter().map(|it| format!("fileward: {}", for_shell(it))).collect()
}

/// The notices of a change, and its diff if the outcome is not what the model asked for.
pub fn of_change(result: &FilesResult) -> Vec<String> {
    let mut notices = notices(result.notices.clone());
    let diff: String = result.files.iter().map(|it| &*it.diff).collect();
    notices.extend((result.differs && diff.len() <= MAX_DIFF_BYTES).then_some(diff));
    notices
}

pub fn of_command(result: &CommandResult) -> Vec<String> {
    let ids = result.change.iter().chain(&result.unknown_change).map(|it| format!(" {it}"));
    let undo = format!("Run `fileward undo{}` to take the command back.", ids.collect::<String>());
    result.notices.iter().cloned().chain((!result.hit.is_empty()).then_some(undo)).collect()
}

fn for_shell(text: &str) -> String {
    text.replace("`status` lists", "`fileward status` lists")
}
