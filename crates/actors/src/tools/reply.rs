//! Turns a result into a tool's reply, both as JSON and as text for the model, and cuts it to fit
//! the cap.

use fileward_core::ops::single_file;
use serde::Serialize;
use serde_json::{Value, json};

use super::cap::Size;
use super::{diff, refusal};
use crate::{
    Action, Change, ChangedFile, Error, FileResult, FilesResult, Fileward, HistoryResult,
    ReadRequest, ReadResult, Result, StatusResult,
};

/// The room that a page of a file leaves free for notices, such as news of others' changes.
const BESIDE_PAGE: Size = Size { bytes: 2_500, lines: 40 };
/// The most paths that one entry of the history lists, so that a huge patch hides no other entry.
const MAX_PATHS: usize = 50;
/// The most changes whose diffs share one reply.
pub(super) const MAX_DIFFS: usize = 50;

/// The answer to a tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The result, or `{"error": {"code", "message", ...}}`. It fits the tool's output schema.
    pub json: Value,
    /// The result or the error as text for the model.
    pub text: String,
    /// Whether the call was refused or failed.
    pub is_error: bool,
}

impl Reply {
    fn done(result: &impl Serialize, text: String) -> Self {
        Self { json: json!(result), text, is_error: false }
    }

    /// Adds notices to the reply of a result type that has no field for them.
    fn with_notices(mut self, notices: Vec<String>) -> Self {
        if !notices.is_empty() {
            self.text = lines([&self.text].into_iter().chain(&notices));
            self.json["notices"] = notices.into();
        }
        self
    }
}

/// Writes the replies for one caller.
#[derive(Clone, Copy)]
pub(super) struct Writer {
    room: Size,
    /// Whether replies give versions. A named session does not need them, because fileward
    /// remembers what it has read.
    shows_versions: bool,
}

impl Writer {
    pub fn to(ward: &Fileward) -> Self {
        let cap = ward.limits().reply_bytes.min(ward.0.settings.reply_bytes.unwrap_or(usize::MAX));
        let room = Size::room(cap);
        Self { room, shows_versions: ward.agent_name().is_none() }
    }

    pub fn error(self, error: Error) -> Reply {
        refusal::reply(error, self.room, false)
    }

    /// Puts the cap into the request, so that only what the model is shown counts as read.
    pub fn capped(self, request: ReadRequest) -> ReadRequest {
        let bytes = BESIDE_PAGE.bytes.min(self.room.bytes / 3);
        let room = self.room.minus(Size { bytes, ..BESIDE_PAGE });
        let limit = request.limit.unwrap_or(u64::MAX).min(room.lines as u64);
        request.limit(limit).max_json_bytes(room.bytes)
    }

    /// `first_line` and `column` are where the page starts.
    pub fn read(self, mut result: ReadResult, first_line: u64, column: u64) -> Reply {
        let mut room = self.room.minus(Size::of(&result.content)).minus(Size::of(&result.path));
        fit_notices(&mut result.notices, &mut room);
        if let (Some(next), None) = (result.next_offset, result.next_column) {
            result.notices.push(format!("More lines follow, from offset {next}."));
        }
        let (total, last) = (result.total_lines, result.next_offset.map(|next| next - 1));
        let mut heading = match result.next_column {
            _ if result.complete => format!("{}: all {total} lines", result.path),
            Some(next) => {
                format!(
                    "{}: line {first_line} of {total}, columns {column}-{}",
                    result.path,
                    next - 1
                )
            }
            None => {
                let from = if column > 1 { format!(", from column {column}") } else { "".into() };
                format!(
                    "{}: lines {first_line}-{} of {total}{from}",
                    result.path,
                    last.unwrap_or(total)
                )
            }
        };
        if self.shows_versions {
            heading += &format!(", version {}", result.version);
        }
        // All that is not content comes first, so that the text ends exactly as the file does.
        let text = lines([&heading].into_iter().chain(&result.notices)) + "\n" + &result.content;
        Reply::done(&result, text)
    }

