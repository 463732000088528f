//! The error type of every call, which says why the call failed and can be sent as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The outcome of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a call that failed has done to the files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// The call changed nothing, so it is safe to make it again.
    #[default]
    None,
    /// The call did all that it was asked to do, so it must not be made again.
    Applied,
    /// The call may or may not have changed the files. Read them to find out.
    Unknown,
}

/// What is known about a failure. Only `message` is always there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Detail {
    /// The cause and the next step.
    pub message: String,
    /// Whether the call changed anything.
    #[serde(default)]
    pub effect: Effect,
    /// The file concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The sessions that changed the file since it was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// What changed since the file was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The file's current version, to retry with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// If several files of a call were refused, the version to retry each one with, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
    /// Which edit or hunk failed, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<usize>,
    /// The line numbers of the matches, of the closest text, or of the conflicts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<u64>,
    #[serde(skip)]
    local: Local,
}

/// The parts of a `Detail` that are not serialised. Equality ignores them, so that an error equals
/// its copy after a round trip through JSON.
#[derive(Clone, Debug, Default)]
struct Local {
    source: Option<Arc<io::Error>>,
    /// The parts of the message that give the next step. They are tracked so that advice which no
    /// longer holds can be removed.
    advice: Vec<Range<usize>>,
}

impl PartialEq for Local {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Local {}

impl Detail {
    /// Creates a detail that has only a message.
    pub fn new(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { message: message.into(), ..Self::default() })
    }

    pub(crate) fn about(path: impl Display, message: impl Into<String>) -> Box<Self> {
        let mut detail = Self::new(message);
        detail.path = Some(path.to_string());
        detail
    }

    pub(crate) fn caused_by(mut self: Box<Self>, source: io::Error) -> Box<Self> {
        self.local.source = Some(Arc::new(source));
        self
    }

    /// Appends the next step to the message.
    pub(crate) fn advise(&mut self, advice: &str) {
        let start = self.message.len();
        self.message.extend([if self.message.ends_with('\n') { "" } else { " " }, advice]);
        self.local.advice.push(start..self.message.len());
    }

    pub(crate) fn without_advice(&self) -> String {
        let (mut facts, mut done) = (String::new(), 0);
        for advice in &self.local.advice {
            facts += self.message.get(done..advice.start).unwrap_or("");
            done = advice.end;
        }
        facts + self.message.get(done..).unwrap_or("")
    }

    /// Removes the versions to retry with, and replaces the message's next step with `advice`.
    ///
    /// Call this if you show only a part of the diff. Otherwise a version would let the reader
    /// overwrite changes that it has not seen.
    pub fn withdraw_versions(&mut self, advice: &str) {
        (self.message, self.local.advice) = (self.without_advice(), Vec::new());
        (self.version, self.versions) = Default::default();
        self.advise(advice);
    }
}

/// Prints the message. With `{:#}`, it also prints the versions to retry with and the diff.
impl Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.version {
            _ if !f.alternate() => return Ok(()),
            _ if !self.versions.is_empty() => {
                write!(f, "\nCurrent versions: {}", serde_json::json!(self.versions))?
            }
            Some(version) => write!(f, "\nCurrent version: {version}")?,
            None => {}
        }
        write!(f, "\n{}", self.diff.as_deref().unwrap_or(""))
    }
}

impl std::error::Error for Detail {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.local.source.as_deref().map(|source| source as _)
    }
}

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident = $code:literal,)*) => {
        /// A refused or failed call. [`Error::effect`] says whether it changed anything.
        ///
        /// In JSON it is the fields of its [`Detail`] and a `code`.
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
        #[serde(tag = "code")]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* #[error(transparent)] #[serde(rename = $code)] $variant(Box<Detail>),)*
        }

        impl Error {
            /// The error's name in JSON, such as `not_read`.
            pub fn code(&self) -> &'static str {
                match self { $(Self::$variant(_) => $code,)* }
            }

            /// The message and whatever else is known.
            pub fn detail(&self) -> &Detail {
                match self { $(Self::$variant(detail))|* => detail }
            }

            /// The detail, for a caller that shortens or adds to it.
            pub fn detail_mut(&mut self) -> &mut Detail {
                match self { $(Self::$variant(detail))|* => detail }
            }
        }
    };
}

