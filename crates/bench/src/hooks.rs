//! `hooks`: what fileward adds to a host's read or edit, beside hooks that do nothing.
//!
//! The benchmark plays the host. It starts each hook through a shell, as the hosts do, and a
//! plugin's without one. The host's own work between the hooks is not timed.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::output::{Common, progress, table, time};
use crate::programs::{Programs, command};
use crate::stats::Samples;

const ROUNDS: usize = 101;
const WORK: [&str; 4] = ["read", "edit, both hooks", "write, both hooks", "edit by a plugin"];

/// The options of `hooks`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    /// A text file to work on a copy of; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    file: Vec<PathBuf>,
}

/// Measures each file.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let (binary, mut results, mut rows) = (programs.fileward().await?, Vec::new(), Vec::new());
    for file in options.common.choose(options.file.clone(), |it| it.display().to_string())? {
        let (root, body) =
            (tempfile::tempdir_in(options.common.dir())?, fs::read_to_string(&file)?);
        ensure!(command("git").args(["init", "-q"]).arg(root.path()).status().await?.success());
        let hosts = [Some(&*binary), None].map(|binary| Host { root: root.path(), binary });
        let mut times = [(); 2].map(|()| WORK.map(|_| Samples::default()));
        for round in progress(ROUNDS).wrap_iter(0..ROUNDS) {
            for (host, times) in hosts.iter().zip(&mut times) {
                let taken = host.round(&body, round).await?;
                times.iter_mut().zip(taken).for_each(|(samples, taken)| samples.0.push(taken));
            }
        }
        let mut history = command(&binary);
        let history = history.args(["history", "--limit=1000"]).current_dir(&root).output().await?;
        let changes = String::from_utf8(history.stdout)?.lines().count();
        ensure!(changes == 3 * ROUNDS, "the history has {changes} changes");
        for (work, (own, empty)) in WORK.iter().zip(times[0].iter().zip(&times[1])) {
            let [own, empty] = [own.median(), empty.median()];
            let size = format!("{} KB", body.len() / 1000);
            rows.push([size, work.to_string(), time(own), time(empty), time(own - empty)]);
        }
        results.push(json!({ "file": file, "fileward": times[0], "empty": times[1] }));
    }
    let table = table(["file", "work", "fileward", "empty hook", "added"], rows);
    options.common.publish("hooks", &table, results)
}

/// Plays Claude Code in one project.
pub(crate) struct Host<'a> {
    pub root: &'a Path,
    /// The `fileward` binary. Without one, each hook only reads its input.
    pub binary: Option<&'a Path>,
}

impl Host<'_> {
    /// The seconds that the hooks take for each of [`WORK`].
    async fn round(&self, body: &str, round: usize) -> Result<[f64; 4]> {
        let path = self.root.join("file");
        let marks = [0, 1, 2, 3].map(|step| format!("mark {round}.{step};"));
        let texts = marks.clone().map(|mark| format!("{mark}\n{body}"));
        fs::write(&path, &texts[0])?;
        let page = json!({ "file": { "content": texts[0], "startLine": 1 } });
        let read = self.hook("PostToolUse", "Read", &json!({ "file_path": path }), page).await?;

        let edit = json!({ "file_path": path, "old_string": marks[0], "new_string": marks[1] });
        let edit = self.around("Edit", &edit, || fs::write(&path, &texts[1])).await?;
        let write = json!({ "file_path": path, "content": texts[2] });
        let write = self.around("Write", &write, || fs::write(&path, &texts[2])).await?;

        let edits =
            json!({ "path": path, "edits": [{ "oldText": marks[2], "newText": marks[3] }] });
        let request = json!({ "event": "change", "session": "s", "cwd": self.root, "tool": "edit",
            "input": edits });
        let mut plugin = command(self.binary.unwrap_or("cat".as_ref()));
        plugin.args(self.binary.map_or(&[][..], |_| &["hook", "pi"]));
        Ok([read, edit, write, accepted(self.timed(plugin, &request).await?)?])
    }

    async fn around(
        &self,
        tool: &str,
        input: &Value,
        work: impl FnOnce() -> io::Result<()>,
    ) -> Result<f64> {
        let before = self.hook("PreToolUse", tool, input, Value::Null).await?;
        work()?;
        Ok(before + self.hook("PostToolUse", tool, input, Value::Null).await?)
    }

    async fn hook(&self, event: &str, tool: &str, input: &Value, response: Value) -> Result<f64> {
        accepted(self.ask(event, tool, input, response).await?)
    }

    /// Runs one hook, and returns the seconds that it took and its answer.
    pub async fn ask(
        &self,
        event: &str,
        tool: &str,
        input: &Value,
        response: Value,
    ) -> Result<(f64, String)> {
        let payload = json!({ "hook_event_name": event, "session_id": "s", "cwd": self.root,
            "tool_use_id": "call", "tool_name": tool, "tool_input": input, "tool_response": response });
        let mut shell = command("sh");
        match self.binary {
            Some(binary) => {
                shell.args(["-c", r#""$0" hook claude --pid "$PPID" || exit 1"#]).arg(binary)
            }
            None => shell.args(["-c", "cat >/dev/null || exit 1"]),
        };
        self.timed(shell, &payload).await
    }

    async fn timed(&self, mut hook: Command, payload: &Value) -> Result<(f64, String)> {
        hook.current_dir(self.root).env("CLAUDE_PROJECT_DIR", self.root);
        let (payload, start) = (payload.to_string(), Instant::now());
        let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(payload.as_bytes()).await?;
        }
        let (output, taken) = (child.wait_with_output().await?, start.elapsed());
        let answer = String::from_utf8_lossy(&output.stdout);
        ensure!(output.status.success(), "the hook failed: {answer}");
        Ok((taken.as_secs_f64(), answer.into()))
    }
}

/// Returns a hook's time, and fails if its answer has a refusal or a warning.
pub(crate) fn accepted((seconds, answer): (f64, String)) -> Result<f64> {
    let objects =
        ["deny", "systemMessage", "refusal", "warning"].iter().any(|it| answer.contains(it));
    ensure!(!objects, "the hook answered {answer}");
    Ok(seconds)
}
