//! JSON Schemas from the request and result types, in the plain subset that every client takes.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::descriptions::ARGUMENTS;
use crate::{Detail, FilesResult, UndoRequest};

/// The schemas of a tool's input and output.
pub(super) fn pair<R: JsonSchema, T: JsonSchema>() -> [Map<String, Value>; 2] {
    [input::<R>(), output::<T>()]
}

/// The schemas of `undo`. Its `note` selects changes, so the other tools' description of that
/// argument is left out.
pub(super) fn of_undo() -> [Map<String, Value>; 2] {
    let [mut input, output] = pair::<UndoRequest, FilesResult>();
    properties(&mut input)["note"] = json!({"type": "string"});
    [input, output]
}

/// The schema of the request `R`, and of the `session` that every tool takes.
fn input<R: JsonSchema>() -> Map<String, Value> {
    let mut schema = of::<R>();
    properties(&mut schema)["session"] = json!({"type": "string"});
    describe(properties(&mut schema));
    schema
}

/// Replaces the fields' doc comments, which are for programmers, with short descriptions for a
/// model.
fn describe(properties: &mut Value) {
    for (name, schema) in properties.as_object_mut().into_iter().flatten() {
        let Some(schema) = schema.as_object_mut() else { continue };
        schema.remove("minimum");
        match ARGUMENTS.iter().find(|(argument, _)| argument == name) {
            Some((_, words)) => schema.insert("description".into(), (*words).into()),
            None => schema.remove("description"),
        };
        if let Some(Value::Object(item)) = schema.get_mut("items") {
            item.remove("description");
            item.remove("minimum");
            item.get_mut("properties").into_iter().for_each(describe);
        }
    }
}

pub(super) fn remove_session(input: &mut Map<String, Value>) {
    properties(input).as_object_mut().map(|properties| properties.remove("session"));
}

/// The schema of the result `T` or an error. Clients check errors against this schema too, and many
/// refuse a union at the top level, so it is one object with no required field.
fn output<T: JsonSchema>() -> Map<String, Value> {
    let mut error = of::<Detail>();
    properties(&mut error)["code"] = json!({"type": "string"});
    error.insert("required".into(), json!(["code", "message"]));

    let mut schema = of::<T>();
    schema.remove("required");
    properties(&mut schema)["notices"] = json!({"type": "array", "items": {"type": "string"}});
    properties(&mut schema)["error"] = error.into();
    schema
}

fn of<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

fn properties(schema: &mut Map<String, Value>) -> &mut Value {
    schema.entry("properties").or_insert_with(|| json!({}))
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Formats such as `uint64` are not standard, and strict validators refuse them.
    schema.remove("format");
    schema.remove("title");
    schema.remove("default");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    // An optional field is one that may be left out: `["string", "null"]` becomes `"string"`.
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".into(), only);
    }
    // An enum whose variants have docs comes as a union of constants.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), variants.iter().map(|v| v["const"].clone()).collect());
    }
}
