//! Parses the JSON arguments that a model wrote into a request. The argument names of other agents'
//! tools are accepted too.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::json::parse_json;
use crate::{EditRequest, Error, Fileward, PatchRequest, Result};

type Object = Map<String, Value>;
/// Each of our argument names, with the names that other tools use for it.
type Spellings = [(&'static str, &'static [&'static str])];

const COMMON: &Spellings = &[("path", &["filePath", "file_path"]), ("dry_run", &["dryRun"])];
const PATCH: &Spellings = &[("patch", &["patchText", "input"])];
const EDIT: &Spellings = &[
    ("old_string", &["oldString", "oldText", "old_str"]),
    ("new_string", &["newString", "newText", "new_str"]),
    ("replace_all", &["replaceAll"]),
    ("line", &[]),
];
/// The arguments that are not strings, though models at times put them in quotes.
const QUOTED: [&str; 15] = [
    "dry_run",
    "verbatim",
    "replace_all",
    "line_numbers",
    "offset",
    "column",
    "limit",
    "line",
    "change",
    "changes",
    "since",
    "diff",
    "paths",
    "edits",
    "versions",
];
/// The arguments in which `""` is a real value. In any other, models use it to mean "left out".
const TEXTS: [&str; 4] = ["old_string", "new_string", "content", "patch"];
/// Gemini CLI adds this to every tool, and handles it itself.
const IGNORED: &str = "wait_for_previous";

/// `status` takes nothing but the session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StatusRequest {}

/// The arguments of a tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call<R> {
    /// The session that the call names.
    pub session: Option<String>,
    /// All other arguments.
    pub request: R,
}

impl<R> Call<R> {
    /// Returns the request with the handle to run it on. That is the handle of the session that the
    /// call names, or `ward` if it names none.
    ///
    /// # Errors
    ///
    /// Fails with `invalid_request` if `ward` belongs to one session and the call names another.
    pub fn on(self, ward: &Fileward) -> Result<(Fileward, R)> {
        match (self.session, ward.agent_name()) {
            (Some(name), Some(own)) if name != own => Err(wrong(
                "session",
                &format!("your calls belong to the session {own}, so leave it out"),
            )),
            (Some(name), None) => Ok((ward.session(&name)?, self.request)),
            _ => Ok((ward.clone(), self.request)),
        }
    }
}

/// Reads the arguments of `edit` as [`call`](super::call) does, for a caller that runs the request
/// itself.
pub fn parse_edit(arguments: Value) -> Result<Call<EditRequest>> {
    let mut arguments = normalise(arguments, EDIT)?;
    let lone: Object = EDIT.iter().filter_map(|(name, _)| arguments.remove_entry(*name)).collect();
    let mut edits = match (arguments.remove("edits"), lone.keys().next()) {
        (None, None) => return typed(arguments),
        (None, Some(_)) => vec![lone.into()],
        (Some(Value::Array(edits)), None) => edits,
        (Some(edit @ Value::Object(_)), None) => vec![edit],
        (Some(_), None) => {
            return Err(wrong("edits", "expected a list of {old_string, new_string} objects"));
        }
        (Some(_), Some(name)) => return Err(wrong(name, "it belongs in an item of `edits`")),
    };
    for (index, edit) in edits.iter_mut().enumerate() {
        let Value::Object(edit) = edit else {
            return Err(wrong(&format!("edits[{index}]"), "expected an object"));
        };
        respell(edit, EDIT)?;
        // OpenCode's `multiedit` repeats the file in every edit.
        if edit.remove("path").is_some_and(|path| Some(&path) != arguments.get("path")) {
            return Err(wrong(&format!("edits[{index}].path"), "it differs from `path`"));
        }
    }
    arguments.insert("edits".into(), edits.into());
    let mut call: Call<EditRequest> = typed(arguments)?;
    call.request.checks_spelling = true;
    Ok(call)
}

pub(super) fn parse_patch(arguments: Value) -> Result<Call<PatchRequest>> {
    let mut call: Call<PatchRequest> = typed(normalise(arguments, PATCH)?)?;
    call.request.versions.retain(|_, version| !version.is_empty());
    Ok(call)
}

pub(super) fn parse<R: DeserializeOwned>(arguments: Value) -> Result<Call<R>> {
    typed(normalise(arguments, &[])?)
}

fn normalise(mut arguments: Value, spellings: &Spellings) -> Result<Object> {
    if let Value::String(json) = &arguments {
        arguments = parse_json(json.as_bytes()).map_err(|cause| {
            Error::invalid(format!("Cannot read the arguments as JSON: {cause}."))
        })?;
    }
    let mut arguments = match arguments {
        Value::Object(arguments) => arguments,
        Value::Null => Object::new(),
        _ => return Err(Error::invalid("The arguments must be a JSON object.")),
    };
    respell(&mut arguments, spellings)?;
    Ok(arguments)
}

/// Drops null and empty arguments, renames other tools' spellings to ours, and unquotes values that
/// should not be strings.
fn respell(object: &mut Object, spellings: &Spellings) -> Result<()> {
    let is_text = |name: &str| {
        let ours = spellings.iter().find(|(_, others)| others.contains(&name));
        TEXTS.contains(&ours.map_or(name, |(ours, _)| ours))
    };
    object.retain(|name, value| {
        !value.is_null() && name != IGNORED && (*value != "" || is_text(name))
    });
    for (name, others) in COMMON.iter().chain(spellings) {
        for other in *others {
            let Some(value) = object.remove(*other) else { continue };
            if object.get(*name).is_some_and(|first| *first != value) {
                return Err(wrong(other, &format!("`{name}` is given too, with another value")));
            }
            object.insert((*name).into(), value);
        }
    }
    for name in QUOTED {
        let Some(value) = object.get_mut(name) else { continue };
        unquote(value);
        if let ("changes", Value::Array(ids)) = (name, value) {
            ids.iter_mut().for_each(unquote);
        }
    }
    Ok(())
}

fn unquote(value: &mut Value) {
    if let Value::String(json) = value
        && let Ok(unquoted) = parse_json(json.as_bytes())
        && !unquoted.is_null()
    {
        *value = unquoted;
    }
    // JSON Schema counts 10.0 as an integer, and some APIs send every number that way.
    if let Some(float) = value.as_f64().filter(|f| value.is_f64() && *f == *f as u64 as f64) {
        *value = (float as u64).into();
    }
}

fn typed<R: DeserializeOwned>(mut arguments: Object) -> Result<Call<R>> {
    let session = match arguments.remove("session") {
        None => None,
        Some(Value::String(name)) => Some(name),
        Some(_) => return Err(wrong("session", "expected a string")),
    };
    let request =
        serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| match error
            .path()
            .iter()
            .len()
        {
            0 => Error::invalid(format!("Invalid arguments: {}.", error.inner())),
            _ => wrong(&error.path().to_string(), &error.inner().to_string()),
        })?;
    Ok(Call { session, request })
}

fn wrong(argument: &str, cause: &str) -> Error {
    Error::invalid(format!("Invalid argument `{argument}`: {cause}."))
}
