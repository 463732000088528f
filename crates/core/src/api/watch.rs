//! The request for change events.

use serde::{Deserialize, Serialize};

use super::request::setters;

/// Which events to send. By default, those of all changes that fileward makes from now on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WatchRequest {
    /// Only the files that the handle's session has read by the time of the event, and the
    /// session's own changes. A moved file counts under either name.
    pub only_read: bool,
    /// Starts with the history's changes after the one with this id. With 0, that is all of them.
    pub after: Option<u64>,
    /// Also what other programs write. This needs the cargo feature `outside`.
    pub outside: bool,
    /// How many events may wait for the subscriber before the oldest give way. The default is 4,096.
    pub buffer: usize,
}

impl Default for WatchRequest {
    fn default() -> Self {
        Self { only_read: false, after: None, outside: false, buffer: 4096 }
    }
}

impl WatchRequest {
    /// The default request.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        only_read: bool => only_read,
        after: u64 => Some(after),
        outside: bool => outside,
        buffer: usize => buffer,
    }
}
