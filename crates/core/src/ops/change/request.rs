//! Checks a transaction's arguments and resolves its paths, before it is queued.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::spellings::Spellings;
use crate::api::{Detail, Error, OnStale, PatchRequest, Result, Step, StepKind, Transaction};
use crate::engine::Engine;
use crate::fs::{Intent, misspelling};
use crate::ops::call_path::{CallPath, require_unambiguous};
use crate::ops::mutation::Mutation;
use crate::ops::operation::{Prepared, encoding, within};
use crate::terms::checked_note;
use crate::text::Encoding;
use crate::version::Version;

/// The steps that change one file or several.
pub(super) struct Change {
    pub(super) steps: Vec<ResolvedStep>,
    /// The versions that the caller gave, each with the index of its path.
    pub(super) versions: Vec<(usize, Version)>,
    pub(super) on_stale: OnStale,
    pub(super) note: Option<String>,
}

/// A step whose paths are indexes into the call's list of paths.
pub(super) struct ResolvedStep {
    pub(super) kind: StepKind,
    pub(super) path: usize,
    pub(super) link: Option<usize>,
    pub(super) destination: Option<usize>,
    pub(super) source: Option<usize>,
    pub(super) encoding: Option<Encoding>,
    pub(super) verbatim: bool,
    pub(super) objection: Option<Error>,
    pub(super) twin: Option<usize>,
}

impl<R> Mutation<R> {
    /// Parses a patch, and resolves its paths.
    pub fn patch(engine: &Engine, request: PatchRequest) -> Result<Prepared<Self>> {
        let bytes = request.patch.len();
        within(bytes, engine.limits().request_bytes, "bytes")?;
        Ok(Prepared { bytes, ..Self::transaction(engine, request.try_into()?)? })
    }

    /// Checks the steps, and resolves their paths.
    pub fn transaction(engine: &Engine, transaction: Transaction) -> Result<Prepared<Self>> {
        let Transaction { steps, versions, note, dry_run, on_stale } = transaction;
        let sizes = steps.iter().map(|step| step.kind.size());
        let (parts, bytes) = sizes.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        within(parts, engine.limits().edits_per_call, "edits, hunks or files")?;
        within(bytes, engine.limits().request_bytes, "bytes")?;
        if steps.is_empty() {
            return Err(Error::invalid("The request changes no file. Give at least one change."));
        }
        let on_stale = on_stale.unwrap_or(engine.options.on_stale);
        let change = Change {
            steps: Vec::new(),
            versions: Vec::new(),
            on_stale,
            note: checked_note(note.as_deref())?,
        };
        let mut call = Prepared { bytes, ..Prepared::new(change, Vec::new()) };
        let mut spellings = Spellings::default();
        steps.into_iter().try_for_each(|step| call.add_step(engine, step, &mut spellings))?;
        call.refuse_paths_through_taken_links(engine)?;
        let paths = call.paths.iter().enumerate().filter(|_| !versions.is_empty());
        let by_key: HashMap<_, _> = paths.map(|(index, path)| (&path.key, index)).collect();
        for (path, version) in &versions {
            let keys = [Intent::Read, Intent::ChangeEntry]
                .map(|intent| engine.disk.roots.resolve(path, intent));
            let index =
                keys.iter().flatten().find_map(|(key, _)| by_key.get(key)).ok_or_else(|| {
                    let path = path.display();
                    Error::invalid(format!(
                        "The argument `versions` names {path}, which this call does not change."
                    ))
                })?;
            call.operation.versions.push((*index, Version::parse(version)?));
        }
        Ok(Self::of(call, dry_run))
    }
}

