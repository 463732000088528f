//! The one place that decides whether a caller has seen enough of a file to change it.

use super::NamedSessions;
use super::caller::Kind;
use super::sheet::{Author, Sheet};
use super::stale::Cause;
use crate::Stamp;
use crate::api::{Detail, Error, OnStale, Result};
use crate::hash::{Content, Hash};
use crate::text::Encoding;
use crate::version::Version;

/// What a call must have seen of a file. A later one asks for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Appends, updates, moves and undos overwrite nothing unseen.
    #[default]
    Nothing,
    /// Some of the current bytes, for an edit.
    Fresh,
    /// The same, and all of them unless the history keeps them.
    Removal,
    /// All of the current bytes, for a write.
    Whole,
}

/// What a call asks of one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand<'a> {
    pub need: Need,
    pub version: Option<Version>,
    /// The content of a `write`.
    pub content: Option<&'a str>,
    /// Whether the history has room for all that the call removes.
    pub kept: bool,
    pub encoding: Option<Encoding>,
}

impl Demand<'_> {
    fn digest(&self) -> Option<u32> {
        self.content.map(|content| Hash::of(content.as_bytes()).short() as u32)
    }
}

/// What a change to one file rests on.
#[derive(Clone, Default)]
pub(super) struct Basis {
    /// What the caller saw, if the change is made from there: its stamp then moves along.
    pub seen: Option<Stamp>,
    /// Whether the caller knows the whole file well enough to be given a whole version.
    pub whole: bool,
    /// The text that the caller saw, when the file is different now and the change is merged.
    pub merge_from: Option<Content>,
}

