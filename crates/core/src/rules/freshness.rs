//! Decides whether a caller has seen enough of a file to change it, and what it knows afterwards.
//!
//! A stamp is the hash of what a session last saw of a file. It is fresh while the file still has
//! that hash, and whole if the session saw all of the file. A version is the same information in a
//! string that the caller passes with its change.

use crate::api::OnStale;
use crate::hash::{Content, Hash};
use crate::stamp::Stamp;
use crate::store::StoredStamp;
use crate::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallerKind {
    /// The caller has no stamps, and may edit a file without reading it.
    Anonymous,
    /// The caller has no stamps, and must pass a version to change an existing file.
    Stateless,
    /// The caller's stamps may be shared by several agents, so they never allow a `write`.
    Connection,
    Named,
}

/// How much of a file a caller must have seen. Later variants ask for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Appends, updates, moves and undos need no read, because they overwrite nothing unseen.
    #[default]
    Nothing,
    /// An edit needs a read of some of the current bytes.
    Edit,
    /// A removal needs no more than an edit does, if the history will keep the removed bytes.
    KeptRemoval,
    /// Any other removal needs a read of all of the current bytes.
    Removal,
    /// A write needs a read of all of the current bytes.
    Write,
}

/// What the freshness check needs to know about a call's change to one file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand<'a> {
    pub need: Need,
    pub version: Option<Version>,
    /// The content of a `write`.
    pub content: Option<&'a [u8]>,
    /// Whether the call replaces the file with bytes that need not be text.
    pub is_unmergeable: bool,
}

/// What the caller knew of a file when it made its change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Basis {
    /// The stamp or version that the change is based on, if any. The session's stamp is then
    /// updated to include the change.
    pub seen: Option<Stamp>,
    /// Whether the caller knows the file well enough to be given a whole version.
    pub whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fresh,
    /// The file is different now, and the change is to be merged into it.
    Merge,
    Stale,
    /// The caller has repeated a refused write unchanged, which would erase the very change that it
    /// was refused for.
    Repeated,
    Unread(Unread),
}

/// Why a caller has not read enough of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    Any,
    /// The caller has no session, and the history would not keep the bytes that it deletes.
    ForRemoval,
    /// The caller gave no version, and its stamps, if it has any, do not allow a write.
    NoVersion,
    Part,
}

/// What the caller knows of a file after its own change.
#[derive(Clone)]
pub(crate) enum Knowledge {
    /// The caller has learnt nothing, so its stamp stays as it is.
    Unchanged,
    /// The caller knows as much of the new bytes as it knew of the old: all of them, or a part.
    Followed { whole: bool },
    /// The caller wrote the whole file.
    All,
    /// The change was merged. The caller believes that the file holds `view`, which is the `base`
    /// that it had read plus its own change.
    Merged { seen: Stamp, base: Content, view: Content },
    /// Like `Merged`, but for an undo. The undo was made in the real file, and then applied to
    /// `base` to get `view`.
    Undone { seen: Stamp, base: Content, view: Content },
}

impl Demand<'_> {
    /// A short hash of a write's content. The version that is offered after a refusal carries it,
    /// so that an unchanged retry can be recognised.
    pub fn digest(&self) -> Option<u32> {
        self.content.map(|content| Hash::of(content).short() as u32)
    }
}

impl Basis {
    pub fn knowledge(&self) -> Knowledge {
        self.seen
            .as_ref()
            .map_or(Knowledge::Unchanged, |seen| Knowledge::Followed { whole: seen.whole })
    }
}

/// The rules that a caller is held to.
#[derive(Clone, Copy)]
pub(crate) struct Strictness {
    pub kind: CallerKind,
    pub checks_reads: bool,
    pub on_stale: OnStale,
}

