//! Builds the errors for files that are stale or unread. They say who changed the file, how, and
//! what to do next.

use std::ops::Range;

use super::context::Context;
use crate::api::{Detail, Error};
use crate::hash::{Content, Hash};
use crate::rules::authors::Authors;
use crate::rules::freshness::{Basis, CallerKind, Unread};
use crate::rules::working_set::FileId;
use crate::text::merge::Conflict;
use crate::text::{self, Encoding, Refusal};
use crate::version::Version;

/// How many changes back the search for authors goes.
pub(super) const MAX_CHANGES: usize = 20_000;
/// How many bytes of earlier texts are rebuilt to find the authors of some lines.
const MAX_WORK: usize = 256 << 20;

/// How many of the changes to one place a conflict names.
const NAMED_CHANGES: usize = 3;

/// The hash of a file's content, and a time at which the file held it. The time is 0 if it is not
/// known.
pub(super) type Moment = (Option<Hash>, u64);

pub(super) fn place_in_words(lines: &Range<usize>) -> String {
    match (lines.start, lines.len()) {
        (start, 0) => format!("before line {start}"),
        (start, 1) => format!("line {start}"),
        (start, count) => format!("lines {start}-{}", start + count - 1),
    }
}

/// Explains one file's state to a caller.
pub(super) struct Explain<'a> {
    pub context: &'a Context<'a>,
    pub file: FileId,
    pub encoding: Option<Encoding>,
}

