//! What a call does to one file: the result for the caller, the record for the history, and the
//! caller's new stamp.

use super::context::Context;
use super::explain::Explain;
use crate::api::{Action, FileResult, ProposedFile};
use crate::commit::Identity;
use crate::hash::Content;
use crate::mode;
use crate::rules::freshness::{CallerKind, Knowledge};
use crate::rules::working_set::{File, FileChange, FileId, WorkingSet};
use crate::stamp::Stamp;
use crate::store::{FileRecord, Summary, Text};
use crate::text::{self, Span, delta};
use crate::version::Version;

/// Up to this size a file's text is kept beside its deltas, so that undo can still merge after
/// a change from outside. Larger files rely on a session's read, or on the deltas' context.
const SNAPSHOT_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct FileOutcome {
    pub change: FileChange,
    pub before: Option<(FileId, File)>,
    pub after: Option<(FileId, File)>,
    pub spans: Vec<Span>,
    pub summary: Summary,
    pub knowledge: Knowledge,
    /// Whether the caller knew the old bytes well enough for a whole version.
    pub rested_on_whole: bool,
}

pub(super) fn bytes(side: &Option<(FileId, File)>) -> &[u8] {
    side.as_ref().map_or(&[], |(_, file)| &file.content.bytes)
}

impl FileOutcome {
    pub(super) fn new(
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
            let content = Content::like(bytes, before.as_ref().map(|(_, file)| &file.content));
            (id, File { content, mode, identity })
        });
        let spans =
            change.spans.take().unwrap_or_else(|| text::spans(bytes(&before), bytes(&after)));
        Self {
            change,
            before,
            after,
            spans,
            summary: Summary::default(),
            knowledge,
            rested_on_whole,
        }
    }

    pub(super) fn is_unchanged(&self) -> bool {
        let state =
            |side: &Option<(FileId, File)>| side.as_ref().map(|(id, file)| (*id, file.side()));
        state(&self.before) == state(&self.after)
    }

    /// The file's path after the call, or its last path if it is removed. For a move, also its
    /// earlier path.
    pub(super) fn paths(&self) -> (FileId, Option<FileId>) {
        let path = self.after.as_ref().or(self.before.as_ref()).map_or(FileId(0), |(id, _)| *id);
        (path, self.change.from.filter(|from| *from != path))
    }

    /// For a merged change, returns an explainer for its file, with the stamp and the text that the
    /// caller had seen.
    pub(super) fn merge<'a>(
        &'a self,
        context: &'a Context,
    ) -> Option<(Explain<'a>, &'a Stamp, &'a Content)> {
        let Knowledge::Merged { seen, base, .. } = &self.knowledge else { return None };
        Some((
            Explain { context, file: self.change.from?, encoding: self.change.encoding },
            seen,
            base,
        ))
    }

    pub(super) fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (_, None) => Action::Delete,
            (None, _) => Action::Add,
            _ if self.paths().1.is_some() => Action::Move,
            _ => Action::Update,
        }
    }

    /// The version to return. After a change, it names the new bytes. After a dry run, it makes the
    /// same request either repeat exactly that change or be refused.
    pub(super) fn version(&self, dry_run: bool) -> Option<Version> {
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

    pub(super) fn proposed(&self, context: &Context) -> ProposedFile {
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

    /// The spans that the diff needs, and where the old and the new text end for it.
    ///
    /// The diff of millions of replacements would be larger than the file. Each span adds at least
    /// a byte, so as many spans as a reply has bytes are more than any reply can show.
    fn shown_part(&self, context: &Context) -> (&[Span], [usize; 2]) {
        let (old, enough) = (bytes(&self.before), context.engine.limits().reply_bytes);
        let pairs = self.spans.windows(2).enumerate().skip(enough);
        let cut = pairs.take_while(|_| context.terms.cuts_diffs).find_map(|(index, pair)| {
            let rest = memchr::memchr(b'\n', &old[pair[0].old.end..pair[1].old.start])? + 1;
            Some((&self.spans[..=index], [pair[0].old.end + rest, pair[0].new.end + rest]))
        });
        cut.unwrap_or((&self.spans, [old.len(), bytes(&self.after).len()]))
    }

    pub(super) fn describe(&self, context: &Context, dry_run: bool) -> FileResult {
        let (files, (path, source)) = (&context.work.files, self.paths());
        let (spans, ends) = self.shown_part(context);
        let sides = [(&self.before, ends[0]), (&self.after, ends[1])].map(|(side, end)| {
            side.as_ref()
                .map(|(id, file)| (&files[*id].path[..], &file.content.bytes[..end], file.mode))
        });
        FileResult {
            path: files[path].shown.clone(),
            action: self.action(),
            from: source.map(|id| files[id].shown.clone()),
            version: self.version(dry_run).map(|version| version.to_string()),
            diff: context.engine.diff(sides, spans, self.change.encoding),
        }
    }

    pub(super) fn record(&self, context: &Context, is_kept: bool) -> FileRecord {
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
            summary: self.summary.clone(),
            credit: self.change.credit,
            ..FileRecord::default()
        }
    }

    /// If the caller's stamp is fresh now, makes it follow this change, as it does any change of
    /// its own session.
    pub(super) fn follow_fresh_stamp(&mut self, context: &mut Context) {
        let fresh = self.before.as_ref().and_then(|(id, _)| context.fresh_basis(*id).seen);
        let knows_all =
            matches!(self.knowledge, Knowledge::All | Knowledge::Followed { whole: true });
        if let Some(stamp) = fresh.filter(|_| !knows_all) {
            self.knowledge = Knowledge::Followed { whole: stamp.whole };
        }
    }

    pub(super) fn leave(&self, context: &mut Context, keeps_removed: bool) {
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

    pub(super) fn arrive(self, context: &mut Context) {
        let Some((id, file)) = self.after else { return };
        // The text that the new stamp is based on, if it cannot be rebuilt from this change's
        // record.
        let unrecorded = match &self.knowledge {
            Knowledge::Unchanged => None,
            Knowledge::Merged { base, .. } | Knowledge::Undone { base, .. } => Some(base.clone()),
            _ => {
                self.before.map(|(_, old)| old.content).filter(|old| old.hash == file.content.hash)
            }
        };
        // If the caller knew that text by a version or under another path, no read of this path has
        // stored it yet.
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
            // The others' changes are gone again, so the stamp is fresh as of now.
            Knowledge::Merged { seen, view, .. } | Knowledge::Undone { seen, view, .. }
                if view.hash == file.content.hash =>
            {
                Some(Stamp::new(view.hash, seen.whole))
            }
            Knowledge::Merged { seen, base, view } | Knowledge::Undone { seen, base, view } => {
                keep_view(context, id, &base, &view);
                Some(seen.restated(view.hash, seen.whole))
            }
        };
        stamp.into_iter().for_each(|stamp| context.set_stamp(id, Some(stamp)));
        context.work.files[id].now = Some(file);
    }
}

/// Keeps the text that a session believes the file to have after a merge. It cannot be rebuilt from
/// the history, because no file ever held it.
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
