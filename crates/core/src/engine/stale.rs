//! Says who changed a file since a caller saw it, and how.

use super::sheet::{Author, Sheet, USUAL_MODE};
use crate::Stamp;
use crate::api::{Detail, Error};
use crate::hash::{Content, Hash};
use crate::store::Transition;
use crate::text::merge::Conflict;
use crate::text::{self, Encoding};
use crate::version::Version;

/// How many changes back the authors are looked for.
const MAX_TRANSITIONS: usize = 20_000;
const MAX_NAMES: usize = 16;

/// Why a difference is being explained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause<'a> {
    Stale,
    Conflict(&'a Conflict),
    /// Only the authors are wanted.
    Status,
}

/// Who took a file from one content to another.
#[derive(Default)]
pub(super) struct Blame {
    /// Newest first.
    sessions: Vec<String>,
    /// A call with no session took part.
    unnamed: bool,
    /// The history does not account for all of the difference.
    gap: bool,
}

impl Blame {
    /// The sessions, but only if the whole difference is theirs.
    pub fn by(&self) -> Option<String> {
        (!self.gap && !self.unnamed && !self.sessions.is_empty()).then(|| self.sessions.join(", "))
    }

    /// The end of a sentence that says that the file was changed.
    pub fn phrase(&self) -> String {
        let mut who = self.sessions.clone();
        if self.unnamed {
            who.push("a call with no session".into());
        }
        if self.gap && !who.is_empty() {
            who.push("something outside fileward's history".into());
        }
        if who.is_empty() { String::new() } else { format!(", by {}", who.join(" and ")) }
    }
}

impl Sheet<'_> {
    /// Follows the file's changes back from now to `origin`, but not to before `since`.
    pub fn blame(
        &self,
        author: &Author<'_>,
        slot: usize,
        origin: Option<Hash>,
        since: u64,
    ) -> Blame {
        let (mut blame, mut expected) = (Blame::default(), self.hash(slot));
        let (mut reached, mut left, mut own) = (false, MAX_TRANSITIONS, None);
        self.transitions(slot, since, false, |step| {
            blame.gap |= step.after != expected;
            match step.by {
                Some(name) if Some(&*name) == author.caller.name() => own = Some(name),
                Some(name)
                    if blame.sessions.contains(&name) || blame.sessions.len() == MAX_NAMES => {}
                Some(name) => blame.sessions.push(name),
                None => blame.unnamed = true,
            }
            (expected, reached, left) = (step.before, step.before == origin, left - 1);
            !reached && left > 0
        });
        if !reached && since == 0 {
            // Nothing says that those changes came after the caller's read.
            blame = Blame::default();
        }
        blame.gap |= !reached;
        if blame.sessions.is_empty() && !blame.unnamed && !blame.gap {
            blame.sessions.extend(own);
        }
        blame
    }

    /// Gives `visit` the file's changes from now back to `since`, until it says false.
    pub fn transitions(
        &self,
        slot: usize,
        since: u64,
        with_deltas: bool,
        mut visit: impl FnMut(Transition) -> bool,
    ) {
        let path = &self.slots[slot].path;
        let mut in_this_batch = self.entries.changes.iter().rev().flat_map(|change| {
            change.files.iter().filter(|file| file.path == *path).map(|file| Transition {
                id: None,
                by: change.by.clone(),
                before: file.before.map(|side| side.hash),
                after: file.after.map(|side| side.hash),
                delta: file.delta.as_ref().filter(|_| with_deltas).cloned(),
            })
        });
        if in_this_batch.all(&mut visit)
            && let Some(store) = self.engine.history_store()
        {
            // Without the store, the authors are just not known.
            let _ = store.transitions(path, since, with_deltas, &mut visit);
        }
    }

    /// The diff from an earlier text to what the file holds now.
    pub fn diff_since(&self, slot: usize, earlier: &Content, encoding: Option<Encoding>) -> String {
        let slot = &self.slots[slot];
        let (mode, bytes) = slot
            .now
            .as_ref()
            .map_or((USUAL_MODE, &[][..]), |node| (node.mode, &node.content.bytes));
        let now = slot.now.as_ref().map(|_| (&slot.path[..], bytes, mode));
        let earlier_side = Some((&slot.path[..], &earlier.bytes[..], mode));
        self.engine.diff([earlier_side, now], &text::spans(&earlier.bytes, bytes), encoding)
    }

    /// The error for a file that differs from `seen`. `offer` is made only with a diff that lets
    /// the caller catch up.
    pub fn explain(
        &self,
        author: &Author<'_>,
        slot: usize,
        seen: Option<&Stamp>,
        offer: Option<Version>,
        cause: Cause<'_>,
        encoding: Option<Encoding>,
    ) -> Error {
        let (shown, now) = (&self.slots[slot].shown, self.slots[slot].now.as_ref());
        let mut detail =
            Detail::about(shown, format!("File {shown} has been modified since it was last read"));
        let mut shows_all = true;
        if let (Cause::Conflict(conflict), Some(seen)) = (cause, seen) {
            let report = self.report(slot, conflict, (seen.origin(), seen.at), encoding);
            detail.message += &format!(", and this call collides with that:{}\n", report.list);
            (detail.by, detail.diff, detail.lines) = (report.by, report.diff, report.lines);
            shows_all = conflict.shows_all;
        } else {
            let blame = seen.map(|seen| self.blame(author, slot, Some(seen.origin()), seen.at));
            let blame = blame.unwrap_or_default();
            detail.message += &blame.phrase();
            detail.message += if now.is_none() { ": it is gone. " } else { ". " };
            let earlier = seen
                .filter(|_| cause != Cause::Status && now.is_some())
                .and_then(|seen| self.recall(slot, seen.hash));
            detail.diff = earlier.map(|earlier| self.diff_since(slot, &earlier, encoding));
            detail.by = blame.by();
        }
        // A diff with no hunk, as between binary files, shows nothing.
        let diff = detail.diff.as_deref().filter(|diff| diff.contains("\n@@ "));
        let is_lossy = diff.is_some_and(|diff| diff.contains(char::REPLACEMENT_CHARACTER));
        shows_all &= !is_lossy;
        // A caller that was shown only a part may edit the file, but not replace it.
        let offer = offer
            .filter(|offer| diff.is_some() && (shows_all || offer.refused.is_none()))
            .map(|offer| Version { whole: offer.whole && shows_all, ..offer });
        if let (Some(_), Some(now)) = (offer, now) {
            // The retry rests on this text, and the file may have changed again by then.
            self.engine.texts.put(&now.content, true);
        }
        if is_lossy {
            detail.message +=
                "U+FFFD in the diff stands for bytes that need the file's `encoding`. ";
        }
        detail.message += match offer {
            _ if now.is_none() => "To create it anew, read it first, which answers not_found.",
            Some(Version { refused: Some(_), .. }) => {
                "Fold the diff into your content, then retry with the version given here."
            }
            Some(_) => {
                "Check the diff, then retry with the version given here, or read the file again."
            }
            None => "Read it again.",
        };
        detail.version = offer.map(|offer| offer.to_string());
        if matches!(cause, Cause::Conflict(_)) {
            Error::Conflict(detail)
        } else {
            Error::Stale(detail)
        }
    }
}