impl Strictness {
    /// Decides whether the change may go ahead in a file whose hash is `now`. It goes by the
    /// version in `demand` if there is one, and otherwise by the caller's stamp.
    pub fn judge(
        self,
        stamp: Option<&Stamp>,
        now: Option<Hash>,
        demand: Demand,
    ) -> (Verdict, Basis) {
        let shown_on = demand.version.and_then(|version| version.shown_on);
        let is_as_shown = shown_on.map(|content| content == Version::short(now));
        let seen = match demand.version {
            Some(version) if version.is_missing() => {
                return (
                    if now.is_none() { Verdict::Fresh } else { Verdict::Stale },
                    Basis::default(),
                );
            }
            None => stamp.cloned(),
            Some(version) => Some(match stamp.filter(|stamp| stamp.hash == version.hash) {
                Some(stamp) => stamp.restated(version.hash, version.whole),
                None => Stamp::new(version.hash, version.whole).dated(0),
            }),
        };
        if let Some(unread) = self.unread(demand, seen.as_ref()).filter(|_| now.is_some()) {
            return (Verdict::Unread(unread), Basis::default());
        }
        let is_fresh = seen.as_ref().map(|seen| seen.hash) == now;
        let matters = is_fresh || demand.need != Need::Nothing || demand.version.is_some();
        let Some(mut seen) = seen.filter(|_| matters) else {
            return (Verdict::Fresh, Basis::default());
        };
        let whole = seen.whole && (demand.version.is_some() || self.kind != CallerKind::Connection);
        // Passing a partial version does not make the session forget that it read the whole file.
        seen.whole |= stamp.is_some_and(|stamp| stamp.whole && stamp.hash == seen.hash);

        let refused = demand.version.and_then(|version| version.refused);
        let is_in_file = || demand.content.map(Hash::of) == now;
        let is_repeated = refused.is_some() && refused == demand.digest() && !is_in_file();
        let can_merge = now.is_some() && matches!(demand.need, Need::Edit | Need::Write);
        let merges =
            !demand.is_unmergeable && is_as_shown.unwrap_or(self.on_stale == OnStale::Merge);
        let verdict = match (is_fresh, is_repeated) {
            _ if is_as_shown == Some(false) => Verdict::Stale,
            (true, true) => Verdict::Repeated,
            (true, false) => Verdict::Fresh,
            (false, false) if can_merge && merges => Verdict::Merge,
            (false, _) => Verdict::Stale,
        };
        (verdict, Basis { seen: Some(seen), whole })
    }

    fn unread(self, demand: Demand, seen: Option<&Stamp>) -> Option<Unread> {
        let is_anonymous = self.kind == CallerKind::Anonymous;
        match (demand.need, seen) {
            _ if !self.checks_reads => None,
            (Need::Nothing, _) => None,
            (Need::Edit | Need::KeptRemoval, None) if is_anonymous => None,
            (Need::Removal, None) if is_anonymous => Some(Unread::ForRemoval),
            (Need::Write, _) if demand.version.is_none() && self.kind != CallerKind::Named => {
                Some(Unread::NoVersion)
            }
            (_, None) => Some(Unread::Any),
            (Need::Removal | Need::Write, Some(seen)) if !seen.whole => Some(Unread::Part),
            _ => None,
        }
    }
}

/// Chooses between the stamp in a server's memory and the one in the store. `run` identifies the
/// server's process.
///
/// A command that uses the same session name may have stored a newer stamp. The server's model may
/// not have seen what that command printed, so such a stamp allows an edit but not a `write`.
pub(crate) fn of_server(
    run: u64,
    own: Option<Stamp>,
    stored: Option<StoredStamp>,
) -> Option<Stamp> {
    match stored {
        Some(StoredStamp { stamp, run: maker, time })
            if maker != run && own.as_ref().is_none_or(|own| own.at < time) =>
        {
            Some(stamp.restated(stamp.hash, false))
        }
        stored => own.or(stored.map(|stored| stored.stamp)),
    }
}

