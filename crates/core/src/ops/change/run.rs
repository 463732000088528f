//! Runs a change on the working set: checks each file's freshness, and applies the steps.

use super::request::{Change, ResolvedStep};
use crate::api::{Detail, Error, OnStale, Result, StepKind};
use crate::caller::NamedSessions;
use crate::engine::Engine;
use crate::hash::Content;
use crate::ops::call_path::{Access, CallPath};
use crate::ops::context::Context;
use crate::ops::explain::{Explain, MAX_CHANGES};
use crate::ops::mutation::Plan;
use crate::ops::outcome::Outcome;
use crate::rules::apply::{self, Draft, Obstacle, Start};
use crate::rules::freshness::{Basis, CallerKind, Demand, Knowledge, Need, Strictness, Verdict};
use crate::rules::plan::{self, PlannedStep};
use crate::rules::verdict;
use crate::rules::working_set::{FileId, PerFile};
use crate::text::{self, Encoding};
use crate::version::Version;

impl Plan for Change {
    fn access(&self) -> Access {
        let access = |step: &ResolvedStep| match step.kind {
            StepKind::Remove | StepKind::Rename { .. } | StepKind::SetExecutable(_) => {
                Access::Restructure
            }
            _ if step.kind.creates() => Access::Create,
            _ => Access::Rewrite,
        };
        self.steps.iter().map(access).max().unwrap_or(Access::Read)
    }

    fn before_locking(&mut self, engine: &Engine, paths: &[CallPath]) {
        for step in self.steps.iter_mut().filter(|step| step.objection.is_none()) {
            let key = &paths[step.destination.unwrap_or(step.path)].key;
            let Some(twin) = engine.disk.twin(key) else { continue };
            let (shown, existing) =
                (engine.disk.roots.shown(key), engine.disk.roots.shown_path(&twin));
            let message = format!(
                "{existing} already exists, and {shown} differs from it only in Unicode form. Copy the \
                 existing name exactly."
            );
            step.objection = Some(Error::Exists(Detail::about(shown, message)));
            step.twin = paths.iter().position(|path| path.key.path() == twin);
        }
    }

