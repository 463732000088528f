//! The events that hosts report and the answers that they get, in a form that is the same for all
//! hosts.

use std::path::PathBuf;

use fileward::{
    Action, Against, ChangeRequest, Edit, EditRequest, OnStale, PatchRequest, Transaction,
    WriteRequest,
};
use serde::Serialize;

/// One event of one agent.
pub struct Event {
    pub moment: Moment,
    /// The session's name.
    pub session: String,
    /// For a sub-agent, the name of the session that started it.
    pub parent: Option<String>,
    /// The host's process, if the event says so.
    pub process: Option<u32>,
    /// A folder of the project, in which the host was started.
    pub project: PathBuf,
    /// Where relative paths and shell commands start.
    pub folder: PathBuf,
    /// The id of the tool call. The events before and after one call have the same id.
    pub call: String,
    /// The id of a shell command that the host has turned into this call, and so will not run.
    pub replaces: Option<String>,
    pub tool: Option<Tool>,
    /// Whether the host's tool has reported an error.
    pub has_failed: bool,
    /// Whether the host discards what a hook adds to this result. News is then kept for later.
    pub drops_notices: bool,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// The host is about to run its tool, or to ask for permission.
    Before,
    /// The host's tool has ended.
    After,
    /// A plugin asks what [`Moment::Change`] would do.
    Preview,
    /// A plugin asks fileward to do the tool's work.
    Change,
    /// The agent waits for its user.
    Idle,
    End,
}

pub enum Tool {
    /// A read. `text` holds the lines that the model is shown, starting at `first_line`.
    Read {
        path: PathBuf,
        first_line: u64,
        text: String,
    },
    Change(Change),
    /// A shell command. Once it has ended, `output` is what the model is shown.
    Shell {
        line: String,
        output: String,
    },
}

pub enum Change {
    Edit(PathBuf, Vec<Edit>, Against),
    Write(PathBuf, String),
    Patch(String),
    /// A change of this file that only the host understands, such as that of a notebook's cell.
    Other(PathBuf),
}

/// fileward's answer to an event. A plugin gets it as JSON, and `protocol` translates it for the
/// other hosts.
#[derive(Default, Serialize)]
pub struct Answer {
    pub session: String,
    /// Why the tool must not run, or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The notices to show to the model.
    pub notices: Vec<String>,
    /// A warning to show to the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Whether fileward has left the change to the host's own tool.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pass: bool,
    /// The files that were changed, with all links followed.
    pub files: Vec<ChangedFile>,
    /// The paths as the call spelled them, which is how the host's permissions name them.
    pub paths: Vec<PathBuf>,
    /// The folders that a shell command goes to.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub path: PathBuf,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<PathBuf>,
    pub diff: String,
}

impl Event {
    /// The folder that decides which repository the event belongs to.
    pub fn place(&self) -> PathBuf {
        let file = match &self.tool {
            Some(Tool::Read { path, .. }) => Some(path.clone()),
            Some(Tool::Change(change)) => change.request(self.moment).paths().into_iter().next(),
            Some(Tool::Shell { .. }) | None => None,
        };
        self.folder.join(file.as_ref().and_then(|it| it.parent()).unwrap_or(&self.folder))
    }
}

impl Change {
    pub fn request(&self, moment: Moment) -> ChangeRequest {
        let dry_run = moment == Moment::Preview;
        match self {
            Self::Edit(path, edits, against) => {
                let mut request = EditRequest::new(path).against(*against).dry_run(dry_run);
                request.edits.clone_from(edits);
                request.into()
            }
            // The host's tool will store exactly this text, so a stale write cannot be merged.
            Self::Write(path, content) if matches!(moment, Moment::Before | Moment::After) => {
                WriteRequest::new(path, content).verbatim(true).on_stale(OnStale::Reject).into()
            }
            Self::Write(path, content) => WriteRequest::new(path, content).dry_run(dry_run).into(),
            Self::Patch(patch) => PatchRequest::new(patch).dry_run(dry_run).into(),
            Self::Other(path) => {
                Transaction::new().update(path, |old| Ok(old.unwrap_or_default().into())).into()
            }
        }
    }
}
