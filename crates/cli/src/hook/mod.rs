//! `fileward hook`: answers one event of a host that `init` has set up.
//!
//! - `protocol`: from each host's JSON to an `event`, and from the answer back
//! - `names`: the sessions' names
//! - `guard`: what fileward does for an event
//! - `wording`: refusals and notices for a model that has only its host's tools

mod event;
mod guard;
pub mod names;
mod protocol;
mod wording;

use std::path::{Path, PathBuf};

use fileward::{Error, Fileward, HardLinks, NamedSessions, OnStale, Presence, Result, tools};

use self::event::{Answer, Event, Moment, Tool};
use crate::args::{Options, SESSION_VARIABLE};
use crate::host::Host;
use crate::output::Output;
use crate::{input, setup};

#[derive(clap::Args)]
pub struct Hook {
    /// The program that sends the event
    host: Host,
    /// The id of its process, which tells that its sessions are live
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

async fn answer_to(event: &Event, options: &Options) -> Result<Answer> {
    let project = event.project.canonicalize()?;
    let project = setup::work_tree(&project).unwrap_or(&project);
    // A repository inside the project has a history of its own, as the agent's shell finds it.
    let file = event.tool.as_ref().and_then(Tool::path).map(|it| event.folder.join(it));
    let place = file.as_deref().and_then(Path::parent).unwrap_or(&event.folder);
    let place = place.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
    let root = setup::work_tree(&place).filter(|it| it.starts_with(project)).unwrap_or(project);
    match answer_in(root, event, options).await {
        // The command has changed its shell's folder since it began.
        Err(Error::InvalidRequest(_)) if root != project => {
            answer_in(project, event, options).await
        }
        answer => answer,
    }
    .or_else(|error| match error {
        Error::InvalidRequest(_) if event.moment == Moment::After => Ok(Answer::default()),
        error => Err(error),
    })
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
            has_ended: event.moment == Moment::End,
            inherited_name: names::variable(SESSION_VARIABLE),
        })?;
        guard::answer(&agent, root, event).await
    };
    let answer = answer.await;
    ward.shutdown().await;
    answer
}