    fn plan(&mut self, context: &mut Context) -> Result<Outcome> {
        let (engine, id) = (context.engine, |path: usize| context.ids[path]);
        let versions: Vec<_> =
            self.versions.iter().map(|(path, version)| (id(*path), *version)).collect();
        let mut encodings = context.work.files.map(|_, _| None);
        let steps = self.steps.iter_mut().map(|step| {
            encodings[id(step.path)] = step.encoding.or(encodings[id(step.path)]);
            PlannedStep {
                kind: &mut step.kind,
                file: id(step.path),
                link: step.link.map(id),
                destination: step.destination.map(id),
                source: step.source.map(id),
                encoding: step.encoding,
                verbatim: step.verbatim,
                objection: step.objection.as_ref(),
                twin: step.twin.map(id),
            }
        });
        let mut steps: Vec<_> = steps.collect();
        plan::follow_removed_links(&mut steps, &context.work.files);

        let mut refusals = Vec::new();
        let mut demands =
            plan::demands(&steps, &versions, &context.work.files, |bytes| engine.keeps(bytes));
        // Where unread files may be edited, any edit counts as a partial read. That is too little
        // to delete a file and add it again, so such a call needs a whole read.
        for step in
            steps.iter().filter(|it| engine.options.allows_unread_edits && it.kind.creates())
        {
            let removal = demands[step.file].as_mut().filter(|it| it.need == Need::KeptRemoval);
            removal.into_iter().for_each(|it| it.need = Need::Removal);
        }
        let checks = demands.map(|file, demand| {
            let checked =
                demand.map(|demand| check(context, file, demand, self.on_stale, encodings[file]));
            checked
                .transpose()
                .map(Option::unwrap_or_default)
                .map_err(|refusal| refusals.push(refusal))
                .ok()
        });
        let starts = checks.map(|_, check| match check {
            Some(Checked { merge_from: Some(seen), .. }) => Start::Merging(seen.bytes.clone()),
            Some(_) => Start::Fresh,
            None => Start::Refused,
        });
        let checks = PerFile(checks.0.into_iter().map(Option::unwrap_or_default).collect());
        let applied =
            apply::apply(&mut steps, &context.work.files, &starts, engine.limits().file_bytes);
        // The agent's host may forbid reading a file, so a refusal must not quote a file that the
        // agent has not read.
        let is_unread = |detail: &Detail| {
            let mut files = context.work.files.iter();
            files.any(|(id, it)| checks[id].is_unread && detail.path.as_ref() == Some(&it.shown))
        };
        refusals.extend(applied.obstacles.into_iter().map(|obstacle| match obstacle {
            Obstacle::Refused(Error::NoMatch(detail)) if is_unread(&detail) => {
                let shown = detail.path.unwrap_or_default();
                let message = format!(
                    "Cannot change {shown}: the text to be replaced is not in it. Read the file first."
                );
                Error::NoMatch(Detail::about(shown, message))
            }
            Obstacle::Refused(refusal) => refusal,
            Obstacle::Missing(file) => engine.disk.not_found(&context.keys[file.0]),
            Obstacle::Unmerged(file, conflict) => {
                let (explain, Checked { basis, digest, .. }) =
                    (Explain { context, file, encoding: encodings[file] }, &checks[file]);
                explain.out_of_date(basis, *digest, conflict.as_ref())
            }
        }));
        let explained = refusals
            .iter()
            .filter(|it| matches!(it, Error::Stale(_)))
            .filter_map(|it| it.detail().path.clone());
        context.findings.explained = explained.map(String::into_bytes).collect();
        if let Some(refusal) = refusals.into_iter().reduce(Error::and) {
            return Err(refusal);
        }

        let mut outcome = Outcome {
            differs: !applied.notices.is_empty(),
            notices: applied.notices,
            note: self.note.clone(),
            ..Outcome::default()
        };
        for draft in applied.drafts {
            let mut check = draft.change.from.map(|from| checks[from].clone()).unwrap_or_default();
            let old = draft.change.from.and_then(|from| context.work.files[from].now.as_ref());
            let replaced = old.filter(|_| draft.replaced && check.keeps_removed);
            outcome.replaced.extend(replaced.map(|it| it.content.clone()));
            let to = draft.change.to.as_ref().map(|to| to.0);
            let copied = draft.change.copied;
            let mut given = versions
                .iter()
                .filter(|(file, it)| copied.is_some() && Some(*file) == to && it.is_missing());
            if let Some((file, _)) =
                given.find(|(_, it)| it.shown_on != Some(Version::short(copied)))
            {
                let shown = &context.work.files[*file].shown;
                let message = format!(
                    "The file to be copied to {shown} has been modified since the dry run. \
                     Nothing was changed. Repeat the dry run."
                );
                return Err(Error::Stale(Detail::about(shown, message)));
            }
            if let Some(original) = draft.copy_of.filter(|_| draft.change.from.is_none()) {
                check.basis = context.fresh_basis(original);
            }
            settle(context, draft, check, &mut outcome)?;
        }
        Ok(outcome)
    }
}

/// What the freshness check found of a file that the call may change.
#[derive(Clone, Default)]
struct Checked {
    basis: Basis,
    /// The text that the caller saw, if the file is different now and the change is merged.
    merge_from: Option<Content>,
    /// The digest of a write that is merged, for the version that a conflict offers.
    digest: Option<u32>,
    keeps_removed: bool,
    /// Whether the file is edited without a read, so that the caller knows only the lines that it
    /// changes.
    is_unread: bool,
}

