//! Enters what a call did into its batch's work: the files, the stamps, the history and the result.

use std::sync::Arc;

use super::context::Context;
use super::operation::Access;
use crate::api::{Action, FileResult, FilesResult, ProposedFile, Result};
use crate::commit::Identity;
use crate::hash::Content;
use crate::mode;
use crate::rules::freshness::{CallerKind, Knowledge};
use crate::rules::working_set::{File, FileChange, FileId, WorkingSet};
use crate::stamp::Stamp;
use crate::store::{ChangeRecord, FileRecord, Text};
use crate::text::{self, Span, delta};
use crate::version::Version;

/// Up to this size a file's text is kept beside its deltas, so that undo can still merge after
/// a change from outside. Larger files rely on a session's read, or on the deltas' context.
const SNAPSHOT_BYTES: usize = 64 * 1024;

/// What a call does.
#[derive(Clone, Default)]
pub(crate) struct Outcome {
    pub files: Vec<FileOutcome>,
    pub notices: Vec<String>,
    /// It is not what the request spelled out.
    pub differs: bool,
    pub note: Option<String>,
    pub undoes: Option<u64>,
    /// An earlier call worked it out, so the caller may have read its files since.
    pub was_proposed: bool,
    /// The old bytes of files that it deletes and adds again.
    pub replaced: Vec<Content>,
    /// Files that it changed, but of which no more than their hashes are known.
    pub unloaded: Vec<FileRecord>,
}

#[derive(Clone)]
pub(crate) struct FileOutcome {
    change: FileChange,
    before: Option<(FileId, File)>,
    after: Option<(FileId, File)>,
    spans: Vec<Span>,
    knowledge: Knowledge,
    /// Whether the caller knew the old bytes well enough for a whole version.
    rested_on_whole: bool,
}

fn bytes(side: &Option<(FileId, File)>) -> &[u8] {
    side.as_ref().map_or(&[], |(_, file)| &file.content.bytes)
}

impl Outcome {
    pub fn add(
        &mut self,
        files: &WorkingSet,
        change: FileChange,
        knowledge: Knowledge,
        rested_on_whole: bool,
    ) {
        self.files.push(FileOutcome::new(files, change, knowledge, rested_on_whole));
    }

    /// Says that a file gets other text than the caller gave.
    pub fn note_rewritten(&mut self, shown: &str) {
        self.differs = true;
        self.notices.push(format!("{shown} was rewritten after your change, as by a formatter. The diff shows the outcome."));
    }

    /// The files that it changes, as hooks see them.
    pub fn proposed(&self, context: &Context) -> Vec<ProposedFile> {
        let changed = self.files.iter().filter(|file| !file.is_unchanged());
        changed.map(|file| file.proposed(context)).collect()
    }

    /// The same outcome in a later batch, with the bytes that its `proposed` files have by now.
    pub fn again(&self, context: &Context, proposed: &[ProposedFile]) -> Result<Self> {
        let (files, mut proposed) = (&context.work.files, proposed.iter());
        let mut outcome = Self { files: Vec::new(), ..self.clone() };
        self.undoes.iter().try_for_each(|id| super::undo::require_undoable(context, *id, false))?;
        for file in &self.files {
            file.change.from.iter().try_for_each(|from| files[*from].require_writable())?;
            let to = file.after.as_ref().map(|(id, after)| (*id, after.content.bytes.clone()));
            let mut change =
                FileChange { to, spans: Some(file.spans.clone()), ..file.change.clone() };
            let passed = if file.is_unchanged() { None } else { proposed.next() };
            if let (Some((id, bytes)), Some(new)) =
                (&mut change.to, passed.and_then(|it| it.new.as_ref()))
                && !Arc::ptr_eq(bytes, new)
            {
                outcome.note_rewritten(&files[*id].shown);
                (*bytes, change.spans, change.matched) = (new.clone(), None, Vec::new());
            }
            outcome.add(files, change, file.knowledge.clone(), file.rested_on_whole);
        }
        Ok(outcome)
    }