errors! {
    /// The caller tried to change an existing file that it has not read.
    NotRead = "not_read",
    /// The caller tried to replace or delete a file of which it has read only a part.
    PartialRead = "partial_read",
    /// The file has changed since the session read it, or does not have the given version.
    Stale = "stale",
    /// A merge or an undo collides with another change.
    Conflict = "conflict",
    /// The old text is not in the file.
    NoMatch = "no_match",
    /// The old text occurs more than once.
    Ambiguous = "ambiguous",
    /// Two edits cover the same text.
    Overlap = "overlap",
    /// The file does not exist.
    NotFound = "not_found",
    /// A file already exists at the path that a file would be added or moved to.
    Exists = "exists",
    /// The path is a folder, a FIFO, a device or a socket.
    NotAFile = "not_a_file",
    /// The file is not text.
    Binary = "binary",
    /// The text cannot be stored in the file's encoding.
    Encoding = "encoding",
    /// A file or a request exceeds one of the [`Limits`](super::Limits).
    TooLarge = "too_large",
    /// The path leaves the roots, enters `.fileward/`, or would change `.git/`.
    OutsideRoot = "outside_root",
    /// The file has no write bit, or the system or the handle's policy denies access.
    PermissionDenied = "permission_denied",
    /// The file was not free within the wait limit, or another server is using the session's name.
    Busy = "busy",
    /// A hook or the transform refused the change, or a guarded shell command would have destroyed
    /// or committed another session's work.
    Rejected = "rejected",
    /// The call was cancelled before it changed anything.
    Cancelled = "cancelled",
    /// The call's time ran out before it changed anything.
    TimedOut = "timed_out",
    /// Too many calls are pending.
    Overloaded = "overloaded",
    /// The change is in the file, but the system could not confirm that it is on disk.
    NotDurable = "not_durable",
    /// An argument is wrong.
    InvalidRequest = "invalid_request",
    /// Any other failure of the system.
    Io = "io",
}

impl Error {
    /// Creates an [`Error::InvalidRequest`] with this message.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::InvalidRequest(Detail::new(message))
    }

    /// Whether the call changed anything.
    pub fn effect(&self) -> Effect {
        self.detail().effect
    }

    /// Returns this error with its [`effect`](Self::effect) replaced.
    #[must_use]
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.detail_mut().effect = effect;
        self
    }

    /// Appends `other` to this error, for a call in which several files failed.
    pub(crate) fn and(mut self, other: Error) -> Self {
        let (first, other) = (self.detail_mut(), other.detail());
        let offset = first.message.len() + 1;
        first.message += &format!("\n{}", other.message);
        first
            .local
            .advice
            .extend(other.local.advice.iter().map(|it| offset + it.start..offset + it.end));
        if let Some(diff) = &other.diff {
            first.diff.get_or_insert_default().push_str(diff);
        }
        for (path, version) in [(&first.path, &first.version), (&other.path, &other.version)] {
            first.versions.extend(path.clone().zip(version.clone()));
        }
        self
    }

    pub(crate) fn not_found(path: impl Display) -> Self {
        let message = format!("File {path} does not exist. Check the path, or create the file.");
        Self::NotFound(Detail::about(path, message))
    }

    pub(crate) fn not_a_file(path: impl Display, what: &str) -> Self {
        let message = format!("{path} is {what}, not a regular file. Give the path of a file.");
        Self::NotAFile(Detail::about(path, message))
    }

    pub(crate) fn file_too_large(path: impl Display, size: u64, limit: usize) -> Self {
        let message = format!(
            "File {path} is too large at {size} bytes: the limit is {limit}. \
             Use another tool for it, or raise the file size limit."
        );
        Self::TooLarge(Detail::about(path, message))
    }

    /// The error for a failed system call. `action` is the verb in "Cannot ACTION PATH".
    pub(crate) fn system(action: &str, path: impl Display, cause: io::Error) -> Self {
        let mut detail = Detail::about(&path, format!("Cannot {action} {path}: {cause}."));
        detail.advise("Nothing was changed. Remove the cause, then try again.");
        match cause.kind() {
            io::ErrorKind::PermissionDenied => Self::PermissionDenied(detail.caused_by(cause)),
            _ => Self::Io(detail.caused_by(cause)),
        }
    }
}

/// Lets a closure under `with_lock` use `?` on its own I/O.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(Detail::new(cause.to_string()).caused_by(cause))
    }
}