    /// The reply to a change. `is_of_one_file` gives it the JSON shape of `edit` and `write`.
    pub fn change(
        self,
        outcome: Result<FilesResult>,
        is_of_one_file: bool,
        dry_run: bool,
    ) -> Reply {
        let mut result = match outcome {
            Ok(result) => result,
            Err(error) => return refusal::reply(error, self.room, !is_of_one_file),
        };
        let mut heading = match result.change {
            _ if dry_run => "Dry run, nothing changed.".into(),
            Some(id) => format!("Done (change {id})."),
            None if result.files.iter().all(|it| it.diff.is_empty()) => "Nothing changed.".into(),
            None => String::from("Done."),
        };
        let undone = what_is_undone(&result, dry_run).unwrap_or_default();
        heading += &undone;
        // Notices get their room before the diffs, because they tell the caller what it does not
        // know already.
        let mut for_notices = self.room.share(2);
        fit_notices(&mut result.notices, &mut for_notices);
        let mut room = self
            .room
            .minus(self.room.share(2).minus(for_notices))
            .minus(Size { lines: 0, ..Size::of(&undone) });

        let (mut list, shows_diffs) = (Vec::new(), dry_run || result.differs);
        let mut diffs = Vec::new();
        for file in &mut result.files {
            let entry = file_entry(file, self.shows_versions || dry_run);
            let diff = std::mem::take(&mut file.diff);
            let size = Size { lines: entry.matches('\n').count(), ..Size::of_item(&entry, file) };
            if !room.take(size) && !list.is_empty() {
                break;
            }
            list.push(entry);
            diffs.push(diff);
        }
        let unlisted = result.files.drain(list.len()..).len();
        if unlisted > 0 {
            result.notices.push(format!("{unlisted} more files of this change are not listed."));
        }
        let told = result.notices.len();
        if diff::fit_all(diffs.iter_mut().collect(), room) {
            let rest = match dry_run {
                true => "Try a smaller part of the change to see the rest.",
                false => "The whole change was made: read the file to see the rest.",
            };
            result.notices.push(format!("The diff is cut short. {rest}"));
        }

        heading = format!("{heading} {}", list.join("; "));
        let text = match shows_diffs {
            true => lines([&heading].into_iter().chain(&result.notices).chain(&diffs)),
            false => lines([&heading].into_iter().chain(&result.notices[..told])),
        };
        result.files.iter_mut().zip(diffs).for_each(|(file, diff)| file.diff = diff);
        match is_of_one_file {
            true => Reply::done(&single_file(result), text),
            false => Reply::done(&result, text),
        }
    }

    pub fn status(mut self, mut result: StatusResult) -> Reply {
        let line = |file: &ChangedFile| match &file.by {
            Some(by) => format!("{}: changed by {by}", file.path),
            None => format!("{}: changed", file.path),
        };
        const NEXT_STEP: &str = "Reading a file clears it from this list.";
        self.room = self.room.minus(Size::of(NEXT_STEP));
        let unlisted = self.room.take_list(&mut result.changed, |it| Size::of_item(&line(it), it));
        let text = match result.changed.as_slice() {
            [] if unlisted == 0 => "No file that this session read has changed.\n".into(),
            changed if unlisted == 0 => lines(changed.iter().map(line).chain([NEXT_STEP.into()])),
            changed => lines(changed.iter().map(line)),
        };
        let notice = (unlisted > 0).then(|| {
            format!("{unlisted} more files changed. Read the listed ones, then call status again.")
        });
        Reply::done(&result, text).with_notices(Vec::from_iter(notice))
    }

