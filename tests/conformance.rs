//! Runs every case in `cases/*.jsonl` against `fileward mcp`.

use std::collections::BTreeMap;
use std::fs;
use std::panic;
use std::path::Path;
use std::process::Command;

use fileward_tests::{Client, Root, body, error_code};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

/// One line of a case file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// What must hold.
    name: String,
    #[serde(default)]
    files: BTreeMap<String, Content>,
    /// A shell command, run in the root before the server starts.
    setup: Option<String>,
    /// Further options of the binary.
    #[serde(default)]
    options: Vec<String>,
    /// Unless this is false, the connection's own session first reads every file.
    read: Option<bool>,
    steps: Vec<Step>,
    /// Every regular file afterwards. The default is `files`.
    expect: Option<BTreeMap<String, Content>>,
    /// A shell command that must succeed afterwards.
    check: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Bytes { hex: String },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    Call(Call),
    Together { together: Vec<Call> },
    Shell { sh: String },
    Restart { restart: bool },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    /// `"$version"` and `"$change"` stand for the last ones in a reply.
    args: Map<String, Value>,
    /// Keeps the id of the reply's change, for which `"$"` and this name then stand.
    save: Option<String>,
    /// The code that the call must fail with, or a list of codes that it may.
    #[serde(default)]
    error: Value,
    /// The most bytes of text that the reply may have.
    at_most: Option<usize>,
    /// Texts that the reply must contain, as they are or as JSON spells them.
    #[serde(default)]
    says: Vec<String>,
    /// Texts that it must not contain.
    #[serde(default)]
    lacks: Vec<String>,
    /// Fields that the result or error must have.
    #[serde(default)]
    result: Map<String, Value>,
}

#[test]
fn every_case_holds() {
    let (mut passed, mut failed) = (0, Vec::new());
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap() {
        for line in fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let case: Case = serde_json::from_str(line).unwrap();
            if case.needs_root() && !rustix::process::geteuid().is_root() {
                fileward_tests::skip(&format!("root, for the case {:?}", case.name));
            } else if panic::catch_unwind(|| case.run()).is_ok() {
                passed += 1;
            } else {
                println!("The failure above is that of: {}\n", case.name);
                failed.push(case.name);
            }
        }
    }
    assert!(passed > 0 && failed.is_empty(), "{passed} passed, and these failed: {failed:#?}");
}

impl Case {
    fn needs_root(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| setup.contains("chown"))
    }

    fn run(&self) {
        let root = Root::with(&[]);
        self.files.iter().for_each(|(path, content)| root.write(path, content.bytes()));
        self.setup.iter().for_each(|setup| shell(setup, &root));

        let mut options: Vec<&str> = self.options.iter().map(String::as_str).collect();
        options.push("mcp");
        let mut client = Client::connect(root.command(&options));
        let mut last = Map::new();
        for path in self.files.keys().filter(|_| self.read != Some(false)) {
            let read = serde_json::from_value(json!({"tool": "read", "args": {"path": path}}));
            exchange(&mut client, &[read.unwrap()], &mut last);
        }
        for step in &self.steps {
            match step {
                Step::Call(call) => exchange(&mut client, std::slice::from_ref(call), &mut last),
                Step::Together { together } => exchange(&mut client, together, &mut last),
                Step::Shell { sh } => shell(sh, &root),
                Step::Restart { restart: false } => {}
                Step::Restart { restart: true } => {
                    client.close();
                    client = Client::connect(root.command(&options));
                }
            }
        }
        client.close();

        let expected = self.expect.as_ref().unwrap_or(&self.files).iter();
        let expected = expected.map(|(path, content)| (path.clone(), shown(&content.bytes())));
        assert_eq!(tree(root.path()), expected.collect());
        self.check.iter().for_each(|check| shell(check, &root));
    }
}

/// Sends all calls before it waits for any.
fn exchange(client: &mut Client, calls: &[Call], last: &mut Map<String, Value>) {
    let start = |call: &Call| {
        let mut arguments = call.args.clone();
        for (name, value) in &mut arguments {
            if *value == format!("${name}") {
                *value = last[name].clone();
            }
            let values = match value {
                Value::Array(values) => &mut values[..],
                value => std::slice::from_mut(value),
            };
            for value in values {
                if let Some(saved) =
                    value.as_str().filter(|it| it.starts_with('$')).and_then(|it| last.get(it))
                {
                    *value = saved.clone();
                }
            }
        }
        client.start(&call.tool, arguments.into())
    };
    let ids: Vec<u64> = calls.iter().map(start).collect();
    for (call, id) in calls.iter().zip(ids) {
        let result = client.result(id);
        let allowed =
            call.error.as_array().map_or(std::slice::from_ref(&call.error), |codes| codes);
        assert!(allowed.contains(&json!(error_code(&result))), "not {}: {result}", call.error);
        let for_model = result["content"][0]["text"].as_str().unwrap();
        assert!(call.at_most.is_none_or(|most| for_model.len() <= most), "too long: {result}");
        let spelled = json!(for_model).to_string();
        for text in &call.says {
            assert!(for_model.contains(text) || spelled.contains(text), "no {text:?} in {result}");
        }
        for text in &call.lacks {
            assert!(!for_model.contains(text), "{text:?} in {result}");
        }
        assert!(contains(body(&result), &call.result.clone().into()), "{result}");
        last.extend(body(&result).as_object().unwrap().clone());
        last.extend(
            call.save.as_ref().map(|name| (format!("${name}"), body(&result)["change"].clone())),
        );
    }
}

/// Equality, except that objects may have further fields.
fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(field, value)| contains(&actual[field], value))
        }
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| contains(a, w))
        }
        _ => actual == wanted,
    }
}

impl Content {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into(),
            Self::Bytes { hex } => (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect(),
        }
    }
}

fn tree(root: &Path) -> BTreeMap<String, String> {
    let entries = WalkDir::new(root).into_iter().filter_entry(|e| e.file_name() != ".fileward");
    let files = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
    files.map(|file| (name(file.path()), shown(&fs::read(file.path()).unwrap()))).collect()
}

fn shown(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

fn shell(script: &str, root: &Root) {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env("FILEWARD", fileward_tests::binary());
    let status = shell.current_dir(root.path()).status();
    assert!(status.unwrap().success(), "failed: {script}");
}
