//! From a result to a reply: cut to the cap, as JSON, and as text for the model.

use fileward_core::ops::single_file;
use serde::Serialize;
use serde_json::{Value, json};

use super::cap::{Budget, MAX_LINES};
use crate::{
    Action, Change, Error, FileResult, FilesResult, HistoryResult, ReadResult, StatusResult,
    WriteResult,
};

/// The most paths that one entry of the history lists, so that a huge patch hides no other entry.
const MAX_PATHS: usize = 50;

/// The answer to a tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The result, or `{"error": {"code", "message", ...}}`. It fits the tool's output schema.
    pub json: Value,
    /// The same, written for a model.
    pub text: String,
    /// Whether the call was refused or failed.
    pub is_error: bool,
}

impl Reply {
    fn done(result: &impl Serialize, text: String) -> Self {
        Self { json: json!(result), text, is_error: false }
    }

    /// For results that have no notices of their own.
    fn with_notices(mut self, notices: Vec<String>) -> Self {
        if !notices.is_empty() {
            self.text = lines([&self.text].into_iter().chain(&notices));
            self.json["notices"] = notices.into();
        }
        self
    }
}

impl From<Error> for Reply {
    fn from(mut error: Error) -> Self {
        let detail = error.detail_mut();
        let mut budget = Budget::new();
        if budget.cut(&mut detail.message) {
            detail.message.push_str(" [cut short]");
        }
        detail.lines.truncate(MAX_LINES);
        if detail.diff.as_mut().is_some_and(|diff| budget.cut(diff)) {
            detail.withdraw_versions("The diff is cut short: read the file again.");
        }
        if let Some(path) = &mut detail.path {
            Budget::new().cut(path);
        }
        let text = lines([format!("Error ({}): {error:#}", error.code())]);
        Self { json: json!({ "error": error }), text, is_error: true }
    }
}

pub(super) fn read(mut result: ReadResult, first_line: u64) -> Reply {
    if let Some(next) = result.next_offset {
        result.notices.push(format!("More lines follow: read again with offset {next}."));
    }
    let total = result.total_lines;
    let extent = match result.next_offset.map_or(total, |next| next - 1) {
        _ if result.complete => format!("all {total} lines"),
        last if last < first_line => format!("none of its {total} lines"),
        last => format!("lines {first_line}-{last} of {total}"),
    };
    // All that is not content comes first, so that the text ends exactly as the file does.
    let heading = format!("{}: {extent}, version {}", result.path, result.version);
    let text = lines([&heading].into_iter().chain(&result.notices)) + "\n" + &result.content;
    Reply::done(&result, text)
}

/// `edit` and `write` are answered as changes of one file.
pub(super) fn change(result: FilesResult, is_of_one_file: bool, dry_run: bool) -> Reply {
    if is_of_one_file { file(single_file(result), dry_run) } else { files(result, dry_run) }
}

fn file(mut result: WriteResult, dry_run: bool) -> Reply {
    let outcome = outcome(dry_run, result.change, result.diff.is_empty());
    fit(Budget::new(), &mut result.notices, [&mut result.diff], dry_run);
    let heading = format!("{outcome} {}: version {}", result.path, result.version);
    let text = lines([&heading].into_iter().chain(&result.notices).chain([&result.diff]));
    Reply::done(&result, text)
}

fn files(mut result: FilesResult, dry_run: bool) -> Reply {
    let heading = outcome(dry_run, result.change, result.files.iter().all(|it| it.diff.is_empty()));
    let mut budget = Budget::new();
    let unlisted = budget.cut_list(&mut result.files, |file| file_line(file).len() + 1);
    let diffs = result.files.iter_mut().map(|file| &mut file.diff);
    fit(budget, &mut result.notices, diffs, dry_run);
    if unlisted > 0 {
        result.notices.push(format!(
            "{unlisted} more files of this change are not listed. Read one to get its version."
        ));
    }
    let list = lines(result.files.iter().map(file_line));
    let diffs = result.files.iter().map(|file| &file.diff);
    let text = lines([&heading, &list].into_iter().chain(&result.notices).chain(diffs));
    Reply::done(&result, text)
}

pub(super) fn status(mut result: StatusResult) -> Reply {
    let unlisted = Budget::new().cut_list(&mut result.changed, json_size);
    let text = match result.changed.as_slice() {
        [] => "No file that this session read has changed.\n".into(),
        changed => lines(changed.iter().map(|file| match &file.by {
            Some(by) => format!("{}: changed by {by}", file.path),
            None => format!("{}: changed", file.path),
        })),
    };
    let notice = (unlisted > 0).then(|| {
        format!("{unlisted} more files changed. Read the listed ones, then call status again.")
    });
    Reply::done(&result, text).with_notices(Vec::from_iter(notice))
}

pub(super) fn history(mut result: HistoryResult) -> Reply {
    let mut notices = Vec::new();
    if result.changes.iter().any(|change| change.paths.len() > MAX_PATHS) {
        result.changes.iter_mut().for_each(|change| change.paths.truncate(MAX_PATHS));
        notices.push(format!(
            "Only the first {MAX_PATHS} paths of a change are listed. Give `path` to check another."
        ));
    }
    if Budget::new().cut_list(&mut result.changes, json_size) > 0 {
        notices.push("Older changes do not fit. Narrow the list with `path` or `by`.".into());
    }
    let text = match result.changes.as_slice() {
        [] => "No changes.\n".into(),
        changes => lines(changes.iter().map(Change::to_string)),
    };
    Reply::done(&result, text).with_notices(notices)
}

/// Notices come before diffs: they tell of what the caller did not write itself.
fn fit<'a>(
    mut budget: Budget,
    notices: &mut Vec<String>,
    diffs: impl IntoIterator<Item = &'a mut String>,
    dry_run: bool,
) {
    if notices.iter_mut().fold(false, |cut, notice| budget.cut(notice) | cut) {
        notices.retain(|notice| !notice.is_empty());
        notices.push("The notices are cut short. Read the file to see all of it.".into());
    }
    if diffs.into_iter().fold(false, |cut, diff| budget.cut(diff) | cut) {
        let rest = match dry_run {
            true => "Try a smaller part of the change to see the rest.",
            false => "The whole change was made: read the file to see the rest.",
        };
        notices.push(format!("The diff is cut short. {rest}"));
    }
}

fn outcome(dry_run: bool, change: Option<u64>, is_unchanged: bool) -> String {
    match change {
        _ if dry_run => "Dry run, nothing changed.".into(),
        None if is_unchanged => "Nothing changed.".into(),
        Some(id) => format!("Done (change {id})."),
        None => "Done.".into(),
    }
}

fn file_line(file: &FileResult) -> String {
    let action = match (file.action, &file.from) {
        (Action::Add, _) => "added".into(),
        (Action::Delete, _) => "deleted".into(),
        (_, Some(from)) => format!("moved from {from}"),
        _ if file.diff.is_empty() => "unchanged".into(),
        _ => "updated".into(),
    };
    match &file.version {
        Some(version) => format!("{}: {action}, version {version}", file.path),
        None => format!("{}: {action}", file.path),
    }
}

fn json_size(item: &impl Serialize) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len() + 1)
}

/// Joins the parts so that each ends its line.
fn lines(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    for part in parts {
        text += part.as_ref();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
    }
    text
}
