//! Enters a call's outcome into the sheet: the files, the stamps, the history and the result.

use std::sync::Arc;

use super::caller::Kind;
use super::freshness::Basis;
use super::sheet::{Author, Node, Sheet, USUAL_MODE};
use crate::Stamp;
use crate::api::{Action, FileResult, FilesResult};
use crate::disk::{Identity, with_executable};
use crate::hash::Content;
use crate::store::{ChangeRecord, FileRecord, Text};
use crate::text::{self, Encoding, Extent, Span, delta};
use crate::version::Version;

/// Up to this size a file's text is kept beside its deltas, so that undo can still merge after
/// a change from outside. Larger files rely on a session's read, or on the deltas' context.
const SNAPSHOT_BYTES: usize = 64 * 1024;

/// What the caller knows of a file after its own change.
pub(super) enum Knowledge {
    /// No more than before, so its stamp stays.
    Unchanged,
    /// What it knew of the old bytes it now knows of the new: all of them, or a part.
    Followed { whole: bool },
    /// It wrote all of the file.
    All,
    /// It believes in `view`, which is the `base` that it saw with its own change.
    Merged { seen: Stamp, base: Content, view: Content },
}

impl From<&Basis> for Knowledge {
    fn from(basis: &Basis) -> Self {
        basis.seen.as_ref().map_or(Self::Unchanged, |seen| Self::Followed { whole: seen.whole })
    }
}

/// What happens to one file.
pub(super) struct FileChange {
    /// The slot that holds it now. `None` for a new file.
    pub from: Option<usize>,
    /// Its slot and bytes afterwards. `None` if it is removed.
    pub to: Option<(usize, Arc<Vec<u8>>)>,
    /// What differs, if that is known already.
    pub spans: Option<Vec<Span>>,
    /// The lines that its edits or hunks matched.
    pub matched: Vec<Extent>,
    pub encoding: Option<Encoding>,
    /// Set if the file gains or loses its execute bits.
    pub executable: Option<bool>,
    /// The mode of a new file, if not the usual one.
    pub mode: Option<u32>,
    pub knowledge: Knowledge,
    pub rested_on_whole: bool,
}

impl FileChange {
    pub fn new(
        from: Option<usize>,
        to: Option<(usize, Arc<Vec<u8>>)>,
        knowledge: Knowledge,
    ) -> Self {
        Self {
            from,
            to,
            spans: None,
            matched: Vec::new(),
            encoding: None,
            executable: None,
            mode: None,
            knowledge,
            rested_on_whole: false,
        }
    }

    pub fn removal(slot: usize) -> Self {
        Self::new(Some(slot), None, Knowledge::Followed { whole: false })
    }
}

/// A file on one side of a change.
type Placed = Option<(usize, Node)>;

