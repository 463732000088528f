//! The request for change events.

use serde::{Deserialize, Serialize};

use super::request::setters;

/// Chooses which events a subscriber gets. By default, it gets every change that is made through
/// fileward from now on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WatchRequest {
    /// Send only the session's own changes, and changes to files that the session has read by the
    /// time of the event. A moved file counts under both of its names.
    pub only_read: bool,
    /// First replay the changes in the history that come after this id. With 0, all are replayed.
    pub after: Option<u64>,
    /// Also report what other programs write. This needs the cargo feature `outside`.
    pub outside: bool,
    /// How many events may wait for the subscriber before the oldest are dropped. The default is
    /// 4,096.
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