/// Updates the stamp of a session that holds the file's lock.
///
/// If the stamp was fresh at any time under the lock, every later change is the holder's own. The
/// holder may then still edit the file, but must read it again before replacing it, because it may
/// not have seen the outcome.
pub(crate) fn of_holder(stamp: Stamp, now: Option<Hash>, locked_since: u64) -> Option<Stamp> {
    match stamp.at >= locked_since && now != Some(stamp.hash) {
        true => now.map(|hash| Stamp::new(hash, false)),
        false => Some(stamp),
    }
}

#[cfg(test)]
mod tests {
    use super::CallerKind::{Anonymous, Connection, Named, Stateless};
    use super::*;

    fn stamp(text: &str, whole: bool) -> Stamp {
        Stamp::new(Hash::of(text.as_bytes()), whole)
    }

    /// The verdict on a file whose text is "now", with merging on.
    fn verdict(kind: CallerKind, seen: Option<Stamp>, demand: Demand) -> Verdict {
        let strictness = Strictness { kind, checks_reads: true, on_stale: OnStale::Merge };
        strictness.judge(seen.as_ref(), Some(Hash::of(b"now")), demand).0
    }

    #[test]
    fn each_caller_needs_as_much_of_a_read_as_it_could_erase() {
        for (kind, seen, need, expected) in [
            (Anonymous, None, Need::Edit, Verdict::Fresh),
            (Anonymous, None, Need::Removal, Verdict::Unread(Unread::ForRemoval)),
            (Stateless, None, Need::Edit, Verdict::Unread(Unread::Any)),
            (Connection, Some(("now", true)), Need::Write, Verdict::Unread(Unread::NoVersion)),
            (Named, Some(("now", false)), Need::Write, Verdict::Unread(Unread::Part)),
            (Named, Some(("now", false)), Need::KeptRemoval, Verdict::Fresh),
            (Named, Some(("old", true)), Need::Write, Verdict::Merge),
            (Named, Some(("old", true)), Need::KeptRemoval, Verdict::Stale),
            (Named, Some(("old", true)), Need::Nothing, Verdict::Fresh),
        ] {
            let seen = seen.map(|(text, whole)| stamp(text, whole));
            assert_eq!(
                verdict(kind, seen, Demand { need, ..Demand::default() }),
                expected,
                "{kind:?} {need:?}"
            );
        }
    }

    #[test]
    fn a_refused_write_does_not_pass_unchanged_with_the_version_that_it_was_offered() {
        let refused = Demand { need: Need::Write, content: Some(b"mine"), ..Demand::default() };
        let version =
            Some(Version { refused: refused.digest(), ..Version::new(Hash::of(b"now"), true) });
        assert_eq!(verdict(Named, None, Demand { version, ..refused }), Verdict::Repeated);
        assert_eq!(
            verdict(Named, None, Demand { version, content: Some(b"both"), ..refused }),
            Verdict::Fresh
        );
    }

    #[test]
    fn a_server_takes_only_newer_stamps_from_others_and_never_as_whole() {
        let own = || Some(stamp("own", true).dated(5));
        let stored =
            |run, time| Some(StoredStamp { stamp: stamp("stored", true).dated(time), run, time });
        assert_eq!(of_server(1, own(), stored(0, 4)), own());
        assert_eq!(of_server(1, own(), stored(0, 6)), Some(stamp("stored", false).dated(6)));
        assert_eq!(of_server(1, None, stored(1, 6)), Some(stamp("stored", true).dated(6)));
    }

    #[test]
    fn a_holder_follows_its_own_changes_only_from_a_stamp_that_was_fresh_under_the_lock() {
        let follow =
            |at| of_holder(stamp("old", true).dated(at), Some(Hash::of(b"now")), 5).unwrap();
        assert_eq!((follow(5).hash, follow(5).whole), (Hash::of(b"now"), false));
        assert_eq!(follow(4).hash, Hash::of(b"old"));
    }
}
