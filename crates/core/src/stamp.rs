//! Read stamps, which record what a session has seen of a file.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::hash::Hash;

/// Packs a line and a column, both counted from 1, into one number that sorts in text order.
/// Returns `None` if either is too large, and then nothing counts as seen.
pub(crate) fn place(line: u64, column: u64) -> Option<u64> {
    let [line, skipped] = [line, column - 1].map(|it| u32::try_from(it).ok().map(u64::from));
    Some(line? << 32 | skipped?)
}

/// Turns a [`place`] into the store's form, or back. There, the start of a line is just its number.
#[cfg(feature = "sqlite")]
pub(crate) fn swap_form(place: u64) -> u64 {
    place.rotate_left(32)
}

/// A read stamp: the hash of a file as a session last saw it, and how much of it the session saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub(crate) hash: Hash,
    pub(crate) whole: bool,
    /// When the stamp was last fresh, from [`now`].
    pub(crate) at: u64,
    /// Boxed, because a session may hold very many stamps and few of them need these fields.
    rare: Option<Box<Rare>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rare {
    pages: Vec<Range<u64>>,
    origin: Hash,
}

impl Stamp {
    pub(crate) fn new(hash: Hash, whole: bool) -> Self {
        Self { hash, whole, at: now(), rare: None }
    }

    /// Sets [`Self::pages`] and [`Self::origin`].
    pub(crate) fn with(self, pages: Vec<Range<u64>>, origin: Hash) -> Self {
        let is_plain = pages.is_empty() && origin == self.hash;
        Self { rare: (!is_plain).then(|| Box::new(Rare { pages, origin })), ..self }
    }

    /// Returns a stamp with this one's time and origin, but with a new hash and `whole` and no
    /// pages.
    pub(crate) fn restated(&self, hash: Hash, whole: bool) -> Self {
        Self { hash, whole, at: self.at, rare: None }.with(Vec::new(), self.origin())
    }

    /// Sets when the stamp was last fresh.
    pub(crate) fn dated(self, at: u64) -> Self {
        Self { at, ..self }
    }

    /// The ranges of [`place`]s seen so far, sorted and disjoint. Empty once the whole text is
    /// seen.
    pub(crate) fn pages(&self) -> &[Range<u64>] {
        self.rare.as_ref().map_or(&[], |rare| &rare.pages)
    }

    /// What the file held when the stamp was last fresh. After a merge this differs from `hash`,
    /// which then names the text that the session expects, although the file never held it.
    pub(crate) fn origin(&self) -> Hash {
        self.rare.as_ref().map_or(self.hash, |rare| rare.origin)
    }

    /// The stamp after seeing these `places` of a text with `total` lines, besides the `earlier`
    /// pages.
    pub(crate) fn with_page(
        hash: Hash,
        earlier: &[Range<u64>],
        places: Range<u64>,
        total: u64,
    ) -> Self {
        let mut pages = earlier.to_vec();
        pages.push(places);
        pages.retain(|page| !page.is_empty());
        pages.sort_by_key(|page| page.start);
        pages.dedup_by(|next, page| {
            let touches = next.start <= page.end;
            if touches {
                page.end = page.end.max(next.end);
            }
            touches
        });
        let all = place(1, 1).zip(place(total + 1, 1));
        match total == 0 || pages.iter().any(|page| Some((page.start, page.end)) == all) {
            true => Self::new(hash, true),
            false => Self::new(hash, false).with(pages, hash),
        }
    }
}

/// Microseconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)
}

/// Like [`now`], for the moment that was `age` ago.
pub(crate) fn ago(age: Duration) -> u64 {
    now().saturating_sub(age.as_micros().try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_add_up_in_any_order_but_not_over_a_gap() {
        let hash = Hash::of(b"");
        let at = |lines: Range<u64>| place(lines.start, 1).unwrap()..place(lines.end, 1).unwrap();
        let mut stamp = Stamp::new(hash, false);
        for lines in [7..10, 1..3, 5..5, 2..5, 6..8] {
            stamp = Stamp::with_page(hash, stamp.pages(), at(lines), 9);
            assert!(!stamp.whole);
        }
        assert_eq!(stamp.pages(), [at(1..5), at(6..10)]);
        assert!(Stamp::with_page(hash, stamp.pages(), at(5..6), 9).whole);
    }
}
