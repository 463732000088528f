//! Fileward's entries in the settings of Claude Code, Codex and Gemini CLI, which share one shape:
//! `{"hooks": {EVENT: [{"matcher": TOOLS, "hooks": [HANDLER]}]}}`.

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::{Range, Ranged};
use serde::Serialize;
use serde_json::json;

use super::Fault;
use super::json::Document;
use crate::host::Host;

/// Longer than the 30 seconds for which fileward waits for a file.
const TIMEOUT_SECONDS: u32 = 60;

/// Hosts take some exit statuses to mean "block", and a missing or broken fileward must only warn.
const ONLY_WARN: &str = " || exit 1";

/// One entry in an event's list.
#[derive(Serialize)]
pub struct Group {
    #[serde(skip)]
    pub event: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<&'static str>,
    hooks: [Handler; 1],
}

#[derive(Serialize)]
struct Handler {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'static str>,
    r#type: &'static str,
    command: String,
    timeout: u32,
}

/// The hook entries that `host` needs.
pub fn groups(host: Host) -> Vec<Group> {
    let events: &[_] = match host {
        Host::Claude => &[
            ("PreToolUse", Some("Edit|Write|MultiEdit|NotebookEdit|Bash")),
            ("PostToolUse", Some("Edit|Write|MultiEdit|NotebookEdit|Bash|Read")),
            ("PostToolUseFailure", Some("Edit|Write|MultiEdit|NotebookEdit|Bash|Read")),
            ("Stop", None),
            ("SubagentStop", None),
            ("SessionEnd", None),
        ],
        Host::Codex => &[
            ("PreToolUse", Some("apply_patch|Bash")),
            ("PostToolUse", Some("apply_patch|Bash")),
            ("Stop", None),
            ("SubagentStop", None),
            ("SessionEnd", None),
        ],
        // Only Gemini CLI looks for the pattern anywhere in a tool's name.
        Host::Gemini => &[
            ("BeforeTool", Some("^(write_file|replace|run_shell_command)$")),
            ("AfterTool", Some("^(write_file|replace|run_shell_command|read_file)$")),
            ("AfterAgent", None),
            ("SessionEnd", None),
        ],
        Host::Opencode | Host::Pi => &[],
    };
    let handler = |event| Handler {
        name: (host == Host::Gemini).then_some("fileward"),
        r#type: "command",
        command: format!("{} --pid \"$PPID\"{ONLY_WARN}", program(host)),
        timeout: match (host, event) {
            (Host::Gemini, _) => TIMEOUT_SECONDS * 1000,
            // Codex allows no more here, and warns if more is set.
            (Host::Codex, "SessionEnd") => 3,
            _ => TIMEOUT_SECONDS,
        },
    };
    events
        .iter()
        .map(|&(event, matcher)| Group { event, matcher, hooks: [handler(event)] })
        .collect()
}

fn program(host: Host) -> String {
    format!("fileward hook {}", host.command())
}

/// Whether some version of `init` wrote this command. A command that also runs something else
/// belongs to the user.
fn is_ours(host: Host, command: &str) -> bool {
    let options = command.trim_end_matches(ONLY_WARN).strip_prefix(&program(host));
    options.is_some_and(|it| {
        it.is_empty() || it.starts_with(' ') && !it.contains([';', '&', '|', '\n'])
    })
}

pub fn added(host: Host, old: &str) -> Result<String, Fault> {
    let old = if is_blank(old) { format!("{old}{{}}\n") } else { old.into() };
    settle(host, &groups(host), old)
}

pub fn removed(host: Host, old: &str) -> Result<Option<String>, Fault> {
    if is_blank(old) {
        return Ok(Some(old.into()));
    }
    let new = settle(host, &[], old.into())?;
    let is_emptied = new != old
        && new.trim_start_matches('\u{feff}').split_whitespace().collect::<String>() == "{}";
    Ok((!is_emptied).then_some(new))
}

fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// Edits the text until fileward's entries in it are exactly `wanted`.
fn settle(host: Host, wanted: &[Group], mut text: String) -> Result<String, Fault> {
    loop {
        match step(host, wanted, &Document::parse(&text)?)? {
            Some(next) => text = next,
            None => return Ok(text),
        }
    }
}

/// Makes the next edit that is needed and returns the new text, or `None` if the text is right.
fn step(host: Host, wanted: &[Group], json: &Document) -> Result<Option<String>, Fault> {
    let root = object(json, &json.root, "the file")?;
    let Some(hooks) = property(json, root, "hooks")? else {
        return Ok(wanted.first().map(|_| json.append(root.range, Some("hooks"), &json!({}))));
    };
    let events = object(json, &hooks.value, "`hooks`")?;

    let mut present = Vec::new();
    for event in &events.properties {
        let name = event.name.as_str();
        let wanted = wanted.iter().find(|group| group.event == name);
        // Gemini CLI keeps some options beside its events.
        let Value::Array(list) = &event.value else { continue };
        for group in list.elements.iter().filter_map(Value::as_object) {
            let handlers = group.get_array("hooks").map_or(&[][..], |it| &it.elements);
            let Some(handler) = handlers.iter().find(|handler| {
                let command = handler.as_object().and_then(|it| it.get_string("command"));
                command.is_some_and(|command| is_ours(host, &command.value))
            }) else {
                continue;
            };
            match wanted.filter(|_| handlers.len() == 1 && !present.contains(&name)) {
                Some(wanted) if json.value(group.range) == json!(wanted) => present.push(name),
                // Replace the entry in place, because Codex remembers which hooks the user trusts
                // by their position.
                Some(wanted) => return Ok(Some(json.replace(group.range, wanted))),
                None => {
                    let around = [
                        (group.range, handlers.len()),
                        (event.range(), list.elements.len()),
                        (hooks.range(), events.properties.len()),
                    ];
                    return Ok(Some(json.remove(with_emptied(json, handler.range(), &around))));
                }
            }
        }
    }

    for group in wanted {
        let Some(event) = property(json, events, group.event)? else {
            return Ok(Some(json.append(events.range, Some(group.event), &[group])));
        };
        let list = event.value.as_array().ok_or_else(|| {
            json.fault(event.value.range(), format!("`{}` must be a list", group.event))
        })?;
        for entry in &list.elements {
            let what = format!("each entry of `{}`", group.event);
            if object(json, entry, &what)?.get_array("hooks").is_none() {
                return Err(json.fault(entry.range(), format!("{what} must have a list `hooks`")));
            }
        }
        if !present.contains(&group.event) {
            return Ok(Some(json.append(list.range, None, group)));
        }
    }
    Ok(None)
}

/// Widens the range of `node` to cover each enclosing node that its removal would leave empty.
/// `around` lists those nodes with their numbers of items. A node with a comment is kept.
fn with_emptied(json: &Document, node: Range, around: &[(Range, usize)]) -> Range {
    let emptied = around
        .iter()
        .take_while(|&&(outer, items)| items == 1 && !json.has_comment_around(node, outer));
    emptied.last().map_or(node, |&(outer, _)| outer)
}

fn object<'a>(json: &Document, value: &'a Value, what: &str) -> Result<&'a Object<'a>, Fault> {
    value.as_object().ok_or_else(|| json.fault(value.range(), format!("{what} must be an object")))
}

/// Looks up a property. A duplicate is a fault, because hosts disagree on which of the two counts.
fn property<'a>(
    json: &Document,
    object: &'a Object,
    name: &str,
) -> Result<Option<&'a ObjectProp<'a>>, Fault> {
    let mut named = object.properties.iter().filter(|it| it.name.as_str() == name);
    match (named.next(), named.next()) {
        (_, Some(second)) => Err(json.fault(second.range(), format!("`{name}` is there twice"))),
        (first, None) => Ok(first),
    }
}
