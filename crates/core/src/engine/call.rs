//! A call whose arguments are checked and whose paths are resolved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::{Deed, Plan, Step};
use super::turn::{HeldTurn, TurnPass};
use super::{Caller, Engine};
use crate::api::{Detail, Error, FilesResult, ReadRequest, ReadResult, Result};
use crate::disk::{Intent, Key};
use crate::store::{ChangeRecord, Side};
use crate::text::{Encoding, PageRequest};

/// What a call answers.
pub enum Reply {
    /// From a read.
    Read(ReadResult),
    /// From a change or an undo.
    Files(FilesResult),
    /// From the start of a held turn.
    Turn(Box<HeldTurn>),
    /// From all others.
    Done,
}

/// A path of a call.
pub(super) struct Target {
    pub spelled: PathBuf,
    pub intent: Intent,
    pub key: Key,
    /// Reached with no link and no `..`, so opening the key without links confirms it.
    pub direct: bool,
    /// False for a link's target whose queue is only joined to keep calls through it in order.
    pub locked: bool,
    /// Why no file may be created under this spelling.
    pub misspelling: Option<String>,
    /// The existing entry of which a new file here would be a twin.
    pub twin: Option<PathBuf>,
}

impl Target {
    pub fn new(spelled: PathBuf, intent: Intent, (key, direct): (Key, bool)) -> Self {
        Self { spelled, intent, key, direct, locked: true, misspelling: None, twin: None }
    }
}

pub(super) enum Op {
    Read(PageRequest),
    Stamp(Arc<Vec<u8>>),
    /// Refuses if the file is not fresh, with a diff if `explain`.
    Check {
        explain: bool,
    },
    Change(Plan),
    /// The targets are each file's path, followed by its source if it was moved.
    Undo(ChangeRecord),
    BeginTurn,
    EndTurn(Box<HeldTurn>),
}

/// One call, ready for its files' queues.
pub struct Call {
    pub(super) caller: Arc<Caller>,
    pub(super) op: Op,
    pub(super) targets: Vec<Target>,
    pub(super) dry_run: bool,
    pub(super) pass: Option<Arc<TurnPass>>,
    pub(super) bytes: usize,
}

pub(super) fn encoding(label: Option<&str>) -> Result<Option<Encoding>> {
    let unknown = |label: &str| {
        Error::invalid(format!(
            "The argument `encoding` is {:?}, which names no known encoding. Use a name such as \
             utf-8, utf-16le, windows-1252 or shift_jis.",
            &label[..label.floor_char_boundary(40)]
        ))
    };
    label.map(|label| Encoding::for_label(label).ok_or_else(|| unknown(label))).transpose()
}

pub(super) fn within(size: usize, limit: usize, what: &str) -> Result<()> {
    if size > limit {
        let message = format!(
            "The request has {size} {what}, and the limit is {limit}. Split it into smaller calls."
        );
        return Err(Error::TooLarge(Detail::new(message)));
    }
    Ok(())
}

impl Engine {
    /// Refuses a relative path from an agent that may have moved to another worktree.
    pub(super) fn require_unambiguous(&self, path: &Path) -> Result<()> {
        if self.options.guards_worktrees
            && path.is_relative()
            && self.disk.roots.has_linked_worktrees()
        {
            let message = format!(
                "The path {} is relative, and this repository has several worktrees, so it could \
                 mean a file in any of them. Give an absolute path. This server works in {}.",
                path.display(),
                self.disk.roots.first().display()
            );
            return Err(Error::InvalidRequest(Detail::about(path.display(), message)));
        }
        Ok(())
    }
}

impl Call {
    pub(super) fn new(caller: &Arc<Caller>, op: Op) -> Self {
        Self {
            caller: caller.clone(),
            op,
            targets: Vec::new(),
            dry_run: false,
            pass: None,
            bytes: 0,
        }
    }

    /// Adds a path, and gives its index.
    pub(super) fn target(
        &mut self,
        engine: &Engine,
        path: PathBuf,
        intent: Intent,
    ) -> Result<usize> {
        engine.require_unambiguous(&path)?;
        let resolved = engine.disk.roots.resolve(&path, intent)?;
        self.targets.push(Target::new(path, intent, resolved));
        Ok(self.targets.len() - 1)
    }

    fn on_one(engine: &Engine, caller: &Arc<Caller>, path: PathBuf, op: Op) -> Result<Self> {
        let mut call = Self::new(caller, op);
        call.target(engine, path, Intent::Read)?;
        Ok(call)
    }

    /// Reads a file or a page of it.
    pub fn read(engine: &Engine, caller: &Arc<Caller>, request: ReadRequest) -> Result<Self> {
        let ReadRequest { path, offset, limit, max_bytes, .. } = request;
        if limit == Some(0) {
            return Err(Error::invalid("The argument `limit` must be 1 or more."));
        }
        let offset = offset.unwrap_or(1).max(1);
        let encoding = encoding(request.encoding.as_deref())?;
        Self::on_one(
            engine,
            caller,
            path,
            Op::Read(PageRequest { offset, limit, max_bytes, encoding }),
        )
    }

