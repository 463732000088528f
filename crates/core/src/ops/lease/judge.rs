//! Separates a host's change to one file from other changes that came before or after it.

use std::sync::Arc;

use crate::text::{self, merge::merge};

/// A file's text, or `None` if the file is missing.
pub(super) type Text = Option<Arc<Vec<u8>>>;

/// The texts that one file has had, or was meant to have, since the lease began.
#[derive(Clone)]
pub(super) struct Texts {
    /// The text when the lease began.
    pub before: Text,
    /// The text that the request would make of `before`.
    pub expected: Text,
    /// The text after the last change that others have recorded since, or else `before`.
    pub latest: Text,
    /// If one of those changes did not start from the last recorded text, this holds that text and
    /// the one that the change did start from. Something unrecorded happened between the two.
    pub gap: Option<[Text; 2]>,
    pub on_disk: Text,
}

/// The session's change to one file.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The session's change leads from this text to the one on disk.
    Made(Text),
    /// The session's change erased others' changes, but can be merged with them. The first text is
    /// theirs, and the second has both.
    Merged(Text, Text),
    /// The session's change erased others' changes and collides with them, so this text of theirs
    /// is restored.
    TakenBack(Text),
}

impl Texts {
    /// Decides what the session changed. `is_write` is true if the host replaced the whole file,
    /// and `is_late` if the lease has run out.
    pub fn judge(&self, is_write: bool, is_late: bool) -> Verdict {
        let Self { before, expected, latest, on_disk, .. } = self;
        if on_disk == latest {
            let Some([recorded, written]) = self.gap.clone() else {
                return Verdict::Made(latest.clone());
            };
            // The host wrote first, and others have built on that.
            let then =
                Self { latest: recorded, on_disk: written.clone(), gap: None, ..self.clone() };
            let carry = |text: &Text| merged(&written, text, on_disk);
            return match then.judge(is_write, is_late) {
                Verdict::Made(from) => Verdict::Made(carry(&from).or(latest.clone())),
                Verdict::Merged(from, to) => match (carry(&from), carry(&to)) {
                    (from @ Some(_), to @ Some(_)) => Verdict::Merged(from, to),
                    _ => Verdict::Made(latest.clone()),
                },
                Verdict::TakenBack(theirs) => carry(&theirs)
                    .map_or(Verdict::Made(latest.clone()), |it| Verdict::TakenBack(Some(it))),
            };
        }
        let is_from_before = is_write
            || on_disk == expected
            || distance(before, on_disk) < distance(latest, on_disk);
        if latest == before || !is_from_before {
            // A person may have saved the file while the host waited.
            let may_have_more = is_late && !is_write && expected != before;
            let without = may_have_more.then(|| merged(expected, before, on_disk)).flatten();
            return Verdict::Made(without.or(latest.clone()));
        }
        match merged(before, on_disk, latest) {
            Some(both) => Verdict::Merged(latest.clone(), Some(both)),
            None => Verdict::TakenBack(latest.clone()),
        }
    }
}

/// Applies the change from `base` to `ours` to `theirs`. Returns `None` if a text is missing or the
/// merge conflicts.
fn merged(base: &Text, ours: &Text, theirs: &Text) -> Text {
    Some(merge(base.as_ref()?, ours.as_ref()?, &[], theirs.as_ref()?, None).ok()?.bytes.into())
}

/// How many bytes differ.
fn distance(one: &Text, other: &Text) -> usize {
    let [one, other] = [one, other].map(|it| it.as_ref().map_or(&[][..], |it| it));
    text::spans(one, other).iter().map(|it| it.old.len() + it.new.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Made, Merged, TakenBack};
    use super::*;

    fn text(letters: &str) -> Text {
        Some(Arc::new(letters.bytes().flat_map(|it| [it, b'\n']).collect()))
    }

    /// The verdict for a session that was asked to turn the first line into `A`.
    fn verdict(latest: &str, gap: Option<[&str; 2]>, on_disk: &str) -> Verdict {
        let (before, expected, gap) =
            (text("abcdefg"), text("Abcdefg"), gap.map(|it| it.map(text)));
        Texts { before, expected, latest: text(latest), gap, on_disk: text(on_disk) }
            .judge(false, true)
    }

    #[test]
    fn a_late_change_is_told_from_what_came_before_and_after_it() {
        // A person saved the file first, another session came first, or both.
        assert_eq!(verdict("abcdefg", None, "AbcdefG"), Made(text("abcdefG")));
        assert_eq!(verdict("abcdefG", None, "AbcdefG"), Made(text("abcdefG")));
        assert_eq!(verdict("abcdefG", None, "AbcDefG"), Made(text("abcDefG")));
        // Another session came between the host's write and the second half.
        let gap = Some(["abcdefg", "Abcdefg"]);
        assert_eq!(verdict("AbcdefG", gap, "AbcdefG"), Made(text("abcdefG")));
        // The host did nothing.
        assert_eq!(verdict("abcdefG", None, "abcdefG"), Made(text("abcdefG")));
    }

    #[test]
    fn what_the_host_erased_comes_back() {
        assert_eq!(verdict("abcdefG", None, "Abcdefg"), Merged(text("abcdefG"), text("AbcdefG")));
        assert_eq!(verdict("Xbcdefg", None, "Abcdefg"), TakenBack(text("Xbcdefg")));
        let gap = Some(["abcdefG", "Abcdefg"]);
        assert_eq!(verdict("AbcDefg", gap, "AbcDefg"), Merged(text("abcDefG"), text("AbcDefG")));
    }
}
