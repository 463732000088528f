//! Rules for which files a handle may read and change.

/// Which files a handle may read and change. A call that breaks a rule is `permission_denied`.
///
/// Write each glob like a line of a `.gitignore` at the top of each root. For example, `.env`
/// matches in any folder, `/Cargo.lock` matches only at the top, and `secrets/` matches everything
/// below a folder of that name. A later `!.env.example` makes an exception.
///
/// A rule that denies wins over one that allows. A file that may not be read may not be changed
/// either, because the reply to a change shows the file's text.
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

    /// Allows reading these files. Once there is such a rule, reading any file that none of them
    /// matches is forbidden.
    pub fn allow_read(mut self, glob: impl Into<String>) -> Self {
        self.read.allowed.push(glob.into());
        self
    }

    /// Allows changing these files. Once there is such a rule, changing any file that none of them
    /// matches is forbidden.
    pub fn allow_change(mut self, glob: impl Into<String>) -> Self {
        self.change.allowed.push(glob.into());
        self
    }
}