    /// What entering it needs of the files.
    pub fn access(&self) -> Access {
        let is_plain = |file: &FileOutcome| match (&file.before, &file.after) {
            (Some((from, before)), Some((to, after))) => from == to && before.mode == after.mode,
            (None, _) => file.change.mode.is_none() && file.change.executable.is_none(),
            (_, None) => false,
        };
        if self.files.iter().all(is_plain) && self.replaced.is_empty() {
            Access::Create
        } else {
            Access::Restructure
        }
    }

    /// Describes the outcome, and makes it part of the batch unless this is a dry run.
    pub fn conclude(mut self, context: &mut Context, dry_run: bool) -> FilesResult {
        let files = self.files.iter().map(|file| file.describe(context, dry_run)).collect();
        let unchanged = self.files.iter().filter(|file| file.is_unchanged()).map(|file| {
            let shown = &context.work.files[file.paths().0].shown;
            format!("{shown} is unchanged: it already is as this call would leave it.")
        });
        self.notices.splice(..0, unchanged);
        if dry_run {
            return FilesResult {
                files,
                notices: self.notices,
                change: None,
                differs: self.differs,
            };
        }
        if self.was_proposed {
            self.files.iter_mut().for_each(|file| file.follow_fresh_stamp(context));
        }
        context.work.removed.append(&mut self.replaced);
        let removed = self
            .files
            .iter()
            .filter(|file| file.after.is_none())
            .filter_map(|file| file.change.from);
        // Kept only in part, the removed files would push each other out.
        let keeps_removed = context.engine.keeps(context.work.files.size_of(removed));
        // The holder of a lock records all that changed under it. It cannot tell an undo, though.
        match context.attempt.token.as_ref().filter(|_| self.undoes.is_none()) {
            None => self.record(context, keeps_removed),
            Some(lock) if lock.holder.as_deref() == context.caller.name() => {}
            Some(_) if self.files.iter().all(FileOutcome::is_unchanged) => {}
            Some(_) => context.work.unrecorded.push(context.caller.clone()),
        }
        // Files may trade places, so all leave before any arrives.
        self.files.iter().for_each(|file| file.leave(context, keeps_removed));
        self.files.into_iter().for_each(|file| file.arrive(context));
        FilesResult { files, notices: self.notices, change: None, differs: self.differs }
    }

    fn record(&mut self, context: &mut Context, keeps_removed: bool) {
        let (mut files, mut delta_bytes) = (std::mem::take(&mut self.unloaded), 0);
        for file in self.files.iter().filter(|file| !file.is_unchanged()) {
            let spans = file.spans.iter().filter(|_| file.after.is_some());
            delta_bytes += spans.map(|span| span.old.len() + span.new.len()).sum::<usize>();
            let is_kept = if file.after.is_some() {
                context.engine.keeps(delta_bytes)
            } else {
                keeps_removed
            };
            let record = file.record(context, is_kept);
            // Taking back a creation needs none of its bytes.
            if !is_kept && file.before.is_some() && context.engine.history().is_some() {
                self.notices.push(too_large_for_history(&record));
            }
            context.work.size += record.delta.as_ref().map_or(0, Vec::len);
            context.work.size += record.snapshot.as_ref().map_or(0, |text| text.bytes.len());
            files.push(record);
        }
        if !files.is_empty() || self.undoes.is_some() {
            let (by, run, undoes) =
                (context.caller.name().map(String::from), context.caller.run.id, self.undoes);
            context.work.entries.changes.push(ChangeRecord {
                by,
                run,
                note: self.note.take().or_else(|| context.terms.note.clone()),
                undoes,
                files,
                ..ChangeRecord::default()
            });
        }
    }
}

pub(super) fn too_large_for_history(record: &FileRecord) -> String {
    let shown = String::from_utf8_lossy(&record.path);
    format!("The change to {shown} is too large for the history, so undo may not take it back.")
}

