//! Rules for which files a handle may read and change.

/// Which files a handle may read and change. A call that breaks a rule is `permission_denied`.
///
/// A glob is written as a line of `.gitignore`, and starts at each root: `.env` matches in any
/// folder, `/Cargo.lock` only at the top, `secrets/` all that is below such a folder, and a later
/// `!.env.example` makes an exception. A denial beats an allowance, and a file that may not be read
/// may not be changed either, as the reply to a change shows its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    pub(crate) read: Globs,
    pub(crate) change: Globs,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Globs {
    pub allowed: Vec<String>,
    pub denied: Vec<String>,
}

impl Policy {
    /// A policy that allows everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forbids reading these files.
    pub fn deny_read(mut self, glob: impl Into<String>) -> Self {
        self.read.denied.push(glob.into());
        self
    }

    /// Forbids changing, creating, moving and removing these files.
    pub fn deny_change(mut self, glob: impl Into<String>) -> Self {
        self.change.denied.push(glob.into());
        self
    }

    /// Forbids reading any file that no such rule allows.
    pub fn allow_read(mut self, glob: impl Into<String>) -> Self {
        self.read.allowed.push(glob.into());
        self
    }

    /// Forbids changing any file that no such rule allows.
    pub fn allow_change(mut self, glob: impl Into<String>) -> Self {
        self.change.allowed.push(glob.into());
        self
    }
}
