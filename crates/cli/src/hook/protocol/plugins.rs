//! The events of the plugins for pi and OpenCode, which pass on their hosts' own arguments and
//! results.

use fileward::Against;
use serde::Deserialize;
use serde_json::Value;

use super::{edit, path, read, replacement, shell, text, write};
use crate::hook::event::{Change, Event, Moment, Tool};
use crate::hook::names;
use crate::host::Host;

pub fn parse(host: Host, request: &Value) -> Option<Event> {
    let (input, project) = (&request["input"], path(&request["cwd"])?);
    let output = request["output"].as_str().unwrap_or_default();
    let tool = match request["tool"].as_str().unwrap_or_default() {
        "bash" => shell(&input["command"], Some(output)),
        name if host == Host::Pi => pi_tool(name, input, output),
        name => opencode_tool(name, input, output),
    };
    let (session, parent) = (request["session"].as_str()?, request["parent"].as_str());
    Some(Event {
        moment: Moment::deserialize(&request["event"]).ok()?,
        session: names::of(host, parent.unwrap_or(session), Some(session)),
        parent: parent.map(|it| names::of(host, it, None)),
        process: u32::deserialize(&request["pid"]).ok(),
        folder: project.join(input["workdir"].as_str().unwrap_or_default()),
        project,
        call: text(&request["call"]).unwrap_or_default(),
        replaces: None,
        tool,
        has_failed: request["failed"] == true,
        drops_notices: false,
    })
}

fn pi_tool(name: &str, input: &Value, output: &str) -> Option<Tool> {
    match name {
        // The footer of a page is not in the file, so it does not count as read.
        "read" => read(&input["path"], &input["offset"], output),
        "edit" => {
            let one = |it: &Value| replacement(&it["oldText"], &it["newText"], &Value::Null);
            let edits = input["edits"].as_array()?.iter().map(one).collect::<Option<_>>()?;
            Some(Tool::Change(Change::Edit(path(&input["path"])?, edits, Against::Original)))
        }
        "write" => write(&input["path"], &input["content"]),
        _ => None,
    }
}

fn opencode_tool(name: &str, input: &Value, output: &str) -> Option<Tool> {
    let file = &input["filePath"];
    match name {
        "read" => {
            let content = output.split_once("<content>\n").map_or("", |it| it.1);
            let lines = content.split('\n').map_while(|line| Some(line.split_once(": ")?.1));
            read(file, &input["offset"], &lines.collect::<Vec<_>>().join("\n"))
        }
        "edit" => edit(
            file,
            [replacement(&input["oldString"], &input["newString"], &input["replaceAll"])],
        ),
        "write" => write(file, &input["content"]),
        "apply_patch" => Some(Tool::Change(Change::Patch(text(&input["patchText"])?))),
        _ => None,
    }
}