impl Prepared<Change> {
    fn add_step(&mut self, engine: &Engine, step: Step, spellings: &mut Spellings) -> Result<()> {
        let roots = &engine.disk.roots;
        if matches!(&step.kind, StepKind::Edit(edits, _) if edits.is_empty()) {
            return Err(Error::invalid("The argument `edits` is empty. Give at least one edit."));
        }
        let to = if let StepKind::Rename { to } = &step.kind { Some(to) } else { None };
        let created = to.unwrap_or(&step.path);
        let misspelling =
            step.checks_spelling.then(|| misspelling(created, roots.working_dir())).flatten();
        let objection = misspelling
            .map(|message| Error::InvalidRequest(Detail::about(created.display(), message)));

        // These steps act on a symbolic link itself. All others act on its target.
        let on_name = step.kind.needs_free_path()
            || matches!(step.kind, StepKind::Remove | StepKind::Rename { .. });
        let mut add_path = |path: &Path, names: bool| {
            let spelled = match step.from_top {
                true => require_unambiguous(engine, path).map(|()| roots.git_path(path))?,
                false => PathBuf::from(path),
            };
            let path = CallPath::resolve(
                engine,
                spelled,
                if on_name { Intent::ChangeEntry } else { Intent::Change },
            )?;
            let stored = path.key.clone();
            let path = spellings.settle(engine, path, names)?;
            if on_name && !names {
                spellings.take(&stored);
            }
            let may_be_link = path.intent == Intent::ChangeEntry;
            let behind =
                may_be_link.then(|| roots.resolve(&path.spelled, Intent::Read).ok()).flatten();
            let file = behind.map_or(path.key.clone(), |(key, _)| key);
            self.also_queued.extend((file != path.key).then(|| file.clone()));
            self.paths.push(path);
            Ok::<_, Error>((self.paths.len() - 1, file))
        };
        let (path, file) = add_path(&step.path, step.kind.needs_free_path())?;
        let destination = to.map(|to| add_path(to, true)).transpose()?;
        let destination =
            destination.map(|(index, other)| if other == file { path } else { index });
        let (mut link, mut source) = (None, None);
        if let StepKind::Copy { from } = &step.kind {
            source = Some(self.paths.len());
            self.paths.push(CallPath::resolve(engine, from.clone(), Intent::Read)?);
        }
        if self.paths[path].intent == Intent::Change && path > 0 && !self.paths[path].direct {
            let (name, _) = roots.resolve(&self.paths[path].spelled, Intent::ChangeEntry)?;
            link =
                self.paths.iter().position(|it| it.intent == Intent::ChangeEntry && it.key == name);
        }
        if let Some(version) = step.version {
            self.operation.versions.push((path, Version::parse(&version)?));
        }
        let (kind, encoding, verbatim) =
            (step.kind, encoding(step.encoding.as_deref())?, step.verbatim);
        self.operation.steps.push(ResolvedStep {
            kind,
            path,
            link,
            destination,
            source,
            encoding,
            verbatim,
            objection,
            twin: None,
        });
        Ok(())
    }

    /// Refuses a path that leads through a link which an earlier step removes or moves. Paths are
    /// resolved before any step runs, so the later step would still follow that link.
    fn refuse_paths_through_taken_links(&self, engine: &Engine) -> Result<()> {
        let mut taken = HashSet::new();
        for step in &self.operation.steps {
            let paths = step
                .destination
                .into_iter()
                .chain(step.source)
                .chain([step.path])
                .map(|index| &self.paths[index]);
            for path in paths.filter(|path| !path.direct && !taken.is_empty()) {
                let name = |folder| engine.disk.roots.resolve(folder, Intent::ChangeEntry);
                let mut folders = path.spelled.ancestors().skip(1);
                if let Some(link) =
                    folders.find(|it| name(it).is_ok_and(|(key, _)| taken.contains(&key)))
                {
                    let (path, link) = (path.spelled.display(), link.display());
                    return Err(Error::invalid(format!(
                        "{path} is below {link}, which this call removes or moves. Use two calls."
                    )));
                }
            }
            if matches!(step.kind, StepKind::Remove | StepKind::Rename { .. }) {
                taken.insert(self.paths[step.path].key.clone());
            }
        }
        Ok(())
    }
}
