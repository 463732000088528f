//! The `Event` type. It is defined here and not in the core, because only the crate that defines a
//! type can make it an actix message.

use std::fmt;

use fileward_core::api::Change;
use fileward_core::ops::watch::Seen;
use serde::{Deserialize, Serialize};

/// Something that happened to the files. An event has no text and no version, so receiving one does
/// not count as reading the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A change that fileward made, in this process or another.
    #[non_exhaustive]
    Change {
        /// The change's id in the history, or `None` if the history lacks the change.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        /// When it was made, in RFC 3339 form.
        time: String,
        /// The session that made it, if it had one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
        /// The author's short note on why the change was made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        /// The changed files, relative to the first root. A moved file is listed under both names.
        paths: Vec<String>,
        /// The change that it took back, if it is an undo.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        undoes: Option<u64>,
    },
    /// Another program wrote, moved or removed files.
    #[non_exhaustive]
    Outside {
        /// When that was noticed, in RFC 3339 form.
        time: String,
        /// The files, sorted. A folder that was moved away stands for all that was in it.
        paths: Vec<String>,
    },
    /// Some events may have been lost at this point in the stream. Later ones still arrive.
    #[non_exhaustive]
    Missed {
        /// A sentence that says why they were lost.
        reason: String,
    },
}

impl Event {
    /// Returns the change's id. Pass it to [`WatchRequest::after`](crate::WatchRequest::after) to
    /// resume from this event.
    pub fn id(&self) -> Option<u64> {
        if let Self::Change { id, .. } = self { *id } else { None }
    }

    /// Returns the files that the event is about.
    pub fn paths(&self) -> &[String] {
        match self {
            Self::Change { paths, .. } | Self::Outside { paths, .. } => paths,
            Self::Missed { .. } => &[],
        }
    }
}

impl From<Seen> for Event {
    fn from(seen: Seen) -> Self {
        match seen {
            Seen::Change(Change { id, time, by, note, paths, undoes, .. }) => {
                Self::Change { id: Some(id).filter(|id| *id > 0), time, by, note, paths, undoes }
            }
            Seen::Outside(time, paths) => Self::Outside { time, paths },
            Seen::Missed(reason) => Self::Missed { reason },
        }
    }
}

/// One line, with the columns of a change in the history.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change { id, time, by, note, paths, undoes } => {
                let id = id.map_or("-".into(), |id| id.to_string());
                write!(f, "{id}  {time}  {}  {}", by.as_deref().unwrap_or("-"), paths.join(", "))?;
                note.iter().try_for_each(|note| write!(f, "  \"{note}\""))?;
                undoes.map_or(Ok(()), |undone| write!(f, "  (undoes {undone})"))
            }
            Self::Outside { time, paths } => write!(f, "outside  {time}  -  {}", paths.join(", ")),
            Self::Missed { reason } => write!(f, "missed  {reason}"),
        }
    }
}

impl actix::Message for Event {
    type Result = ();
}