    /// Records that the session has seen all of `bytes` at `path`.
    pub fn stamp(
        engine: &Engine,
        caller: &Arc<Caller>,
        path: &Path,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let size = bytes.len();
        within(size, engine.limits().file_bytes, "bytes")?;
        Ok(Self {
            bytes: size,
            ..Self::on_one(engine, caller, path.into(), Op::Stamp(Arc::new(bytes)))?
        })
    }

    /// Answers `not_read` or `stale` unless the file is as the session saw it.
    pub fn check(engine: &Engine, caller: &Arc<Caller>, path: &Path) -> Result<Self> {
        Self::on_one(engine, caller, path.into(), Op::Check { explain: true })
    }

    /// As [`Self::check`] with no diff, for the path of a stamp. `None` if a link is in the way now.
    pub fn status(engine: &Engine, caller: &Arc<Caller>, stamped: &Path) -> Option<Self> {
        let call = Self::on_one(engine, caller, stamped.into(), Op::Check { explain: false });
        call.ok().filter(|call| call.targets[0].direct)
    }

    /// Starts a held turn on `paths`.
    pub fn begin_turn(engine: &Engine, caller: &Arc<Caller>, paths: Vec<PathBuf>) -> Result<Self> {
        within(paths.len(), engine.limits().edits_per_call, "files")?;
        if paths.is_empty() {
            return Err(Error::invalid(
                "The argument `paths` is empty. Give at least one file to hold.",
            ));
        }
        let mut call = Self::new(caller, Op::BeginTurn);
        paths
            .into_iter()
            .try_for_each(|path| call.target(engine, path, Intent::Change).map(drop))?;
        Ok(call)
    }

    /// Records what changed during a held turn, and ends it.
    pub fn end_turn(caller: &Arc<Caller>, turn: Box<HeldTurn>) -> Self {
        let target =
            |key: &Key| Target::new(key.path().into(), Intent::ChangeEntry, (key.clone(), true));
        Self { targets: turn.keys().map(target).collect(), ..Self::new(caller, Op::EndTurn(turn)) }
    }

    /// Makes this a call from inside a held turn, which must hold all its files.
    pub fn enter(&mut self, engine: &Engine, pass: &Arc<TurnPass>) -> Result<()> {
        self.targets
            .iter()
            .filter(|target| target.locked)
            .try_for_each(|target| pass.admit(engine, &target.key))?;
        self.pass = Some(pass.clone());
        Ok(())
    }

    /// The files whose queues the call takes its place in, sorted.
    pub fn queues(&self) -> Vec<Key> {
        sorted(self.targets.iter())
    }

    /// The files that the call locks and loads, sorted.
    pub fn keys(&self) -> Vec<Key> {
        sorted(self.targets.iter().filter(|target| target.locked))
    }

    /// Who makes the call.
    pub fn caller(&self) -> &Arc<Caller> {
        &self.caller
    }

    /// The size of the call's text.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Resolves the paths again, all or only those that opening does not confirm, and says
    /// whether they still lead to the same keys.
    pub(super) fn confirm(&mut self, engine: &Engine, all: bool) -> Result<bool> {
        let mut same = true;
        for target in
            self.targets.iter_mut().filter(|target| target.locked && (all || !target.direct))
        {
            let (key, direct) = engine.disk.roots.resolve(&target.spelled, target.intent)?;
            if let Some(pass) = &self.pass {
                pass.admit(engine, &key)?;
            }
            same &= key == target.key;
            (target.key, target.direct) = (key, direct);
        }
        // Before the first lock, which makes the folders that a new file lacks.
        if !all && matches!(self.op, Op::Change(_)) {
            self.targets.iter_mut().for_each(|target| target.twin = engine.disk.twin(&target.key));
        }
        Ok(same)
    }

    /// The keys that must not turn out to be links, because their paths were followed to the end.
    pub(super) fn followed_keys(&self) -> impl Iterator<Item = &Key> {
        let followed = self
            .targets
            .iter()
            .filter(|target| target.locked && target.intent != Intent::ChangeEntry);
        followed.map(|target| &target.key)
    }

    pub(super) fn writes(&self) -> bool {
        matches!(self.op, Op::Change(_) | Op::Undo(_)) && !self.dry_run
    }

    /// Whether the call may make a file, and so its folders.
    pub(super) fn may_create(&self) -> bool {
        let creates = |step: &Step| match &step.deed {
            Deed::Edit(edits, _) => edits.iter().any(|edit| edit.old_string.is_empty()),
            deed => !matches!(deed, Deed::Hunks(_) | Deed::SetExecutable(_)),
        };
        self.writes() && !matches!(&self.op, Op::Change(plan) if !plan.steps.iter().any(creates))
    }

    /// Whether the call may do more than give a file new bytes.
    pub(super) fn needs_journal(&self) -> bool {
        self.writes()
            && match &self.op {
                Op::Change(plan) => plan.steps.iter().any(|step| {
                    matches!(step.deed, Deed::Remove | Deed::Rename { .. } | Deed::SetExecutable(_))
                }),
                Op::Undo(change) => {
                    let mode = |side: Option<Side>| side.map(|side| side.mode);
                    change.files.iter().any(|file| mode(file.before) != mode(file.after))
                }
                _ => false,
            }
    }
}

fn sorted<'a>(targets: impl Iterator<Item = &'a Target>) -> Vec<Key> {
    let mut keys: Vec<_> = targets.map(|target| target.key.clone()).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
