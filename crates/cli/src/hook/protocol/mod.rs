//! Translates between each host's own JSON and the common `Event` and `Answer`.
//!
//! Hosts change quickly, and other programs load their settings too. So an event or a tool that is
//! not understood is ignored instead of being an error.

mod claude;
mod codex;
mod gemini;
mod plugins;

use std::path::PathBuf;

use fileward::{Against, Edit};
use serde_json::{Value, json};

use super::event::{Answer, Change, Event, Moment, Tool};
use super::names;
use crate::host::Host;

pub fn parse(host: Host, payload: &Value) -> Option<Event> {
    match host {
        Host::Claude => claude::parse(payload),
        Host::Codex => codex::parse(payload),
        Host::Gemini => gemini::parse(payload),
        Host::Opencode | Host::Pi => plugins::parse(host, payload),
    }
}

/// Renders the answer in the host's format. It never says "allow", because that would skip the
/// host's own permission check.
pub fn render(host: Host, payload: &Value, answer: Answer) -> Value {
    let event = &payload["hook_event_name"];
    let mut output = match (host, &answer.refusal) {
        (Host::Opencode | Host::Pi, _) => return json!(answer),
        (Host::Gemini, Some(reason)) => json!({ "decision": "deny", "reason": reason }),
        (_, Some(reason)) => json!({ "hookSpecificOutput": {
            "hookEventName": event,
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }}),
        (_, None) if answer.notices.is_empty() => json!({}),
        (_, None) => json!({ "hookSpecificOutput": {
            "hookEventName": event,
            "additionalContext": answer.notices.join("\n"),
        }}),
    };
    if let Some(warning) = answer.warning {
        output["systemMessage"] = warning.into();
    }
    output
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn path(value: &Value) -> Option<PathBuf> {
    value.as_str().map(PathBuf::from)
}

fn replacement(old: &Value, new: &Value, is_for_all: &Value) -> Option<Edit> {
    let edit = if *is_for_all == true { Edit::all } else { Edit::new };
    Some(edit(text(old)?, text(new)?))
}

fn edit(file: &Value, edits: impl IntoIterator<Item = Option<Edit>>) -> Option<Tool> {
    let edits = edits.into_iter().collect::<Option<_>>()?;
    Some(Tool::Change(Change::Edit(path(file)?, edits, Against::Previous)))
}

fn write(file: &Value, content: &Value) -> Option<Tool> {
    Some(Tool::Change(Change::Write(path(file)?, text(content)?)))
}

fn read(file: &Value, first_line: &Value, text: &str) -> Option<Tool> {
    let first_line = first_line.as_u64().unwrap_or(1);
    Some(Tool::Read { path: path(file)?, first_line, text: text.into() })
}

fn shell(line: &Value, output: Option<&str>) -> Option<Tool> {
    Some(Tool::Shell { line: text(line)?, output: output.unwrap_or_default().into() })
}

/// Parses the fields that Claude Code, Codex and Gemini CLI have in common. `project` names the
/// environment variable that holds the project's folder.
fn hook_event(host: Host, payload: &Value, moment: Moment, project: Option<&str>) -> Option<Event> {
    let folder = path(&payload["cwd"])?;
    let project = project.and_then(std::env::var_os).map(PathBuf::from);
    let (session, agent) = (payload["session_id"].as_str()?, payload["agent_id"].as_str());
    Some(Event {
        moment,
        session: names::of(host, session, agent),
        parent: agent.map(|_| names::of(host, session, None)),
        process: None,
        project: project.or_else(|| std::env::current_dir().ok())?,
        folder,
        call: text(&payload["tool_use_id"]).unwrap_or_default(),
        replaces: None,
        tool: None,
        has_failed: payload["hook_event_name"] == "PostToolUseFailure",
        drops_notices: false,
    })
}

/// Claude Code and Codex name their events alike.
fn moment(payload: &Value) -> Option<Moment> {
    match payload["hook_event_name"].as_str()? {
        "PreToolUse" => Some(Moment::Before),
        "PostToolUse" | "PostToolUseFailure" => Some(Moment::After),
        "Stop" => Some(Moment::Idle),
        "SubagentStop" if payload["agent_id"].is_string() => Some(Moment::End),
        "SessionEnd" => Some(Moment::End),
        _ => None,
    }
}
