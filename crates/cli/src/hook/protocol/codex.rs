//! Codex's hooks. It has no read tool, and changes files with patches only.

use serde_json::Value;

use super::{hook_event, moment, shell, text};
use crate::hook::event::{Change, Event, Tool};
use crate::host::Host;

pub fn parse(payload: &Value) -> Option<Event> {
    let event = hook_event(Host::Codex, payload, moment(payload)?, None)?;
    let command = &payload["tool_input"]["command"];
    Some(match payload["tool_name"].as_str() {
        _ if payload["tool_target_is_remote"] == true => event,
        // Codex runs `apply_patch <<EOF` as a patch instead of a shell command, and then never
        // reports the end of that command.
        Some("apply_patch") => Event {
            tool: text(command).map(|it| Tool::Change(Change::Patch(it))),
            replaces: text(&payload["parent_tool_use_id"]),
            ..event
        },
        Some("Bash") => Event { tool: shell(command, payload["tool_response"].as_str()), ..event },
        _ => event,
    })
}