impl Explain<'_> {
    fn detail(&self, message: impl Fn(&str) -> String) -> Box<Detail> {
        let shown = &self.context.work.files[self.file].shown;
        Detail::about(shown, message(shown))
    }

    pub fn unread(&self, unread: Unread) -> Error {
        let caller = self.context.caller;
        let force = if caller.kind == CallerKind::Anonymous { ", or force the write" } else { "" };
        let rest = match unread {
            Unread::Any if caller.name().is_some() => {
                "has not been read in this session. Read it first."
            }
            Unread::Any => {
                "exists, and this call has neither a session nor a version. Read the file, then pass \
                 its version, or use one session name for the read and the change."
            }
            Unread::ForRemoval => {
                "has not been read, and the history would not keep its bytes. Read all of it in a \
                 session, or pass its version, before deleting it."
            }
            Unread::NoVersion => &format!(
                "exists, and replacing it needs the `version` from a read of all of it. Read it and \
                 pass that version{force}, or use edit."
            ),
            Unread::Part => {
                "has been seen only in part, so this call would erase text that you have not read. \
                 Read all of it first, or use edit."
            }
        };
        let detail = self.detail(|shown| format!("File {shown} {rest}"));
        if unread == Unread::Part { Error::PartialRead(detail) } else { Error::NotRead(detail) }
    }

    /// Who has changed the file since `moment`.
    pub fn authors(&self, moment @ (origin, since): Moment) -> Authors {
        let mut changes = self.context.changes_since(self.file, moment, MAX_CHANGES, false);
        if since == 0 && changes.last().is_some_and(|last| last.before != origin) {
            // With no time and no change that starts from the caller's text, nothing shows that
            // these changes came after the caller's read.
            changes.clear();
        }
        Authors::between(
            origin,
            self.context.work.files[self.file].hash(),
            &changes,
            self.context.caller.name(),
        )
    }

    /// The diff from an earlier text to what the file holds now.
    pub fn diff_since(&self, earlier: &Content) -> Option<String> {
        let entry = &self.context.work.files[self.file];
        let (now, mode) = entry.now.as_ref().map(|file| (&file.content.bytes[..], file.mode))?;
        let sides = [&earlier.bytes, now].map(|bytes| Some((&entry.path[..], bytes, mode)));
        Some(self.context.engine.diff(sides, &text::spans(&earlier.bytes, now), self.encoding))
    }

    /// For each range of lines in `places`, finds who made the last `depth` changes to it since
    /// `moment`.
    pub fn authors_of(
        &self,
        places: Vec<Range<usize>>,
        moment: Moment,
        depth: usize,
    ) -> Vec<Authors> {
        let (context, entry) = (self.context, &self.context.work.files[self.file]);
        let Some(now) = entry.now.as_ref().filter(|_| !places.is_empty()) else {
            return Vec::new();
        };
        let limit = MAX_WORK / now.content.bytes.len().max(1 << 16) + 1;
        let changes = context.changes_since(self.file, moment, limit, true);
        let ends = (now.content.clone(), moment.0.filter(|_| changes.len() < limit));
        Authors::of_lines(places, ends, changes, (self.encoding, depth), |hash| {
            context.recall(self.file, hash)
        })
    }

    /// Adds each of the conflict's collisions to `detail`, with who has changed those lines since
    /// `moment`.
    pub fn list_collisions(&self, detail: &mut Detail, conflict: &Conflict, moment: Moment) {
        let entry = &self.context.work.files[self.file];
        let places = conflict.collisions.iter().map(|collision| collision.lines.clone()).collect();
        let authors = self.authors_of(places, moment, NAMED_CHANGES);
        for (collision, authors) in conflict.collisions.iter().zip(&authors) {
            let place = place_in_words(&collision.lines);
            detail.message +=
                &format!("- {place}{}: {}.\n", authors.phrase(", changed by "), collision.cause);
            detail.lines.push(collision.lines.start as u64);
        }
        detail.by = Authors::sessions(&authors);
        let has_hunks = !conflict.hunks.is_empty();
        detail.diff =
            has_hunks.then(|| format!("--- a/{0}\n+++ b/{0}\n{1}", entry.shown, conflict.hunks));
    }

    /// The `stale` or `conflict` error for a file that differs from what the change was based on.
    /// For a write, `refused` is the digest of its content.
    pub fn out_of_date(
        &self,
        basis: &Basis,
        refused: Option<u32>,
        conflict: Option<&Conflict>,
    ) -> Error {
        let now = self.context.work.files[self.file].now.as_ref().map(|file| &file.content);
        let moment = basis.seen.as_ref().map_or((None, 0), |seen| (Some(seen.origin()), seen.at));
        let mut detail =
            self.detail(|shown| format!("File {shown} has been modified since it was last read"));
        let is_shown = if let Some(conflict) = conflict {
            detail.message += ", and this call conflicts with that change:\n";
            self.list_collisions(&mut detail, conflict, moment);
            detail.diff.is_some()
        } else {
            let authors = self.authors(moment);
            detail.message += &authors.phrase(", by ");
            detail.message += if now.is_none() { ": it is gone." } else { "." };
            detail.by = Authors::sessions(&[authors]);
            let earlier = now
                .and(basis.seen.as_ref())
                .and_then(|seen| self.context.recall(self.file, seen.hash));
            detail.diff = earlier.as_ref().and_then(|earlier| self.diff_since(earlier));
            let is_text = |text: &Content| {
                !matches!(text::decode(&text.bytes, self.encoding), Err(Refusal::Binary))
            };
            earlier.is_some_and(|earlier| is_text(&earlier)) && now.is_some_and(is_text)
        };
        let is_lossy =
            detail.diff.as_ref().is_some_and(|diff| diff.contains(char::REPLACEMENT_CHARACTER));
        if is_lossy {
            detail.message +=
                " U+FFFD in the diff stands for bytes that need the file's `encoding`.";
        }
        // A caller that was shown only a part may edit the file, but not replace it.
        let shows_all = !is_lossy && conflict.is_none_or(|conflict| conflict.shows_all);
        let offer = now.filter(|_| is_shown && (shows_all || refused.is_none())).map(|now| {
            // Cache this text. The retry will be based on it, and the file may have changed again
            // by then.
            self.context.engine.texts.put(now, true);
            Version { refused, ..Version::new(now.hash, basis.whole && shows_all) }.to_string()
        });
        detail.advise(match (&offer, refused) {
            _ if now.is_none() => {
                "To create it again, first read it (that gives not_found), then write it."
            }
            (Some(_), Some(_)) => {
                "Apply the diff to your content, then retry with the version given here."
            }
            (Some(_), None) => {
                "Check the diff, then retry with the version given here, or read the file again."
            }
            (None, _) => "Read it again.",
        });
        detail.version = offer;
        if conflict.is_some() { Error::Conflict(detail) } else { Error::Stale(detail) }
    }

    /// The error for a refused write that the caller has sent again unchanged. `unseen` is the
    /// caller's stale knowledge, from which the diff is made.
    pub fn repeated_write(&self, unseen: &Basis, version: Option<Version>) -> Error {
        let mut detail = self.detail(|shown| {
            format!(
                "File {shown} has been modified since it was last read, and this is the same \
                 content that was refused: writing it would erase the other change."
            )
        });
        detail.advise(
            "Apply the diff to your content and retry with the same version, or read the file \
             again.",
        );
        if unseen.seen.is_some() {
            let Detail { by, diff, .. } = self.out_of_date(unseen, None, None).detail().clone();
            (detail.by, detail.diff) = (by, diff);
        }
        detail.version = version.map(|version| version.to_string());
        Error::Stale(detail)
    }
}