    pub fn history(self, mut result: HistoryResult) -> Reply {
        let (mut notices, mut has_more_paths, mut large_undo) = (Vec::new(), false, None);
        for change in &mut result.changes {
            has_more_paths |= change.paths.len() > MAX_PATHS;
            change.paths.truncate(MAX_PATHS);
            if change.also_undoes.len() > MAX_PATHS {
                let (id, count) = (change.id, change.also_undoes.len() + 1);
                change.also_undoes.truncate(MAX_PATHS);
                large_undo.get_or_insert(format!(
                    "Undo {id} took back {count} changes, and only the first are counted here."
                ));
            }
            let size = |path: &String| Size::of_item(path, path);
            has_more_paths |= self.room.share(2).take_list(&mut change.paths, size) > 0;
        }
        notices.extend(large_undo);
        if has_more_paths {
            notices.push(
                "Only the first paths of a large change are listed. Give `path` to check another."
                    .into(),
            );
        }
        let mut diffs: Vec<_> = result.changes.iter_mut().filter_map(|it| it.diff.take()).collect();
        let (mut unlisted, mut for_diffs) = (0, Size { bytes: 0, lines: 0 });
        if !diffs.is_empty() {
            unlisted = result.changes.drain(MAX_DIFFS.min(diffs.len())..).len();
            for_diffs = self.room.share(2);
        }
        let mut room = self.room.minus(for_diffs);
        let field = if diffs.is_empty() { 0 } else { r#","diff":"""#.len() };
        unlisted += room.take_list(&mut result.changes, |it| {
            let size = Size::of_item(&it.to_string(), it);
            Size { bytes: size.bytes + field, ..size }
        });
        if unlisted > 0 {
            notices.push("Older changes do not fit. Narrow the list with `path` or `by`.".into());
        }
        diffs.truncate(result.changes.len());
        let listed = self.room.minus(for_diffs).minus(room);
        if diff::fit_all(diffs.iter_mut().collect(), self.room.minus(listed)) {
            notices.push("The diffs are cut short. Ask for one `change` or `path`.".into());
        }
        result.changes.iter_mut().zip(diffs).for_each(|(it, diff)| it.diff = Some(diff));
        let entry = |it: &Change| lines([&it.to_string()].into_iter().chain(&it.diff));
        let text = match result.changes.as_slice() {
            [] if notices.is_empty() => "No changes.\n".into(),
            changes => lines(changes.iter().map(entry)),
        };
        Reply::done(&result, text).with_notices(notices)
    }
}

/// Subtracts the notices' size from `room`, after shortening them if they do not fit.
fn fit_notices(notices: &mut Vec<String>, room: &mut Size) {
    const CUT: &str = "The notices are cut short: `history` and `read` show more.";
    let size = |notice: &String| Size::of_item(notice, notice);
    let mut left = *room;
    if notices.iter().all(|notice| left.take(size(notice))) {
        *room = left;
        return;
    }
    *room = room.minus(size(&CUT.into()));
    // One long notice must not push out the short ones after it.
    let each = room.share(notices.len().min(4));
    for notice in notices.iter_mut() {
        each.minus(Size { bytes: 4, lines: 0 }).shorten(notice);
    }
    room.take_list(notices, size);
    notices.push(CUT.into());
}

/// The sentence of a heading that says what an undo takes back.
fn what_is_undone(result: &FilesResult, dry_run: bool) -> Option<String> {
    const MAX_NOTE_BYTES: usize = 120;
    let what = match result.undoes[..] {
        [] => return None,
        [id] => format!("change {id}"),
        _ => format!("{} changes", result.undoes.len()),
    };
    let note = result.undone_note.as_ref().map_or(String::new(), |note| {
        format!(" ({:?})", &note[..note.floor_char_boundary(MAX_NOTE_BYTES)])
    });
    Some(format!(" {} {what}{note}.", if dry_run { "Would undo" } else { "Undid" }))
}

fn file_entry(file: &FileResult, shows_version: bool) -> String {
    let action = match (file.action, &file.from) {
        (Action::Add, _) => "added".into(),
        (Action::Delete, _) => "deleted".into(),
        (_, Some(from)) => format!("moved from {from}"),
        _ if file.diff.is_empty() => "unchanged".into(),
        _ => "updated".into(),
    };
    match file.version.as_ref().filter(|_| shows_version) {
        Some(version) => format!("{}: {action}, version {version}", file.path),
        None => format!("{}: {action}", file.path),
    }
}

/// Joins the parts so that each ends its line.
pub(super) fn lines(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::new();
    for part in parts {
        text += part.as_ref();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
    }
    text
}