impl FileOutcome {
    fn new(
        files: &WorkingSet,
        mut change: FileChange,
        knowledge: Knowledge,
        rested_on_whole: bool,
    ) -> Self {
        let before = change.from.and_then(|id| Some((id, files[id].now.clone()?)));
        let after = change.to.take().map(|(id, bytes)| {
            let (mode, identity) = match &before {
                Some((_, file)) => (file.mode, file.identity),
                None => (change.mode.unwrap_or(mode::USUAL), Identity::New(change.mode)),
            };
            let mode = change.executable.map_or(mode, |it| mode::with_executable(mode, it));
            (id, File { content: Content::new(bytes), mode, identity })
        });
        let spans =
            change.spans.take().unwrap_or_else(|| text::spans(bytes(&before), bytes(&after)));
        Self { change, before, after, spans, knowledge, rested_on_whole }
    }

    fn is_unchanged(&self) -> bool {
        let state =
            |side: &Option<(FileId, File)>| side.as_ref().map(|(id, file)| (*id, file.side()));
        state(&self.before) == state(&self.after)
    }

    /// Where the file is afterwards or was until then, and where it came from if that differs.
    fn paths(&self) -> (FileId, Option<FileId>) {
        let path = self.after.as_ref().or(self.before.as_ref()).map_or(FileId(0), |(id, _)| *id);
        (path, self.change.from.filter(|from| *from != path))
    }

    fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (_, None) => Action::Delete,
            (None, _) => Action::Add,
            _ if self.paths().1.is_some() => Action::Move,
            _ => Action::Update,
        }
    }

    /// After a change, the version of the new bytes. After a dry run, one with which the same
    /// request makes the same change or none.
    fn version(&self, dry_run: bool) -> Option<Version> {
        let [before, after] =
            [&self.before, &self.after].map(|side| side.as_ref().map(|(_, it)| it.content.hash));
        let whole = match &self.knowledge {
            Knowledge::Merged { seen, .. } if dry_run => {
                return Some(Version::of_dry_run(Some(seen.hash), self.rested_on_whole, before));
            }
            _ if dry_run => {
                return Some(Version::of_dry_run(
                    before,
                    self.rested_on_whole,
                    before.or(self.change.copied),
                ));
            }
            Knowledge::Merged { .. } => false,
            Knowledge::All => true,
            _ => self.rested_on_whole,
        };
        after.map(|hash| Version::new(hash, whole))
    }

    fn proposed(&self, context: &Context) -> ProposedFile {
        let (files, (path, source)) = (&context.work.files, self.paths());
        let [old, new] = [&self.before, &self.after].map(|side| {
            side.as_ref().filter(|(_, it)| !it.is_link()).map(|(_, it)| it.content.bytes.clone())
        });
        ProposedFile {
            session: context.caller.name().map(String::from),
            path: files[path].shown.clone(),
            absolute_path: context.keys[path.0].path().into(),
            action: self.action(),
            from: source.map(|id| files[id].shown.clone()),
            verbatim: !self.change.is_formattable,
            old,
            new,
            encoding: self.change.encoding,
        }
    }

    fn describe(&self, context: &Context, dry_run: bool) -> FileResult {
        let (files, (path, source)) = (&context.work.files, self.paths());
        let sides = [&self.before, &self.after].map(|side| {
            side.as_ref()
                .map(|(id, file)| (&files[*id].path[..], &file.content.bytes[..], file.mode))
        });
        FileResult {
            path: files[path].shown.clone(),
            action: self.action(),
            from: source.map(|id| files[id].shown.clone()),
            version: self.version(dry_run).map(|version| version.to_string()),
            diff: context.engine.diff(sides, &self.spans, self.change.encoding),
        }
    }

    fn record(&self, context: &Context, is_kept: bool) -> FileRecord {
        let (files, (path, source)) = (&context.work.files, self.paths());
        let has_delta = self.after.is_some() && is_kept;
        let is_ignored =
            has_delta && source.into_iter().chain([path]).any(|id| context.is_ignored(id));
        let encode = if is_ignored { delta::encode_bare } else { delta::encode };
        let delta = has_delta.then(|| {
            encode(bytes(&self.before), bytes(&self.after), &self.spans, &self.change.matched)
        });
        let old_text = self.before.as_ref().map(|(_, file)| file.content.clone());
        FileRecord {
            path: files[path].path.clone(),
            source: source.map(|id| files[id].path.clone()),
            before: self.before.as_ref().map(|(_, file)| file.side()),
            after: self.after.as_ref().map(|(_, file)| file.side()),
            snapshot: old_text
                .filter(|text| has_delta && !is_ignored && text.bytes.len() <= SNAPSHOT_BYTES),
            delta,
        }
    }

    /// Lets a stamp that is fresh by now move along, as it does with any change of its session.
    fn follow_fresh_stamp(&mut self, context: &mut Context) {
        let fresh = self.before.as_ref().and_then(|(id, _)| context.fresh_basis(*id).seen);
        let knows_all =
            matches!(self.knowledge, Knowledge::All | Knowledge::Followed { whole: true });
        if let Some(stamp) = fresh.filter(|_| !knows_all) {
            self.knowledge = Knowledge::Followed { whole: stamp.whole };
        }
    }

    fn leave(&self, context: &mut Context, keeps_removed: bool) {
        let Some((id, file)) = &self.before else { return };
        context.work.files[*id].now = None;
        if self.after.as_ref().is_none_or(|(to, _)| to != id) {
            context.set_stamp(*id, None);
        }
        if self.after.is_none() && keeps_removed {
            context.work.size += file.content.bytes.len();
            context.work.removed.push(file.content.clone());
        } else if matches!(self.knowledge, Knowledge::Followed { .. } | Knowledge::All) {
            context.engine.texts.supersede(file.content.hash);
        }
    }

    fn arrive(self, context: &mut Context) {
        let Some((id, file)) = self.after else { return };
        // What the new stamp rests on, where the change's own record does not lead to it.
        let unrecorded = match &self.knowledge {
            Knowledge::Unchanged => None,
            Knowledge::Merged { base, .. } => Some(base.clone()),
            _ => {
                self.before.map(|(_, old)| old.content).filter(|old| old.hash == file.content.hash)
            }
        };
        // A text known by a version, or under another path, was not stored by a read of this one.
        if let Some(text) = unrecorded
            && context.stamp(id).is_none_or(|stamp| stamp.hash != text.hash)
        {
            context.store_as_read(id, text);
        }
        context.engine.texts.put(&file.content, false);
        let stamp = match self.knowledge {
            Knowledge::Unchanged => None,
            _ if file.is_link() => None,
            Knowledge::Followed { whole } => Some(Stamp::new(file.content.hash, whole)),
            Knowledge::All => Some(Stamp::new(file.content.hash, true)),
            Knowledge::Merged { seen, base, view } => {
                keep_view(context, id, &base, &view);
                Some(seen.restated(view.hash, seen.whole))
            }
        };
        stamp.into_iter().for_each(|stamp| context.set_stamp(id, Some(stamp)));
        context.work.files[id].now = Some(file);
    }
}

/// Keeps what a session believes after a merge. No file ever held that text.
fn keep_view(context: &mut Context, file: FileId, base: &Content, view: &Content) {
    let engine = context.engine;
    engine.texts.supersede(base.hash);
    engine.texts.put(view, false);
    if context.caller.kind == CallerKind::Named
        && view.hash != base.hash
        && engine.keeps(view.bytes.len())
        && !context.is_ignored(file)
    {
        let delta =
            delta::encode(&base.bytes, &view.bytes, &text::spans(&base.bytes, &view.bytes), &[]);
        context.work.size += delta.len();
        context.work.entries.texts.push(Text::Believed { hash: view.hash, base: base.hash, delta });
    }
}
