//! Rewords errors and notices for the command line. They name the arguments of the JSON tools, but
//! a person at a shell needs the flags.

use fileward::{Detail, Error};

/// Each phrase of a message with its replacement. Whole phrases are matched, because a message may
/// quote a file that happens to contain an argument's name.
const PHRASES: &[(&str, &str)] = &[
    ("Set `verbatim`", "Pass --verbatim"),
    ("set `verbatim`", "pass --verbatim"),
    ("a `verbatim` write", "`write --verbatim`"),
    ("its real `encoding`", "its real --encoding"),
    ("the file's `encoding`", "the file's --encoding"),
    ("Pass its `encoding`", "Pass its --encoding"),
    (
        "the `line` of the right one, or set `replace_all`",
        "the --line of the right one, or pass --all",
    ),
    ("`old_string` of ", "The old text of "),
    ("`offset` is ", "--offset is "),
    ("The argument `version` is", "The value of --if-version is"),
    ("The argument `versions` names", "--if-version names"),
    (
        "needs the `version` from a read",
        "needs --if-version, with the version from a `read --json`",
    ),
    ("The argument `encoding` is", "--encoding is"),
    ("a BOM, pass `encoding`", "a BOM, pass --encoding"),
    ("The argument `note` has", "--note has"),
    ("The argument `session` must", "--session must"),
    ("needs a `session`:", "needs --session:"),
    ("needs a `session`,", "needs --session,"),
    ("that you mean as `change`.", "that you mean, as in `fileward undo ID`."),
    ("that you mean as `changes`.", "that you mean, as in `fileward undo ID ID`."),
    ("Give a later `since`", "Give a later --since"),
    ("give them as `paths`", "pass each with --include"),
    ("`paths` only adds", "--include only adds"),
    (", or force the write", ", or pass --force"),
];

pub fn reworded(message: &str) -> String {
    PHRASES.iter().fold(message.into(), |message, (tools, own)| message.replace(tools, own))
}

/// Adapts an error for `fileward patch`, which takes every version by path and has no `--encoding`.
pub fn for_patch(mut error: Error) -> Error {
    let detail = error.detail_mut();
    detail.versions.extend(detail.path.clone().zip(detail.version.clone()));
    detail.message =
        detail.message.replace("a BOM, pass `encoding`", "a BOM, use `edit --encoding`");
    error
}

/// The line that gives the `--if-version` flags to retry with, or an empty string if the error
/// offers no version.
pub fn retry(detail: &Detail) -> String {
    let flags: String = match &detail.version {
        None if detail.versions.is_empty() => return String::new(),
        Some(version) if detail.versions.is_empty() => format!(" --if-version {version}"),
        _ => (detail.versions.iter())
            .map(|(path, version)| format!(" --if-version={}={version}", quoted(path)))
            .collect(),
    };
    format!("Current version:{flags}\n")
}

fn quoted(word: &str) -> String {
    match word.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
