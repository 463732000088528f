//! `fileward init` sets up a project so that the file and shell tools of its hosts go through
//! fileward. A host is a program that runs a coding agent, such as Claude Code.
//!
//! - `hooks` and `plugin` work out what a host's file should hold, and `json` edits settings.
//! - `project` reads and writes those files.
//! - `programs` finds the hosts, and the `fileward` that they will run.
//! - `obstacles` finds reasons why a host would not run what is set up.
//! - `report` prints the outcome.

mod hooks;
mod json;
mod obstacles;
mod plugin;
mod programs;
mod project;
mod report;

use clap::{Args, ValueEnum};
use fileward::{Detail, Error, Result};

use crate::args::Options;
use crate::host::Host;
use crate::output::Output;
use project::Project;
use report::{HostReport, Problem, Report};

pub const EXAMPLES: &str = "\
Examples:
  fileward init                 sets up every host that is installed
  fileward init claude codex    sets up these, installed or not
  fileward init --check
  fileward init --remove";

#[derive(Args)]
pub struct Init {
    /// The programs that run the agents [default: those that are installed; all for --remove]
    #[arg(value_name = "HOST")]
    hosts: Vec<Host>,
    /// Change nothing, say whether each host is guarded, and exit with 1 if one is not
    #[arg(long, conflicts_with = "remove")]
    check: bool,
    /// Remove what init added
    #[arg(long)]
    remove: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Add,
    Check,
    Remove,
}

pub async fn run(init: Init, options: &Options, output: Output) -> Result<u8> {
    let mode = match init {
        Init { check: true, .. } => Mode::Check,
        Init { remove: true, .. } => Mode::Remove,
        _ => Mode::Add,
    };
    let project = Project::open(options)?;
    let report = run_for_hosts(&init.hosts, mode, &project).await;
    let root = project.close().await;
    let report = Report::new(root, report?);
    report.show(mode, output)?;
    Ok(if report.has_failed(mode) { crate::FAILED } else { 0 })
}

async fn run_for_hosts(named: &[Host], mode: Mode, project: &Project) -> Result<Vec<HostReport>> {
    let hosts = Host::value_variants().iter().filter(|it| named.is_empty() || named.contains(it));
    let mut reports: Vec<_> = hosts
        .map(|&host| HostReport::new(host, programs::is_installed(host), named.contains(&host)))
        .collect();
    if mode == Mode::Add && !reports.iter().any(HostReport::is_wanted) {
        return Err(Error::NotFound(Detail::new(
            "None of claude, codex, gemini, opencode and pi is on PATH or in its usual place. \
             To set one up anyway, name it, as in `fileward init claude`.",
        )));
    }

    let fileward = if mode == Mode::Remove { None } else { programs::fileward_problem().await };
    for report in &mut reports {
        if mode == Mode::Remove || report.is_wanted() {
            report.error = run_for_host(report, mode, project).await.err();
            report.problems.extend(fileward.clone());
            report.guarded =
                mode != Mode::Remove && report.error.is_none() && report.problems.is_empty();
        }
    }
    Ok(reports)
}

async fn run_for_host(report: &mut HostReport, mode: Mode, project: &Project) -> Result<()> {
    let (host, file) = (report.host, report.file);
    let (added, removed) = (|old: Option<&str>| added(host, old), |old: &str| removed(host, old));
    if mode == Mode::Remove {
        let action =
            project.update(file, |old| Ok(old.map(removed).transpose()?.flatten())).await?;
        report.action = Some(action);
        return Ok(());
    }

    if mode == Mode::Add {
        report.action = Some(project.update(file, |old| added(old).map(Some)).await?);
        report.notes = obstacles::notes(host);
    }
    let text = project.read(file).await?;
    let about = |fault: Fault| fault.about(file);
    match text.as_deref() {
        Some(text) if added(Some(text)).map_err(about)? == text => {
            report.problems = obstacles::find(host, project.root(), text);
        }
        Some(text) if removed(text).map_err(about)?.as_deref() != Some(text) => {
            let message =
                format!("{file} differs from what this version writes. Run `fileward init`.");
            report.problems.push(Problem::new("outdated", message));
        }
        _ => {
            let message = format!("It is not set up. Run `fileward init {}`.", host.command());
            report.problems.push(Problem::new("not_set_up", message));
        }
    }
    Ok(())
}

/// The one file that `init` changes for a host, relative to the project's root.
fn file(host: Host) -> &'static str {
    match host {
        Host::Claude => ".claude/settings.json",
        Host::Codex => ".codex/hooks.json",
        Host::Gemini => ".gemini/settings.json",
        Host::Opencode => ".opencode/plugins/fileward.ts",
        Host::Pi => ".pi/extensions/fileward.ts",
    }
}

/// The text of the host's file once it is set up.
fn added(host: Host, old: Option<&str>) -> Result<String, Fault> {
    match plugin::source(host) {
        Some(source) => plugin::added(source, old),
        None => hooks::added(host, old.unwrap_or("")),
    }
}

/// The text of the host's file without fileward's part, or `None` if nothing else is left.
fn removed(host: Host, old: &str) -> Result<Option<String>, Fault> {
    match plugin::source(host) {
        Some(_) => Ok((!plugin::is_ours(old)).then(|| old.into())),
        None => hooks::removed(host, old),
    }
}

/// Why `init` cannot change a host's file.
enum Fault {
    Malformed { line: usize, cause: String },
    NotOurs,
}

impl Fault {
    fn malformed(before: &[u8], cause: impl Into<String>) -> Self {
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        Self::Malformed { line, cause: cause.into() }
    }

    fn about(self, file: &str) -> Error {
        let mut error = match self {
            Self::Malformed { line, cause } => {
                let message = format!("{file}, line {line}: {cause}. The file was left as it is.");
                let mut error = Error::invalid(message);
                error.detail_mut().lines = vec![line as u64];
                error
            }
            Self::NotOurs => Error::Exists(Detail::new(format!(
                "{file} was not written by `fileward init`, so it was left as it is. Rename it \
                 and run `fileward init` again."
            ))),
        };
        error.detail_mut().path = Some(file.into());
        error
    }
}
