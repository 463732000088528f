//! From a transaction as its caller spelled it to steps on resolved paths.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::call::{Call, Op, Target, encoding, within};
use super::{Caller, Engine};
use crate::api::{Error, OnStale, Operation, PatchRequest, Result, Transaction, Updater};
use crate::disk::{Intent, Key, misspelling};
use crate::text::merge::Change;
use crate::text::patch::Hunk;
use crate::text::{Against, Edit, Encoding};
use crate::version::Version;

/// What a step does. Numbers are indexes of targets.
pub(super) enum Deed {
    Edit(Vec<Edit>, Against),
    Write { content: String, force: bool },
    Hunks(Vec<Hunk>),
    Create(Arc<Vec<u8>>),
    Append(Vec<u8>),
    Update(Updater),
    SetExecutable(bool),
    Remove,
    Rename { to: usize },
}

pub(super) struct Step {
    pub deed: Deed,
    pub target: usize,
    /// The link through which `target` was reached, which an earlier step may have taken away.
    pub link: Option<usize>,
    pub encoding: Option<Encoding>,
    pub verbatim: bool,
}

impl Step {
    fn new(deed: Deed, target: usize) -> Self {
        Self { deed, target, link: None, encoding: None, verbatim: false }
    }

    /// What the step does to the file's text, if it is that kind of step.
    pub fn change(&self) -> Option<Change<'_>> {
        match &self.deed {
            Deed::Edit(edits, against) => Some(Change::Edits(edits, *against)),
            Deed::Hunks(hunks) => Some(Change::Hunks(hunks)),
            Deed::Write { content, .. } => Some(Change::Write(content)),
            _ => None,
        }
    }
}

pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// By target.
    pub versions: Vec<(usize, Version)>,
    pub on_stale: OnStale,
}

impl Call {
    /// Applies a patch.
    pub fn patch(engine: &Engine, caller: &Arc<Caller>, request: PatchRequest) -> Result<Self> {
        let bytes = request.patch.len();
        within(bytes, engine.limits().request_bytes, "bytes")?;
        Ok(Self { bytes, ..Self::change(engine, caller, request.try_into()?)? })
    }

    /// Changes one file or several.
    pub fn change(engine: &Engine, caller: &Arc<Caller>, transaction: Transaction) -> Result<Self> {
        let Transaction { operations, patch_steps, has_git_headers, versions, dry_run, on_stale } =
            transaction;
        let (parts, bytes) =
            operations.iter().map(measure).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        within(parts, engine.limits().edits_per_call, "edits, hunks or files")?;
        within(bytes, engine.limits().request_bytes, "bytes")?;
        if operations.is_empty() {
            return Err(Error::invalid("The request changes no file. Give at least one change."));
        }
        let mut call = Self { dry_run, bytes, ..Self::new(caller, Op::BeginTurn) };
        let mut plan = Plan {
            steps: Vec::new(),
            versions: Vec::new(),
            on_stale: on_stale.unwrap_or(engine.options.on_stale),
        };
        for (index, mut operation) in operations.into_iter().enumerate() {
            let checks_spelling = match &operation {
                Operation::Edit(request) => request.checks_spelling,
                Operation::Write(request) => request.checks_spelling,
                _ => index < patch_steps,
            };
            // The last path is the one that a step may create.
            let (mut misspelled, roots) = (None, &engine.disk.roots);
            for path in operation.paths() {
                misspelled =
                    checks_spelling.then(|| misspelling(path, roots.working_dir())).flatten();
                if has_git_headers && index < patch_steps {
                    engine.require_unambiguous(path)?;
                    *path = roots.git_path(path);
                }
            }
            call.add_step(engine, &mut plan, operation)?;
            if let Some(target) = call.targets.iter_mut().rfind(|target| target.locked) {
                target.misspelling = misspelled;
            }
        }
        call.refuse_paths_through_taken_links(engine, &plan)?;
        let locked = call
            .targets
            .iter()
            .enumerate()
            .filter(|(_, target)| target.locked && !versions.is_empty());
        let by_key: HashMap<_, _> = locked.map(|(index, target)| (&target.key, index)).collect();
        for (path, version) in &versions {
            let mut keys = [Intent::Read, Intent::ChangeEntry]
                .into_iter()
                .filter_map(|intent| engine.disk.roots.resolve(path, intent).ok());
            let target = keys.find_map(|(key, _)| by_key.get(&key)).ok_or_else(|| {
                Error::invalid(format!(
                    "The argument `versions` names {}, which this call does not change.",
                    path.display()
                ))
            })?;
            plan.versions.push((*target, Version::parse(version)?));
        }
        call.op = Op::Change(plan);
        Ok(call)
    }

