//! `fileward hook` answers one event of a host that `init` has set up. A host is a program that
//! runs a coding agent, such as Claude Code.
//!
//! - `protocol` parses each host's JSON into an `event`, and renders the answer.
//! - `names` gives each agent its session name.
//! - `guard` handles the event. It asks `printed` whether a command has shown a file.
//! - `wording` rewords refusals and notices for a model that has only its host's tools.

mod event;
mod guard;
pub mod names;
mod printed;
mod protocol;
mod wording;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fileward::{Error, Fileward, HardLinks, NamedSessions, OnStale, Presence, Result, tools};

use self::event::{Answer, Event, Moment};
use crate::args::{Options, SESSION_VARIABLE};
use crate::host::Host;
use crate::output::Output;
use crate::{input, setup};

#[derive(clap::Args)]
pub struct Hook {
    /// The program that sends the event
    host: Host,
    /// The host's process id; its sessions count as live while that process runs
    #[arg(long, value_name = "ID")]
    pid: Option<String>,
}

pub async fn run(Hook { host, pid }: Hook, options: &Options) -> Result<()> {
    let json = input::document("-".as_ref(), setup::limits(&options.limits).request_bytes)?;
    let payload = tools::parse_json(json.as_bytes())
        .map_err(|cause| Error::invalid(format!("Cannot read the event of {host}: {cause}.")))?;
    let mut answer = Answer { pass: true, ..Answer::default() };
    if let Some(mut event) = protocol::parse(host, &payload) {
        // A shell that has no `$PPID` gives an empty id.
        event.process = event.process.or_else(|| pid?.parse().ok());
        if event.tool.is_some() || matches!(event.moment, Moment::Idle | Moment::End) {
            answer = answer_to(&event, options).await.unwrap_or_else(|error| Answer {
                warning: Some(format!("fileward is not guarding this agent's changes. {error}")),
                ..answer
            });
        }
        answer.session = event.session;
    }
    Output::new(true).result(&protocol::render(host, &payload, answer), |_| Ok(()))
}

/// Answers the event in each repository that it concerns. A repository nested in the project has a
/// history of its own, and one shell command may visit several.
async fn answer_to(event: &Event, options: &Options) -> Result<Answer> {
    let project = event.project.canonicalize()?;
    let project = setup::work_tree(&project).unwrap_or(&project);
    let root_of = |place: &Path| {
        let place = place.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
        setup::work_tree(&place).filter(|it| it.starts_with(project)).unwrap_or(project).to_owned()
    };
    let first = root_of(&event.place());
    let mut answer = answer_in(&first, event, options).await?;
    let others: BTreeSet<_> = answer.folders.iter().map(|it| root_of(it)).collect();
    for root in others.iter().filter(|it| **it != first) {
        let Answer { notices, refusal, .. } = answer_in(root, event, options).await?;
        answer.notices.extend(notices);
        answer.refusal = answer.refusal.or(refusal);
    }
    Ok(answer)
}

async fn answer_in(root: &Path, event: &Event, options: &Options) -> Result<Answer> {
    let folder: PathBuf = if event.folder.is_dir() { event.folder.clone() } else { root.into() };
    let ward: Fileward = setup::builder_at(root, options)
        .working_dir(folder)
        .named_sessions(NamedSessions::Shared)
        .on_stale(OnStale::Merge)
        .unread_edits(true)
        // The host's own tools change a file under all its names.
        .hard_links(HardLinks::Keep)
        .build()?;
    let answer = async {
        let agent = ward.session(&event.session)?;
        agent.announce(&Presence {
            process: event.process,
            parent: event.parent.clone(),
            has_ended: event.moment == Moment::End,
            inherited_name: names::variable(SESSION_VARIABLE),
        })?;
        guard::answer(&agent, root, event).await
    };
    let answer = answer.await;
    ward.shutdown().await;
    answer
}