impl Sheet<'_> {
    pub fn conclude(
        &mut self,
        author: &Author<'_>,
        mut changes: Vec<FileChange>,
        undoes: Option<u64>,
        mut notices: Vec<String>,
    ) -> FilesResult {
        let (mut files, mut records, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        let removed = changes.iter().filter(|change| change.to.is_none());
        let keeps_removed = self.keeps_all(removed.filter_map(|change| change.from));
        let mut delta_bytes = 0;
        for change in &mut changes {
            let before: Placed =
                change.from.and_then(|slot| Some((slot, self.slots[slot].now.clone()?)));
            let after: Placed = change.to.take().map(|(slot, bytes)| {
                let (mode, identity) = match &before {
                    Some((_, node)) => (node.mode, node.identity),
                    None => (change.mode.unwrap_or(USUAL_MODE), Identity::New(change.mode)),
                };
                let mode = change.executable.map_or(mode, |it| with_executable(mode, it));
                (slot, Node { content: Content::new(bytes), mode, identity })
            });
            let spans =
                change.spans.take().unwrap_or_else(|| text::spans(bytes(&before), bytes(&after)));
            files.push(self.describe(author, change, &before, &after, &spans));
            let state = |side: &Placed| side.as_ref().map(|(slot, node)| (*slot, node.side()));
            if let Some((slot, _)) = state(&after).filter(|_| state(&before) == state(&after)) {
                let shown = &self.slots[slot].shown;
                notices.insert(
                    0,
                    format!("{shown} is unchanged: it already is as this call would leave it."),
                );
            } else if !author.dry_run {
                let kept = match after {
                    None => keeps_removed,
                    Some(_) => {
                        delta_bytes +=
                            spans.iter().map(|span| span.old.len() + span.new.len()).sum::<usize>();
                        self.engine.keeps(delta_bytes)
                    }
                };
                records.push(self.record(
                    &before,
                    &after,
                    (&spans, &change.matched),
                    kept,
                    &mut notices,
                ));
            }
            outcomes.push((before, after));
        }
        if author.dry_run {
            return FilesResult { files, notices, change: None };
        }

        // Files may trade places, so all leave before any arrives.
        for ((before, after), change) in outcomes.iter().zip(&changes) {
            let Some((slot, node)) = before else { continue };
            self.slots[*slot].now = None;
            if after.as_ref().is_none_or(|(to, _)| to != slot) {
                self.set_stamp(author, *slot, None);
            }
            if after.is_none() && keeps_removed {
                self.to_keep.push(node.content.clone());
            } else if matches!(change.knowledge, Knowledge::Followed { .. } | Knowledge::All) {
                self.engine.texts.supersede(node.content.hash);
            }
        }
        for ((before, after), change) in outcomes.into_iter().zip(changes) {
            let Some((slot, node)) = after else { continue };
            // What the new stamp rests on, where the change's own record does not lead to it.
            let unrecorded = match &change.knowledge {
                Knowledge::Unchanged => None,
                Knowledge::Merged { base, .. } => Some(base.clone()),
                _ => before.map(|(_, old)| old.content).filter(|old| old.hash == node.content.hash),
            };
            // A text known by a version, or under another path, was not stored by a read of this one.
            if let Some(text) = unrecorded
                && self.stamp(author, slot).is_none_or(|stamp| stamp.hash != text.hash)
            {
                self.store_as_read(author, slot, text);
            }
            self.engine.texts.put(&node.content, false);
            self.move_stamp(author, slot, &node, change.knowledge);
            self.slots[slot].now = Some(node);
        }
        // A held turn is recorded as one change, at its end.
        if author.pass.is_none() && (!records.is_empty() || undoes.is_some()) {
            let (by, run) = (author.caller.name().map(String::from), author.caller.run);
            self.entries.changes.push(ChangeRecord {
                by,
                run,
                undoes,
                files: records,
                ..ChangeRecord::default()
            });
        }
        FilesResult { files, notices, change: None }
    }

    /// Whether the history takes the files in all these slots at once. More would push out each other.
    pub fn keeps_all(&self, slots: impl Iterator<Item = usize>) -> bool {
        let files =
            slots.filter_map(|slot| self.slots[slot].now.as_ref()).filter(|node| !node.is_link());
        self.engine.keeps(files.map(|node| node.content.bytes.len()).sum())
    }

    fn describe(
        &self,
        author: &Author<'_>,
        change: &FileChange,
        before: &Placed,
        after: &Placed,
        spans: &[Span],
    ) -> FileResult {
        let [old, new] = [before, after].map(|side| {
            side.as_ref().map(|(slot, node)| {
                (&self.slots[*slot].path[..], &node.content.bytes[..], node.mode)
            })
        });
        let diff = self.engine.diff([old, new], spans, change.encoding);
        let shown = |slot: &usize| self.slots[*slot].shown.clone();
        let (path, action, from) = match (before, after) {
            (Some((from, _)), Some((to, _))) if from != to => {
                (shown(to), Action::Move, Some(shown(from)))
            }
            (Some(_), Some((slot, _))) => (shown(slot), Action::Update, None),
            (None, Some((slot, _))) => (shown(slot), Action::Add, None),
            (before, None) => (
                before.as_ref().map(|(slot, _)| shown(slot)).unwrap_or_default(),
                Action::Delete,
                None,
            ),
        };
        let whole = match change.knowledge {
            Knowledge::Merged { .. } => false,
            Knowledge::All if !author.dry_run => true,
            _ => change.rested_on_whole,
        };
        // After a dry run the file still has its old bytes.
        let named =
            after.as_ref().map(|after| before.as_ref().filter(|_| author.dry_run).unwrap_or(after));
        let version = named.map(|(_, node)| Version::new(node.content.hash, whole).to_string());
        FileResult { path, action, from, version, diff }
    }

    fn record(
        &self,
        before: &Placed,
        after: &Placed,
        (spans, matched): (&[Span], &[Extent]),
        kept: bool,
        notices: &mut Vec<String>,
    ) -> FileRecord {
        let slot = after.as_ref().or(before.as_ref()).map_or(0, |(slot, _)| *slot);

        let delta = (after.is_some() && kept)
            .then(|| delta::encode(bytes(before), bytes(after), spans, matched));
        // Taking back a creation needs none of its bytes.
        if !kept && before.is_some() && self.engine.history_store().is_some() {
            notices.push(format!(
                "The change to {} is too large for the history, so undo may not take it back.",
                self.slots[slot].shown
            ));
        }
        let before = before.as_ref();
        FileRecord {
            path: self.slots[slot].path.clone(),
            source: before
                .filter(|(from, _)| *from != slot)
                .map(|(from, _)| self.slots[*from].path.clone()),
            before: before.map(|(_, node)| node.side()),
            after: after.as_ref().map(|(_, node)| node.side()),
            snapshot: before
                .map(|(_, node)| node.content.clone())
                .filter(|text| delta.is_some() && text.bytes.len() <= SNAPSHOT_BYTES),
            delta,
        }
    }

    fn move_stamp(&mut self, author: &Author<'_>, slot: usize, node: &Node, knowledge: Knowledge) {
        let stamp = match knowledge {
            Knowledge::Unchanged => return,
            _ if node.is_link() => return,
            Knowledge::Followed { whole } => Stamp::new(node.content.hash, whole),
            Knowledge::All => Stamp::new(node.content.hash, true),
            Knowledge::Merged { seen, base, view } => {
                self.engine.texts.supersede(base.hash);
                self.engine.texts.put(&view, false);
                if matches!(author.caller.kind, Kind::Named(_))
                    && view.hash != base.hash
                    && self.engine.keeps(view.bytes.len())
                {
                    let delta = delta::encode(
                        &base.bytes,
                        &view.bytes,
                        &text::spans(&base.bytes, &view.bytes),
                        &[],
                    );
                    self.entries.texts.push(Text::Believed {
                        hash: view.hash,
                        base: base.hash,
                        delta,
                    });
                }
                seen.restated(view.hash, seen.whole)
            }
        };
        self.set_stamp(author, slot, Some(stamp));
    }
}

fn bytes(side: &Placed) -> &[u8] {
    side.as_ref().map_or(&[], |(_, node)| &node.content.bytes)
}