impl Sheet<'_> {
    /// Checks the file in `slot` against the version given, else against the author's stamp.
    pub fn assess(
        &mut self,
        author: &Author<'_>,
        slot: usize,
        demand: Demand<'_>,
        on_stale: OnStale,
    ) -> Result<Basis> {
        let (kind, now) = (author.caller.kind, self.hash(slot));
        let stamp = self.stamp(author, slot);
        let seen = match demand.version {
            None => stamp.clone(),
            Some(version) => Some(match stamp.clone().filter(|stamp| stamp.hash == version.hash) {
                Some(stamp) => stamp.restated(version.hash, version.whole),
                None => Stamp::new(version.hash, version.whole).dated(0),
            }),
        };
        if now.is_some() && self.engine.options.read_check {
            self.require_read(author, slot, demand, seen.as_ref())?;
        }
        let Some(mut seen) = seen else { return Ok(Basis::default()) };
        let whole = seen.whole && (demand.version.is_some() || kind != Kind::Connection);
        // A partial version does not take away what the session has read.
        seen.whole |= stamp.is_some_and(|stamp| stamp.whole && stamp.hash == seen.hash);
        let mut basis = Basis { seen: Some(seen), whole, merge_from: None };
        let seen_hash = basis.seen.as_ref().map(|seen| seen.hash);

        let refused = demand.version.and_then(|version| version.refused);
        let is_in_the_file = || demand.content.map(|content| Hash::of(content.as_bytes())) == now;
        // Merged or not, it would erase the change that it was refused for.
        let is_repeated = refused.is_some() && refused == demand.digest() && !is_in_the_file();
        if seen_hash == now {
            if is_repeated {
                return Err(self.repeated_write(author, slot, demand));
            }
            return Ok(basis);
        }
        if demand.need == Need::Nothing && demand.version.is_none() {
            return Ok(Basis::default());
        }
        if on_stale == OnStale::Merge
            && now.is_some()
            && !is_repeated
            && matches!(demand.need, Need::Fresh | Need::Whole)
        {
            basis.merge_from = seen_hash.and_then(|hash| self.recall(slot, hash));
        }
        if basis.merge_from.is_some() {
            Ok(basis)
        } else {
            Err(self.refuse(author, slot, &basis, demand, Cause::Stale))
        }
    }

    /// The `stale` or `conflict` for a change that rested on `basis`.
    pub fn refuse(
        &self,
        author: &Author<'_>,
        slot: usize,
        basis: &Basis,
        demand: Demand<'_>,
        cause: Cause<'_>,
    ) -> Error {
        let offer = self.hash(slot).map(|hash| Version {
            hash,
            whole: basis.whole,
            refused: demand.digest(),
        });
        self.explain(author, slot, basis.seen.as_ref(), offer, cause, demand.encoding)
    }

    /// Answers whether the author's stamp is fresh, without changing it.
    pub fn check(&mut self, author: &Author<'_>, slot: usize, explain: bool) -> Result<()> {
        match (self.stamp(author, slot), self.hash(slot)) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(self.not_read(author, slot)),
            (Some(stamp), now) if now == Some(stamp.hash) => Ok(()),
            (Some(stamp), now) => {
                let whole = stamp.whole && author.caller.kind != Kind::Connection;
                let offer = now.filter(|_| explain).map(|hash| Version::new(hash, whole));
                Err(self.explain(
                    author,
                    slot,
                    Some(&stamp),
                    offer,
                    if explain { Cause::Stale } else { Cause::Status },
                    None,
                ))
            }
        }
    }

    /// The rules behind `not_read` and `partial_read`, for a file that exists.
    fn require_read(
        &self,
        author: &Author<'_>,
        slot: usize,
        demand: Demand<'_>,
        seen: Option<&Stamp>,
    ) -> Result<()> {
        let shown = &self.slots[slot].shown;
        let need = match demand.need {
            Need::Removal if demand.kept => Need::Fresh,
            need => need,
        };
        let kind = match author.caller.kind {
            // With its stamps out of reach, a command goes on as one with no session would.
            Kind::Named(NamedSessions::Shared) if self.store_fault.is_some() => Kind::Anonymous,
            kind => kind,
        };
        let refusal = |message: String| Detail::about(shown, message);
        match (need, seen) {
            (Need::Nothing, _) => Ok(()),
            (Need::Fresh, None) if kind == Kind::Anonymous => Ok(()),
            (Need::Removal, None) if kind == Kind::Anonymous => {
                Err(Error::NotRead(refusal(format!(
                    "File {shown} has not been read, and the history would not keep its bytes. Read all \
                 of it in a session, or pass its version, before deleting it."
                ))))
            }
            (Need::Whole, _) if demand.version.is_none() && !matches!(kind, Kind::Named(_)) => {
                let force = if kind == Kind::Anonymous { ", or force the write" } else { "" };
                Err(Error::NotRead(refusal(format!(
                    "File {shown} exists, and replacing it needs the `version` from a read of all of \
                     it. Read it and pass that version{force}, or use edit."
                ))))
            }
            (_, None) => Err(self.not_read(author, slot)),
            (Need::Removal | Need::Whole, Some(seen)) if !seen.whole => {
                Err(Error::PartialRead(refusal(format!(
                    "File {shown} has been seen only in part, so this call would erase text that you \
                 have not read. Read all of it first, or use edit, which is the only way if a read \
                 cuts one of its lines."
                ))))
            }
            _ => Ok(()),
        }
    }

    fn not_read(&self, author: &Author<'_>, slot: usize) -> Error {
        let shown = &self.slots[slot].shown;
        let message = match author.caller.name() {
            Some(_) => format!("File {shown} has not been read in this session. Read it first."),
            None => format!(
                "File {shown} exists, and this call has neither `session` nor `version`. Read the \
                 file, then pass its version, or use one session name for the read and the change."
            ),
        };
        Error::NotRead(Detail::about(shown, message))
    }

    fn repeated_write(
        &mut self,
        author: &Author<'_>,
        slot: usize,
        Demand { version, encoding, .. }: Demand<'_>,
    ) -> Error {
        let shown = self.slots[slot].shown.clone();
        let stamp = self.stamp(author, slot).filter(|stamp| Some(stamp.hash) != self.hash(slot));
        let mut error = self.explain(author, slot, stamp.as_ref(), version, Cause::Stale, encoding);
        let detail = error.detail_mut();
        detail.message = format!(
            "File {shown} has been modified since it was last read, and this is the very content \
             that was refused: writing it would erase the other change. Fold the diff into your \
             content and retry with the same version, or read the file again."
        );
        detail.version = version.map(|version| version.to_string());
        error
    }
}
