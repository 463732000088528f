//! Whether a caller has seen enough of a file to change it, and what it knows afterwards.

use crate::api::OnStale;
use crate::hash::{Content, Hash};
use crate::stamp::Stamp;
use crate::store::StoredStamp;
use crate::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallerKind {
    /// No stamps: edits just run.
    Anonymous,
    /// No stamps: a change to an existing file needs a version.
    Stateless,
    /// Stamps that several agents may share, so they never allow a `write`.
    Connection,
    Named,
}

/// What a call must have seen of a file. A later one asks for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Appends, updates, moves and undos overwrite nothing unseen.
    #[default]
    Nothing,
    /// Some of the current bytes, for an edit.
    Edit,
    /// The same, for a removal whose bytes the history keeps.
    KeptRemoval,
    /// All of the current bytes, for any other removal.
    Removal,
    /// All of the current bytes, for a write.
    Write,
}

/// What a call asks of one file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand<'a> {
    pub need: Need,
    pub version: Option<Version>,
    /// The content of a `write`.
    pub content: Option<&'a [u8]>,
    /// It replaces the file with bytes that need not be text.
    pub is_unmergeable: bool,
}

/// What a change to one file rests on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Basis {
    /// What the caller saw, if the change is made from there. Its stamp then moves along.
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
    /// It is the very write that was refused, and would erase the change that it was refused for.
    Repeated,
    Unread(Unread),
}

/// What a caller lacks that has not read a file, or not all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    Any,
    /// It has no session, and the history would not keep what it deletes.
    ForRemoval,
    /// Its stamps, if it has any, do not allow a write.
    NoVersion,
    Part,
}

/// What the caller knows of a file after its own change.
#[derive(Clone)]
pub(crate) enum Knowledge {
    /// No more than before, so its stamp stays.
    Unchanged,
    /// What it knew of the old bytes it now knows of the new: all of them, or a part.
    Followed { whole: bool },
    /// It wrote all of the file.
    All,
    /// It believes in `view`, which is the `base` that it saw with its own change.
    Merged { seen: Stamp, base: Content, view: Content },
    /// The same after its undo, which was made in the file and then carried over to `base`.
    Undone { seen: Stamp, base: Content, view: Content },
}

impl Demand<'_> {
    /// What a version that is offered to a refused write notes of that write.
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
    /// Judges a file that holds `now` by the version given, or else by the caller's stamp.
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
        // A partial version does not take away what the session has read.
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

/// The stamp of a server in this `run`, given the one in its memory and the one in the store.
///
/// A command under the same name may have stored a newer one. The server's model may not have seen
/// what that command printed, so such a stamp is never whole.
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

/// The stamp of a lock's holder. If it was fresh at any time under the lock, then whatever happened
/// to the file since is the holder's own doing, though the holder may not have seen the outcome.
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

    /// The verdict on a file that holds `now`, with merging on.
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