fn check(
    context: &mut Context,
    file: FileId,
    demand: Demand,
    on_stale: OnStale,
    encoding: Option<Encoding>,
) -> Result<Checked> {
    context.work.files[file].require_writable()?;
    let now = context.work.files[file].hash();
    let may_be_unread = context.engine.options.allows_unread_edits && demand.need == Need::Edit;
    // If the file is missing, an old stamp is ignored. Creating the file erases nothing, and a
    // host's agent may have no read tool with which to clear the stamp.
    let stamp = context.stamp(file).filter(|_| !may_be_unread || now.is_some());
    // If the store cannot be read, a command has no stamps, and goes on as if it had no session.
    let is_cut_off =
        context.caller.storage == NamedSessions::Shared && context.work.store_fault.is_some();
    let kind = if is_cut_off { CallerKind::Anonymous } else { context.caller.kind };
    let is_unread = may_be_unread && stamp.is_none();
    let needs_no_read = context.engine.options.skips_read_check || is_unread;
    let strictness = Strictness { kind, checks_reads: !needs_no_read, on_stale };
    let (verdict, basis) = strictness.judge(stamp.as_ref(), now, demand);
    if verdict != Verdict::Fresh && context.terms.permissions.limits_reads() {
        // Texts are looked up by hash. Check that the version belongs to this file, or else the
        // version of a file that the policy hides would reveal that file's text.
        let named = demand.version.map(|version| version.hash);
        let held = || context.changes_since(file, (named, 0), MAX_CHANGES, false).pop();
        let is_known = [now, stamp.as_ref().map(|it| it.hash)].contains(&named);
        if named.is_some() && !is_known && held().is_none_or(|change| change.before != named) {
            return Err(Explain { context, file, encoding }.out_of_date(
                &Basis::default(),
                None,
                None,
            ));
        }
    }
    let seen = basis.seen.as_ref().filter(|_| verdict == Verdict::Merge);
    let merge_from = seen.and_then(|seen| context.recall(file, seen.hash));
    let explain = Explain { context, file, encoding };
    match verdict {
        Verdict::Fresh => Ok(Checked {
            basis,
            keeps_removed: demand.need == Need::KeptRemoval,
            is_unread,
            ..Checked::default()
        }),
        Verdict::Merge if merge_from.is_some() => {
            Ok(Checked { basis, merge_from, digest: demand.digest(), ..Checked::default() })
        }
        Verdict::Merge | Verdict::Stale => Err(explain.out_of_date(&basis, demand.digest(), None)),
        Verdict::Repeated => {
            let unseen =
                Basis { seen: stamp.filter(|stamp| Some(stamp.hash) != now), whole: false };
            Err(explain.repeated_write(&unseen, demand.version))
        }
        Verdict::Unread(unread) => Err(explain.unread(unread)),
    }
}

/// Runs the transform on a file, and adds it to the outcome with what the caller now knows of it.
fn settle(
    context: &Context,
    mut draft: Draft,
    check: Checked,
    outcome: &mut Outcome,
) -> Result<()> {
    let (files, limit) = (&context.work.files, context.engine.limits().file_bytes);
    let mut knowledge = match draft.written {
        true => Knowledge::All,
        false if check.is_unread => Knowledge::Followed { whole: false },
        false => check.basis.knowledge(),
    };
    if let (Some(base), Some(seen), Some(view)) =
        (check.merge_from, check.basis.seen, draft.view.take())
    {
        knowledge = Knowledge::Merged { seen, base, view: Content::new(view) };
    }
    if let Some(file) = draft.change.to.as_ref().map(|to| to.0) {
        let shown = &files[file].shown;
        if let Some(transform) =
            context.engine.options.transform.as_ref().filter(|_| draft.transformable)
        {
            let (path, how) = (context.keys[file.0].path(), (draft.change.encoding, limit));
            match verdict::rewrite(draft.bytes(), how, |text| transform(path, text)) {
                Ok(None) => {}
                Ok(Some(bytes)) => {
                    draft.replace(bytes, None);
                    outcome.note_rewritten(shown);
                }
                Err(reason) if text::decode(draft.bytes(), how.0).is_err() => {
                    outcome
                        .notices
                        .push(format!("{shown} was stored without its transform: {reason}"));
                }
                Err(reason) => return Err(verdict::rejected(shown, &reason)),
            }
        }
        if draft.bytes().len() > limit {
            return Err(Error::file_too_large(shown, draft.bytes().len() as u64, limit));
        }
    }
    draft.change.is_formattable = draft.transformable;
    outcome.add(files, draft.change, knowledge, check.basis.whole);
    Ok(())
}
