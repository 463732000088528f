//! A change to several files, put together step by step.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::request::setters;
use super::{
    BytesRequest, Detail, EditRequest, Error, OnStale, PatchRequest, Result, Step, StepKind,
    UndoRequest, WriteRequest,
};
use crate::sys::path_from;
use crate::text::Refusal;
use crate::text::patch::{self, Action, Section};

/// A list of steps that are either all applied or not at all.
///
/// Each step sees the outcome of the steps before it. Before any step runs, every file is checked
/// against what the caller has read of it.
#[derive(Default)]
pub struct Transaction {
    pub(crate) steps: Vec<Step>,
    pub(crate) versions: BTreeMap<PathBuf, String>,
    pub(crate) note: Option<String>,
    pub(crate) dry_run: bool,
    pub(crate) on_stale: Option<OnStale>,
}

impl Transaction {
    /// A transaction with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces text in a file. The request's `dry_run`, `on_stale` and `note` apply to all steps.
    #[must_use]
    pub fn edit(self, request: EditRequest) -> Self {
        let EditRequest { path, edits, version, encoding, verbatim, checks_spelling, .. } = request;
        let step = Step::new(path, StepKind::Edit(edits, request.against));
        self.with_options(request.dry_run, request.on_stale, request.note).then(Step {
            version,
            encoding,
            verbatim,
            checks_spelling,
            ..step
        })
    }

    /// Creates or replaces a file. The request's `dry_run`, `on_stale` and `note` apply to all steps.
    #[must_use]
    pub fn write(self, request: WriteRequest) -> Self {
        let WriteRequest { path, content, version, encoding, verbatim, checks_spelling, .. } =
            request;
        let step = Step::new(path, StepKind::Write { content, force: request.force });
        self.with_options(request.dry_run, request.on_stale, request.note).then(Step {
            version,
            encoding,
            verbatim,
            checks_spelling,
            ..step
        })
    }

    /// Creates or replaces a file with any bytes. The request's `dry_run` and `note` apply to all steps.
    #[must_use]
    pub fn write_bytes(self, request: BytesRequest) -> Self {
        let BytesRequest { path, bytes, version, note, dry_run, force } = request;
        let step = Step::new(path, StepKind::WriteBytes { bytes: bytes.into(), force });
        self.with_options(dry_run, None, note).then(Step { version, ..step })
    }

    /// Copies a file and its permissions. `to` must not exist, and neither file needs to be read
    /// first.
    #[must_use]
    pub fn copy(self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Self {
        self.then(Step::new(to, StepKind::Copy { from: from.as_ref().into() }))
    }

    /// Creates a file that must not exist yet.
    #[must_use]
    pub fn create(self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        let kind = StepKind::Create { bytes: bytes.into().into(), is_formattable: true };
        self.then(Step { verbatim: true, ..Step::new(path, kind) })
    }

    /// Adds bytes at the end of a file, which is created if it is missing. The file need not be
    /// read first.
    #[must_use]
    pub fn append(self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Step::new(path, StepKind::Append(bytes.into())))
    }