    fn add_step(&mut self, engine: &Engine, plan: &mut Plan, operation: Operation) -> Result<()> {
        let (mut version, mut label, mut verbatim) = (None, None, false);
        let (path, deed) = match operation {
            Operation::Edit(request) if request.edits.is_empty() => {
                return Err(Error::invalid(
                    "The argument `edits` is empty. Give at least one edit.",
                ));
            }
            Operation::Edit(request) => {
                (version, label, verbatim) = (request.version, request.encoding, request.verbatim);
                (request.path, Deed::Edit(request.edits, request.against))
            }
            Operation::Write(request) => {
                (version, label, verbatim) = (request.version, request.encoding, request.verbatim);
                (request.path, Deed::Write { content: request.content, force: request.force })
            }
            Operation::Hunks { path, hunks, verbatim: as_given } => {
                verbatim = as_given;
                (path, Deed::Hunks(hunks))
            }
            Operation::SetExecutable(path, executable) => (path, Deed::SetExecutable(executable)),
            Operation::Append(path, bytes) => (path, Deed::Append(bytes)),
            Operation::Update(path, update) => (path, Deed::Update(update)),
            Operation::Create(path, bytes) => {
                return self.add_entry_step(engine, plan, path, Deed::Create(Arc::new(bytes)));
            }
            Operation::Remove(path) => {
                return self.add_entry_step(engine, plan, path, Deed::Remove);
            }
            Operation::Rename(from, to) => {
                let ((target, source), (to, destination)) =
                    (self.entry(engine, from)?, self.entry(engine, to)?);
                let to = if source == destination { target } else { to };
                plan.steps.push(Step::new(Deed::Rename { to }, target));
                return Ok(());
            }
        };
        let target = self.target(engine, path, Intent::Change)?;
        let mut link = None;
        if !plan.steps.is_empty() && !self.targets[target].direct {
            let (entry, _) =
                engine.disk.roots.resolve(&self.targets[target].spelled, Intent::ChangeEntry)?;
            link = self
                .targets
                .iter()
                .position(|earlier| earlier.intent == Intent::ChangeEntry && earlier.key == entry);
        }
        if let Some(version) = version {
            plan.versions.push((target, Version::parse(&version)?));
        }
        plan.steps.push(Step {
            deed,
            target,
            link,
            encoding: encoding(label.as_deref())?,
            verbatim,
        });
        Ok(())
    }

    /// Paths are resolved before any step runs, so one that passes a link to a folder would still
    /// follow it after an earlier step has taken it away.
    fn refuse_paths_through_taken_links(&self, engine: &Engine, plan: &Plan) -> Result<()> {
        let mut taken = HashSet::new();
        for step in &plan.steps {
            let to = if let Deed::Rename { to } = step.deed { Some(to) } else { None };
            let targets = to.into_iter().chain([step.target]).map(|index| &self.targets[index]);
            for target in targets.filter(|target| !target.direct && !taken.is_empty()) {
                let is_taken = |folder: &&Path| {
                    engine
                        .disk
                        .roots
                        .resolve(folder, Intent::ChangeEntry)
                        .is_ok_and(|(key, _)| taken.contains(&key))
                };
                if let Some(link) = target.spelled.ancestors().skip(1).find(is_taken) {
                    let (path, link) = (target.spelled.display(), link.display());
                    return Err(Error::invalid(format!(
                        "{path} is below {link}, which this call takes away. Use two calls."
                    )));
                }
            }
            if to.is_some() || matches!(step.deed, Deed::Remove) {
                taken.insert(self.targets[step.target].key.clone());
            }
        }
        Ok(())
    }

    fn add_entry_step(
        &mut self,
        engine: &Engine,
        plan: &mut Plan,
        path: PathBuf,
        deed: Deed,
    ) -> Result<()> {
        let (target, _) = self.entry(engine, path)?;
        plan.steps.push(Step::new(deed, target));
        Ok(())
    }

    /// Adds a name that may be a link, and joins the queue of the file behind it. Gives the
    /// name's index and that file's key.
    fn entry(&mut self, engine: &Engine, path: PathBuf) -> Result<(usize, Key)> {
        let entry = self.target(engine, path.clone(), Intent::ChangeEntry)?;
        let key = self.targets[entry].key.clone();
        match engine.disk.roots.resolve(&path, Intent::Read) {
            Ok((file, _)) if file != key => {
                let behind = Target::new(path, Intent::Read, (file.clone(), true));
                self.targets.push(Target { locked: false, ..behind });
                Ok((entry, file))
            }
            _ => Ok((entry, key)),
        }
    }
}

/// An operation's parts and bytes, as the limits count them.
fn measure(operation: &Operation) -> (usize, usize) {
    match operation {
        Operation::Edit(request) => (
            request.edits.len(),
            request.edits.iter().map(|edit| edit.old_string.len() + edit.new_string.len()).sum(),
        ),
        Operation::Write(request) => (1, request.content.len()),
        Operation::SetExecutable(..) => (0, 0),
        Operation::Hunks { hunks, .. } => (hunks.len(), 0),
        Operation::Create(_, bytes) | Operation::Append(_, bytes) => (1, bytes.len()),
        Operation::Update(..) | Operation::Remove(_) | Operation::Rename(..) => (1, 0),
    }
}
