//! Finds the reasons why a host would not run what `init` has set up. This module only reads the
//! hosts' settings, because only the user should grant trust.

mod claude;
mod codex;
mod gemini;
mod pi;

use std::path::{Path, PathBuf};
use std::{env, fs};

use jsonc_parser::common::Ranged;
use serde_json::Value;

use super::json::Document;
use super::report::Problem;
use crate::host::Host;

/// Lists the host's problems. `text` is the content of its file, which is already up to date.
pub fn find(host: Host, root: &Path, text: &str) -> Vec<Problem> {
    match host {
        Host::Claude => claude::find(root, text),
        Host::Codex => codex::find(root, text),
        Host::Gemini => gemini::find(root, text),
        Host::Pi => pi::find(root),
        Host::Opencode => ["OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"]
            .into_iter()
            .filter(|name| {
                env::var(name).is_ok_and(|it| it == "1" || it.eq_ignore_ascii_case("true"))
            })
            .map(|name| Problem::new("disabled", format!("{name} turns the plugin off. Unset it.")))
            .collect(),
    }
}

/// Advice on the things that cannot be checked in any file.
pub fn notes(host: Host) -> Vec<&'static str> {
    const IN_ROOT: &str = "Start it in this folder: it does not look for settings in those above.";
    match host {
        // Trust needs no check: without it Claude Code does not start at all, and `claude -p` runs
        // hooks without asking.
        Host::Claude => vec![IN_ROOT, "If it asks whether you trust this folder, say yes."],
        Host::Gemini | Host::Pi => vec![IN_ROOT],
        Host::Codex | Host::Opencode => Vec::new(),
    }
}

/// The path in the environment variable, or else `default` in the home folder.
fn path_from_env(variable: &str, default: &str) -> PathBuf {
    let given = env::var_os(variable).filter(|it| !it.is_empty());
    given.map_or_else(|| env::home_dir().unwrap_or_default().join(default), PathBuf::from)
}

/// One of a host's settings files. A file that cannot be read counts as empty.
struct Settings {
    path: PathBuf,
    value: Value,
}

impl Settings {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap_or_default();
        let value = Document::parse(&text).map(|json| json.value(json.root.range()));
        Self { path, value: value.unwrap_or_default() }
    }

    fn flag(&self, pointer: &str) -> Option<bool> {
        self.value.pointer(pointer)?.as_bool()
    }

    fn list(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let list = self.value.pointer(pointer).and_then(Value::as_array);
        list.into_iter().flatten().filter_map(Value::as_str)
    }
}

fn disabled(setting: &str, file: &Path) -> Problem {
    Problem::new("disabled", format!("{setting} in {} turns fileward off.", file.display()))
}

/// Reports a comment in the settings of a host that accepts none. Any error of a strict parser must
/// be a comment, because `init` has already refused all other faults.
fn comment(host: Host, text: &str) -> Option<Problem> {
    let line = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).err()?.line();
    Some(unreadable(host, &format!("the comment in line {line}")))
}

fn bom(host: Host, text: &str) -> Option<Problem> {
    text.starts_with('\u{feff}').then(|| unreadable(host, "the byte order mark at its start"))
}

fn unreadable(host: Host, cause: &str) -> Problem {
    let file = super::file(host);
    Problem::new(
        "unreadable",
        format!("{host} loads nothing from {file} until you remove {cause}."),
    )
}