    /// Replaces a file's bytes with what `f` returns. `f` gets the current bytes, or `None` if the
    /// file is missing, so the file need not be read first.
    ///
    /// `f` may run more than once: it runs again if its first outcome could not be committed.
    #[must_use]
    pub fn update(
        self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Self {
        self.then(Step::new(path, StepKind::Update(Box::new(f))))
    }

    /// Removes a file, or a symbolic link itself.
    #[must_use]
    pub fn remove(self, path: impl AsRef<Path>) -> Self {
        self.then(Step::new(path, StepKind::Remove))
    }

    /// Moves a file, or a symbolic link itself. `to` must not exist, and the file need not be read
    /// first.
    #[must_use]
    pub fn rename(self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Self {
        self.then(Step::new(from, StepKind::Rename { to: to.as_ref().into() }))
    }

    /// Checks `path` against `version` instead of the session's last read.
    #[must_use]
    pub fn version(mut self, path: impl AsRef<Path>, version: impl Into<String>) -> Self {
        self.versions.insert(path.as_ref().into(), version.into());
        self
    }

    setters! {
        note: impl Into<String> => Some(note.into()),
        dry_run: bool => dry_run,
        on_stale: OnStale => Some(on_stale),
    }

    fn with_options(
        mut self,
        dry_run: bool,
        on_stale: Option<OnStale>,
        note: Option<String>,
    ) -> Self {
        self.note = note.or(self.note);
        self.dry_run |= dry_run;
        self.on_stale = on_stale.or(self.on_stale);
        self
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

impl TryFrom<PatchRequest> for Transaction {
    type Error = Error;

    fn try_from(request: PatchRequest) -> Result<Self> {
        let patch = patch::parse(&request.patch)
            .map_err(|refusal| Error::invalid(format!("Cannot read the patch: {refusal}")))?;
        let mut transaction =
            Self::new().with_options(request.dry_run, request.on_stale, request.note);
        for (path, version) in request.versions {
            transaction = transaction.version(path, version);
        }
        let (verbatim, from_top) = (request.verbatim, patch.has_git_headers);
        let mut add = |path: &[u8], kind| {
            let step = Step::new(path_from(path), kind);
            transaction.steps.push(Step { verbatim, from_top, checks_spelling: true, ..step });
        };
        for Section { mut path, action, executable } in patch.sections {
            match action {
                Action::Add(content) if !verbatim && content.contains('\0') => {
                    let shown = path_from(&path).display();
                    let message = format!("Cannot add {shown}: {}", Refusal::Nul);
                    return Err(Error::Binary(Detail::about(shown, message)));
                }
                Action::Add(content) => {
                    let bytes = content.into_bytes().into();
                    add(&path, StepKind::Create { bytes, is_formattable: !verbatim });
                }
                Action::Delete(listing) => {
                    listing.into_iter().for_each(|hunk| add(&path, StepKind::Hunks(vec![hunk])));
                    add(&path, StepKind::Remove);
                }
                Action::Update { hunks, move_to } => {
                    if !hunks.is_empty() {
                        add(&path, StepKind::Hunks(hunks));
                    }
                    if let Some(to) = move_to {
                        add(&path, StepKind::Rename { to: path_from(&to).into() });
                        path = to;
                    }
                }
            }
            executable.into_iter().for_each(|it| add(&path, StepKind::SetExecutable(it)));
        }
        Ok(transaction)
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("steps", &self.steps.len()).finish_non_exhaustive()
    }
}

/// Any request that changes files. Edit, write, patch and undo requests all convert into it with
/// `into()`, and so does a [`Transaction`].
#[derive(Debug)]
pub enum ChangeRequest {
    /// An edit, a write or any other steps.
    Transaction(Transaction),
    /// A patch.
    Patch(PatchRequest),
    /// An undo.
    Undo(UndoRequest),
}

impl ChangeRequest {
    /// The paths in the request, as the caller spelled them. The list is empty for an undo and for
    /// a patch that cannot be parsed.
    pub fn paths(&self) -> Vec<PathBuf> {
        let of = |transaction: &Transaction| {
            transaction.steps.iter().flat_map(Step::paths).cloned().collect()
        };
        match self {
            Self::Transaction(steps) => of(steps),
            Self::Patch(patch) => patch.clone().try_into().as_ref().map(of).unwrap_or_default(),
            Self::Undo(_) => Vec::new(),
        }
    }

    /// Whether the request asks only for the diff.
    pub fn is_dry_run(&self) -> bool {
        match self {
            Self::Transaction(steps) => steps.dry_run,
            Self::Patch(patch) => patch.dry_run,
            Self::Undo(undo) => undo.dry_run,
        }
    }
}

macro_rules! conversions {
    ($($kind:ty => $convert:expr),* $(,)?) => {$(
        impl From<$kind> for ChangeRequest {
            fn from(request: $kind) -> Self {
                $convert(request)
            }
        }
    )*};
}

conversions! {
    Transaction => Self::Transaction,
    PatchRequest => Self::Patch,
    UndoRequest => Self::Undo,
    EditRequest => |it| Transaction::new().edit(it).into(),
    WriteRequest => |it| Transaction::new().write(it).into(),
    BytesRequest => |it| Transaction::new().write_bytes(it).into(),
}
