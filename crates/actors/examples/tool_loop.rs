//! An agent loop on plain tokio that passes a model's tool calls to `fileward::tools`. A script
//! stands in for the model.

use fileward::{Fileward, Result, tools};
use serde_json::json;

/// Each turn's calls, with their arguments as a model's API gives them: a string of JSON.
const TURNS: [&[(&str, &str)]; 3] = [
    &[("edit", r#"{"path": "app.toml", "old_string": "80", "new_string": "8080"}"#)],
    &[("read", r#"{"path": "app.toml"}"#)],
    &[
        ("edit", r#"{"path": "app.toml", "old_string": "80", "new_string": "8080"}"#),
        ("edit", r#"{"filePath": "app.toml", "oldString": "false", "newString": "true"}"#),
    ],
];

#[tokio::main]
async fn main() -> Result<()> {
    let root = tempfile::tempdir()?;
    let file = root.path().join("app.toml");
    std::fs::write(&file, "port = 80\ndebug = false\n")?;
    let agent = Fileward::open(&root)?.session("main")?;

    let offered: Vec<_> = tools::definitions_for(&agent)
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}))
        .collect();
    println!("The model is offered {} tools.", offered.len());

    for calls in TURNS {
        // Starting all before awaiting any runs them in parallel, and still in the model's order.
        let started: Vec<_> = calls
            .iter()
            .map(|&(name, arguments)| tools::call(&agent, name, arguments.into()))
            .collect();
        for reply in started {
            let reply = reply.await;
            println!("{} {}", if reply.is_error { "[error]" } else { "[done]" }, reply.text);
        }
    }
    agent.shutdown().await;
    assert_eq!(std::fs::read_to_string(file)?, "port = 8080\ndebug = true\n");
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
