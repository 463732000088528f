//! Errors and notices name the JSON tools' arguments. A person at a shell needs the flags.

use fileward::{Detail, Error};

/// Whole phrases, because a message may also quote a file that has such a word.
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

/// The error of a patch, which takes even a single version by its path, and takes no encoding.
pub fn for_patch(mut error: Error) -> Error {
    let detail = error.detail_mut();
    detail.versions.extend(detail.path.clone().zip(detail.version.clone()));
    detail.message =
        detail.message.replace("a BOM, pass `encoding`", "a BOM, use `edit --encoding`");
    error
}

/// The line with the flags that pass the versions which an error offers, if there are any.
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
