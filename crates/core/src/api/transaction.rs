//! A change to several files, put together step by step.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::request::setters;
use super::{Detail, EditRequest, Error, OnStale, PatchRequest, Result, WriteRequest};
use crate::text::Refusal;
use crate::text::patch::{self, Action, Hunk, Section};

/// Maps a file's bytes, or `None` for a missing file, to its new bytes.
pub(crate) type Updater = Box<dyn FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send>;

/// One step, with its paths as the caller spelled them.
pub(crate) enum Operation {
    Edit(EditRequest),
    Write(WriteRequest),
    Hunks { path: PathBuf, hunks: Vec<Hunk>, verbatim: bool },
    SetExecutable(PathBuf, bool),
    Create(PathBuf, Vec<u8>),
    Append(PathBuf, Vec<u8>),
    Update(PathBuf, Updater),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
}

impl Operation {
    /// Its path, and then the destination of a move.
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let (path, destination) = match self {
            Self::Edit(EditRequest { path, .. })
            | Self::Write(WriteRequest { path, .. })
            | Self::Hunks { path, .. }
            | Self::SetExecutable(path, _)
            | Self::Create(path, _)
            | Self::Append(path, _)
            | Self::Update(path, _)
            | Self::Remove(path) => (path, None),
            Self::Rename(from, to) => (from, Some(to)),
        };
        std::iter::once(path).chain(destination)
    }
}

/// Steps that land together or not at all. Each step sees the outcome of those before it, and
/// every file's freshness is checked before any of them runs.
#[derive(Default)]
pub struct Transaction {
    pub(crate) operations: Vec<Operation>,
    /// How many of them, from the first, come from a patch.
    pub(crate) patch_steps: usize,
    /// That patch's paths start at the top of the work tree.
    pub(crate) has_git_headers: bool,
    pub(crate) versions: BTreeMap<PathBuf, String>,
    pub(crate) dry_run: bool,
    pub(crate) on_stale: Option<OnStale>,
}

impl Transaction {
    /// A transaction with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces text in a file. The request's `dry_run` and `on_stale` apply to all steps.
    #[must_use]
    pub fn edit(self, request: EditRequest) -> Self {
        self.with_options(request.dry_run, request.on_stale).then(Operation::Edit(request))
    }

    /// Creates or replaces a file. The request's `dry_run` and `on_stale` apply to all steps.
    #[must_use]
    pub fn write(self, request: WriteRequest) -> Self {
        self.with_options(request.dry_run, request.on_stale).then(Operation::Write(request))
    }

    /// Creates a file that must not exist yet.
    #[must_use]
    pub fn create(self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Operation::Create(path.as_ref().into(), bytes.into()))
    }

    /// Adds bytes at the end of a file, which is created if it is missing. Needs no read.
    #[must_use]
    pub fn append(self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Operation::Append(path.as_ref().into(), bytes.into()))
    }

    /// Replaces a file's bytes (`None` if it is missing) with what `f` makes of them. Needs no
    /// read. `f` runs again if its first outcome could not be committed.
    #[must_use]
    pub fn update(
        self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Self {
        self.then(Operation::Update(path.as_ref().into(), Box::new(f)))
    }

    /// Removes a file, or a symbolic link itself.
    #[must_use]
    pub fn remove(self, path: impl AsRef<Path>) -> Self {
        self.then(Operation::Remove(path.as_ref().into()))
    }

    /// Moves a file, or a symbolic link itself, to a path where nothing is. Needs no read.
    #[must_use]
    pub fn rename(self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Self {
        self.then(Operation::Rename(from.as_ref().into(), to.as_ref().into()))
    }

    /// Checks `path` against `version` instead of the session's stamp.
    #[must_use]
    pub fn version(mut self, path: impl AsRef<Path>, version: impl Into<String>) -> Self {
        self.versions.insert(path.as_ref().into(), version.into());
        self
    }

    setters! {
        dry_run: bool => dry_run,
        on_stale: OnStale => Some(on_stale),
    }

    fn with_options(mut self, dry_run: bool, on_stale: Option<OnStale>) -> Self {
        self.dry_run |= dry_run;
        self.on_stale = on_stale.or(self.on_stale);
        self
    }

    fn then(mut self, operation: Operation) -> Self {
        self.operations.push(operation);
        self
    }
}

impl TryFrom<PatchRequest> for Transaction {
    type Error = Error;

    fn try_from(request: PatchRequest) -> Result<Self> {
        let patch = patch::parse(&request.patch)
            .map_err(|refusal| Error::invalid(format!("Cannot read the patch: {refusal}")))?;
        let mut transaction = Self::new().with_options(request.dry_run, request.on_stale);
        for (path, version) in request.versions {
            transaction = transaction.version(path, version);
        }
        let (verbatim, to_path) =
            (request.verbatim, |name| PathBuf::from(OsString::from_vec(name)));
        for Section { path, action, executable } in patch.sections {
            let mut path = to_path(path);
            let with_hunks = |steps: Self, path: &Path, hunks: Vec<Hunk>| match hunks.is_empty() {
                true => steps,
                false => steps.then(Operation::Hunks { path: path.into(), hunks, verbatim }),
            };
            match action {
                Action::Add(content) if !verbatim && content.contains('\0') => {
                    let message = format!("Cannot add {}: {}", path.display(), Refusal::Nul);
                    return Err(Error::Binary(Detail::about(path.display(), message)));
                }
                Action::Add(content) => transaction = transaction.create(&path, content),
                Action::Delete(listing) => {
                    transaction =
                        with_hunks(transaction, &path, Vec::from_iter(listing)).remove(&path);
                }
                Action::Update { hunks, move_to } => {
                    transaction = with_hunks(transaction, &path, hunks);
                    if let Some(to) = move_to.map(to_path) {
                        transaction = transaction.rename(&path, &to);
                        path = to;
                    }
                }
            }
            transaction.operations.extend(executable.map(|it| Operation::SetExecutable(path, it)));
        }
        transaction.patch_steps = transaction.operations.len();
        transaction.has_git_headers = patch.has_git_headers;
        Ok(transaction)
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("steps", &self.operations.len()).finish_non_exhaustive()
    }
}
