//! One event. It is defined here because only the crate of a type can make it a message.

use std::fmt;

use fileward_core::api::Change;
use fileward_core::ops::watch::Seen;
use serde::{Deserialize, Serialize};

/// What happened to the files. It has no text and no version, so it never stands in for a read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A change that fileward made, in this process or another.
    #[non_exhaustive]
    Change {
        /// Its id in the history, unless the history lacks it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        /// When it was made, in RFC 3339 form.
        time: String,
        /// The session that made it, if it had one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
        /// Its author's few words on its purpose.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        /// Its files, relative to the first root. A moved file is there under both names.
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
    /// Events may be missing here. Later ones still come.
    #[non_exhaustive]
    Missed {
        /// Why, as a sentence.
        reason: String,
    },
}

impl Event {
    /// The change's id, to go on from with [`WatchRequest::after`](crate::WatchRequest::after).
    pub fn id(&self) -> Option<u64> {
        if let Self::Change { id, .. } = self { *id } else { None }
    }

    /// The files that it is about.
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
