//! Turns an error into a tool's reply that fits the cap and gives advice which that tool can
//! follow.

use serde_json::json;

use super::cap::Size;
use super::diff;
use super::reply::{Reply, lines};
use crate::{Error, Limits};

/// Phrases of the core's messages, each with its replacement for `apply_patch`. That tool takes
/// versions by path, and has no `encoding`.
const FOR_PATCHES: [(&str, &str); 4] = [
    ("retry with the version given here", "retry with the `versions` given here"),
    ("pass its version,", "pass its version in `versions`,"),
    ("The argument `version` is not one", "A value in `versions` is not one"),
    ("without a BOM, pass `encoding`", "without a BOM, use `edit` with its `encoding`"),
];

/// Builds the reply for an error, cut to the default cap.
impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        reply(error, Size::room(Limits::default().reply_bytes), false)
    }
}

/// Builds the reply for an error. `is_of_files` is true for a tool that may change several files.
pub(super) fn reply(mut error: Error, mut room: Size, is_of_files: bool) -> Reply {
    let detail = error.detail_mut();
    if is_of_files {
        detail.versions.extend(detail.path.clone().zip(detail.version.clone()));
    }
    let eighth = room.share(8);
    for name in [&mut detail.path, &mut detail.by].into_iter().flatten() {
        eighth.shorten(name);
        room = room.minus(Size::of(name));
    }
    // A number has at most 20 digits.
    detail.lines.truncate(eighth.bytes / 21);
    room = room.minus(Size::of(&json!(detail.lines).to_string()));

    let versions = json!(detail.versions).to_string();
    if !(room.share(2).holds(&versions) && room.take(Size::of(&versions))) {
        detail.withdraw_versions("Read the files again.");
    }
    if let Some(diff) = &mut detail.diff {
        let for_message = Size::of(room.share(2).start_of(&detail.message));
        let is_cut = diff::fit_all(vec![diff], room.minus(for_message));
        room = room.minus(Size::of(diff));
        if is_cut {
            const ADVICE: &str = "The diff is cut short: read the file again.";
            detail.withdraw_versions(ADVICE);
            // The advice does not use up the room, because `cap::FRAME` reserves space for it.
            room.bytes += ADVICE.len() + 1;
            room.lines += 1;
        }
    }
    for (general, own) in FOR_PATCHES.iter().filter(|_| is_of_files) {
        detail.message = detail.message.replace(general, own);
    }
    room.shorten(&mut detail.message);
    let text = lines([format!("Error ({}): {error:#}", error.code())]);
    Reply { json: json!({ "error": error }), text, is_error: true }
}
