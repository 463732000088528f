//! The last part of the demo. Two agents change neighbouring lines of one file, each commits only
//! its own line, and git's log shows the outcome.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use fileward::{CommitRequest, EditRequest, Fileward, OnStale, Result};

const FILE: &str = "app.conf";
/// Keeps the user's hooks, signing keys and filters out of the scratch repository.
const SETTINGS: &str = "[user]\nname = demo\nemail = demo@example.invalid\n[commit]\ngpgsign = false\n\
    [core]\nhooksPath = .git/none\nautocrlf = false\nattributesFile = .git/none\nexcludesFile = .git/none\n";

/// Returns the lines of git's log, or a single line saying that git is missing.
pub async fn play(root: &Path) -> Result<Vec<String>> {
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        // If the demo runs inside a git hook, these variables point at the user's repository.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
        {
            command.env_remove(name);
        }
        let output = command.args(arguments).current_dir(root).output()?;
        let [said, failure] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        if output.status.success() { Ok(said) } else { Err(io::Error::other(failure)) }
    };
    fs::create_dir(root)?;
    match git(&["init", "-q"]) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return Ok(vec!["This part needs git.".into()]);
        }
        outcome => outcome?,
    };
    let config = root.join(".git/config");
    fs::write(&config, fs::read_to_string(&config)? + SETTINGS)?;
    fs::write(root.join(FILE), "port=80\ndebug=off\n")?;
    git(&["add", FILE])?;
    git(&["commit", "-qm", "Start"])?;

    let ward = Fileward::builder(root).on_stale(OnStale::Merge).own_thread(false).build()?;
    let (ann, bob) = (ward.session("ann")?, ward.session("bob")?);
    tokio::try_join!(ann.read(FILE), bob.read(FILE))?;
    ann.edit(EditRequest::new(FILE).replace("debug=off", "debug=on")).await?;
    bob.edit(EditRequest::new(FILE).replace("port=80", "port=81")).await?;
    ann.commit(CommitRequest::new("ann: Turn on debugging")).await?;
    bob.commit(CommitRequest::new("bob: Move to port 81")).await?;
    ward.shutdown().await;

    let log = git(&[
        "log",
        "-2",
        "--reverse",
        "--no-color",
        "--no-ext-diff",
        "-U0",
        "--format=commit %h  %s",
    ])?;
    let shown = log.lines().filter_map(|line| match line.as_bytes() {
        _ if line.starts_with("commit ") => Some(line.into()),
        [b'+' | b'-', next, ..] if next.is_ascii_alphabetic() => Some(format!("    {line}")),
        _ => None,
    });
    Ok(shown.collect())
}
