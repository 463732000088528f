//! Finds the hosts, and tries the `fileward` that their hooks and plugins will run.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io, process};

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::report::Problem;
use crate::host::Host;

/// Where installers put the hosts in the home folder. Often only an interactive shell has these on
/// its PATH.
const PLACES: [&str; 8] = [
    ".local/bin",
    ".claude/local",
    ".opencode/bin",
    ".bun/bin",
    ".npm-global/bin",
    ".volta/bin",
    ".local/share/pnpm",
    "Library/pnpm",
];

pub const NOT_ON_PATH: &str = "not_on_path";
pub const NO_ANSWER: &str = "no_answer";

const PATIENCE: Duration = Duration::from_secs(10);

pub fn is_installed(host: Host) -> bool {
    let is_in_home = |home: &Path| {
        let nodes = fs::read_dir(home.join(".nvm/versions/node")).into_iter().flatten().flatten();
        let places = PLACES.iter().map(|place| home.join(place));
        let mut places = places.chain(nodes.map(|node| node.path().join("bin")));
        places.any(|place| which::which(place.join(host.command())).is_ok())
    };
    which::which(host.command()).is_ok() || env::home_dir().as_deref().is_some_and(is_in_home)
}

/// Checks the `fileward` on PATH, which is the one that hooks run and need not be this program.
pub async fn fileward_problem() -> Option<Problem> {
    let Ok(program) = which::which("fileward") else {
        let own = env::current_exe().unwrap_or_default();
        let folder = own.parent().unwrap_or(Path::new("its folder")).display();
        let message = format!(
            "`fileward` is not on PATH, so no hook or plugin can run it. Add {folder} to PATH."
        );
        return Some(Problem::new(NOT_ON_PATH, message));
    };
    if let Ok(Ok(true)) = tokio::time::timeout(PATIENCE, answers(&program)).await {
        return None;
    }
    let message = format!(
        "The `fileward` on PATH, {}, does not answer `fileward hook`. Install this version there.",
        program.display()
    );
    Some(Problem::new(NO_ANSWER, message))
}

/// Whether `program` answers a hook event. The event comes from a scratch folder, so that no
/// session is added to the project.
async fn answers(program: &Path) -> io::Result<bool> {
    let scratch = tempfile::tempdir()?;
    let cwd = scratch.path().to_string_lossy();
    let request = json!({"event": "before", "session": "init", "pid": process::id(), "cwd": cwd});
    let mut command = Command::new(program);
    command.args(["hook", Host::Pi.command()]).current_dir(&scratch).kill_on_drop(true);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(request.to_string().as_bytes()).await?;
    }
    let output = child.wait_with_output().await?;
    Ok(output.status.success()
        && serde_json::from_slice::<Value>(&output.stdout)?["session"].is_string())
}
