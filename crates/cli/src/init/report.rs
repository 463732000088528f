//! Reports what `init` did and found, as text or as JSON.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use fileward::{Error, Result};
use serde::{Serialize, Serializer};

use super::Mode;
use super::programs::{NO_ANSWER, NOT_ON_PATH};
use super::project::Action;
use crate::host::Host;
use crate::output::Output;
use crate::styles::DIM;

const GOOD: Style = AnsiColor::Green.on_default();
const OPEN: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default();

#[derive(Serialize)]
pub struct Report {
    root: String,
    hosts: Vec<HostReport>,
    /// The first host's error, repeated at the top level, which is where the JSON of every other
    /// command has its error.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

#[derive(Serialize)]
pub struct HostReport {
    #[serde(serialize_with = "by_command")]
    pub host: Host,
    installed: bool,
    #[serde(skip)]
    named: bool,
    pub file: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    pub guarded: bool,
    pub problems: Vec<Problem>,
    pub notes: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// A reason why a host is not guarded, with what to do about it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Problem {
    code: &'static str,
    message: String,
}

impl Problem {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl HostReport {
    pub fn new(host: Host, installed: bool, named: bool) -> Self {
        let (file, problems, notes) = (super::file(host), Vec::new(), Vec::new());
        Self {
            host,
            installed,
            named,
            file,
            action: None,
            guarded: false,
            problems,
            notes,
            error: None,
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.installed || self.named
    }

    fn state(&self, mode: Mode) -> (String, Style) {
        let file = self.file;
        match (mode, self.action) {
            (Mode::Check, _) if self.guarded => ("guarded".into(), GOOD),
            (Mode::Check, _) if self.is_wanted() => ("not guarded".into(), BAD),
            _ if self.error.is_some() => (format!("could not change {file}"), BAD),
            (_, None) => ("not installed".into(), DIM),
            (Mode::Remove, Some(Action::Unchanged)) => ("nothing to remove".into(), DIM),
            (Mode::Remove, Some(Action::Updated)) => {
                (format!("took its hooks out of {file}"), GOOD)
            }
            (_, Some(Action::Created)) => (format!("created {file}"), GOOD),
            (_, Some(Action::Updated)) => (format!("updated {file}"), GOOD),
            (_, Some(Action::Deleted)) => (format!("deleted {file}"), GOOD),
            (_, Some(Action::Unchanged)) => (format!("{file} is up to date"), GOOD),
        }
    }
}

impl Report {
    pub fn new(root: PathBuf, hosts: Vec<HostReport>) -> Self {
        let error = hosts.iter().find_map(|host| host.error.clone());
        Self { root: root.display().to_string(), hosts, error }
    }

    pub fn has_failed(&self, mode: Mode) -> bool {
        let is_unguarded = |host: &HostReport| host.is_wanted() && !host.guarded;
        self.error.is_some() || mode == Mode::Check && self.hosts.iter().any(is_unguarded)
    }

    pub fn show(&self, mode: Mode, output: Output) -> Result<()> {
        // A problem with the `fileward` on PATH affects all hosts, so it is printed once. Only
        // `--check` repeats it for each host.
        let mut problems = self.hosts.iter().flat_map(|host| &host.problems);
        let shared =
            problems.find(|it| mode == Mode::Add && [NOT_ON_PATH, NO_ANSWER].contains(&it.code));
        output.result(self, |_| {
            output.line(&format!("In {}:", self.root), DIM)?;
            for host in &self.hosts {
                let (name, (state, style)) =
                    (format!("{:<11}", host.host.to_string()), host.state(mode));
                output.columns(&[(&name, Style::new().bold()), (&state, style)])?;
                host.error.iter().for_each(|error| output.error(error));
                let problems = host.problems.iter().filter(|it| Some(*it) != shared);
                let problems = problems.map(|problem| (&*problem.message, OPEN));
                for (text, style) in
                    problems.chain(host.notes.iter().map(|note| (*note, Style::new())))
                {
                    output.line(&format!("  - {text}"), style)?;
                }
            }
            shared.iter().try_for_each(|problem| output.line(&problem.message, OPEN))?;
            if self.hosts.iter().any(|host| host.action.is_some_and(|it| it != Action::Unchanged)) {
                output.line(
                    "Restart any of these hosts that is running in this project.",
                    Style::new(),
                )?;
            }
            if mode == Mode::Add && self.hosts.iter().any(|host| !host.problems.is_empty()) {
                output.line(
                    "`fileward init --check` says when each host is guarded.",
                    Style::new(),
                )?;
            }
            Ok(())
        })
    }
}

fn by_command<S: Serializer>(host: &Host, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(host.command())
}
