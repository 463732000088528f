//! Gemini CLI's hooks. They name neither the tool call nor the sub-agent.

use serde_json::Value;

use super::{edit, hook_event, read, replacement, shell, text, write};
use crate::hook::event::{Event, Moment, Tool};
use crate::host::Host;

/// The line that ends the heading of a page.
const PAGE_START: &str = "\n--- FILE CONTENT (truncated) ---\n";
const PAGE_HEADING: &str = "\nIMPORTANT: The file content has been truncated.";
/// After the hook, Gemini CLI cuts a result to a little more than this.
const MAX_SHOWN_BYTES: usize = 64_000;

pub fn parse(payload: &Value) -> Option<Event> {
    let moment = match payload["hook_event_name"].as_str()? {
        "BeforeTool" => Moment::Before,
        "AfterTool" => Moment::After,
        "AfterAgent" => Moment::Idle,
        "SessionEnd" => Moment::End,
        _ => return None,
    };
    let event = hook_event(Host::Gemini, payload, moment, Some("GEMINI_PROJECT_DIR"))?;
    let (input, has_failed) =
        (&payload["tool_input"], !payload["tool_response"]["error"].is_null());
    Some(Event {
        // Gemini CLI gives no call id, and a person may alter a change while approving it. So only
        // the file or the command line can match the events before and after a call.
        call: text(&input["file_path"]).or_else(|| text(&input["command"])).unwrap_or_default(),
        folder: event.folder.join(input["dir_path"].as_str().unwrap_or_default()),
        tool: tool(payload),
        has_failed,
        drops_notices: has_failed,
        ..event
    })
}

fn tool(payload: &Value) -> Option<Tool> {
    let (input, file) = (&payload["tool_input"], &payload["tool_input"]["file_path"]);
    let shown = payload["tool_response"]["llmContent"].as_str().unwrap_or_default();
    match payload["tool_name"].as_str()? {
        "read_file" => {
            let shown = &shown[..shown.floor_char_boundary(MAX_SHOWN_BYTES)];
            let page = shown.strip_prefix(PAGE_HEADING).and_then(|it| it.split_once(PAGE_START));
            read(file, &input["start_line"], page.map_or(shown, |it| it.1))
        }
        "replace" => edit(
            file,
            [replacement(&input["old_string"], &input["new_string"], &input["allow_multiple"])],
        ),
        "write_file" => write(file, &input["content"]),
        "run_shell_command" => {
            shell(&input["command"], shown.split_once("Output: ").map(|it| it.1))
        }
        _ => None,
    }
}
