//! Bundles the plugins for pi and OpenCode, each into one file with its modules inlined.

use super::Fault;
use crate::host::Host;

/// The modules that a plugin may import, each keyed by the end of its import line.
const MODULES: [(&str, &str); 2] = [
    (r#" from "./client.ts";"#, include_str!("../../plugins/client.ts")),
    (r#" from "./unguarded.ts";"#, include_str!("../../plugins/unguarded.ts")),
];

/// The line by which every version of fileward recognises its own file. It must never change.
const MARK: &str = "// Written by `fileward init`";

/// The plugin of a host that takes one.
pub fn source(host: Host) -> Option<&'static str> {
    match host {
        Host::Opencode => Some(include_str!("../../plugins/opencode.ts")),
        Host::Pi => Some(include_str!("../../plugins/pi.ts")),
        Host::Claude | Host::Codex | Host::Gemini => None,
    }
}

/// Whether `init` wrote this file. The mark may be on any line, because a tool may have put a
/// licence header above it.
pub fn is_ours(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').lines().any(|line| line.starts_with(MARK))
}

pub fn added(source: &str, old: Option<&str>) -> Result<String, Fault> {
    let new = bundle(source);
    match old {
        // Git may check the file out with other line endings.
        Some(old) if old.lines().eq(new.lines()) => Ok(old.into()),
        Some(old) if !is_ours(old) => Err(Fault::NotOurs),
        _ => Ok(new),
    }
}

fn bundle(source: &str) -> String {
    let mut text = format!("{MARK}, which replaces any changes to this file.\n");
    for line in source.lines() {
        if let Some((_, module)) = MODULES.iter().find(|(import, _)| line.ends_with(import)) {
            // Drop the `export`s, because OpenCode would treat each one as a plugin.
            let lines = module.lines().map(|line| line.strip_prefix("export ").unwrap_or(line));
            text.extend(lines.flat_map(|line| [line, "\n"]));
        } else {
            text.extend([line, "\n"]);
        }
    }
    text
}
