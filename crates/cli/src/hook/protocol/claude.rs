//! Claude Code's hooks.

use serde_json::Value;

use super::{edit, hook_event, moment, path, read, replacement, shell, write};
use crate::hook::event::{Change, Event, Tool};
use crate::host::Host;

pub fn parse(payload: &Value) -> Option<Event> {
    let event = hook_event(Host::Claude, payload, moment(payload)?, Some("CLAUDE_PROJECT_DIR"))?;
    Some(Event { tool: tool(payload), ..event })
}

fn tool(payload: &Value) -> Option<Tool> {
    let (input, page) = (&payload["tool_input"], &payload["tool_response"]["file"]);
    let file = &input["file_path"];
    let one = |it: &Value| replacement(&it["old_string"], &it["new_string"], &it["replace_all"]);
    match payload["tool_name"].as_str()? {
        "Read" => read(file, &page["startLine"], page["content"].as_str().unwrap_or_default()),
        "Edit" => edit(file, [one(input)]),
        "MultiEdit" => edit(file, input["edits"].as_array()?.iter().map(one)),
        "Write" => write(file, &input["content"]),
        "NotebookEdit" => Some(Tool::Change(Change::Other(path(&input["notebook_path"])?))),
        "Bash" => shell(&input["command"], payload["tool_response"]["stdout"].as_str()),
        _ => None,
    }
}
