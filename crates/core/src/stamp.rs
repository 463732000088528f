//! What a session knows of a file.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::hash::Hash;

/// The bytes that a session last saw of a file, and how much of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub(crate) hash: Hash,
    pub(crate) whole: bool,
    /// When the stamp was last fresh, from [`now`].
    pub(crate) at: u64,
    /// Apart, because a session may hold very many stamps and few have any of this.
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

    /// The same moment's stamp on other bytes or with another extent, and with no pages.
    pub(crate) fn restated(&self, hash: Hash, whole: bool) -> Self {
        Self { hash, whole, at: self.at, rare: None }.with(Vec::new(), self.origin())
    }

    /// Sets when the stamp was last fresh.
    pub(crate) fn dated(self, at: u64) -> Self {
        Self { at, ..self }
    }

    /// The lines seen so far, sorted and apart, while that is not all of them.
    pub(crate) fn pages(&self) -> &[Range<u64>] {
        self.rare.as_ref().map_or(&[], |rare| &rare.pages)
    }

    /// What the file held when the stamp was last fresh. After a merge that is not `hash`,
    /// which then names a text that the file never held.
    pub(crate) fn origin(&self) -> Hash {
        self.rare.as_ref().map_or(self.hash, |rare| rare.origin)
    }

    /// The stamp after seeing `lines` of a content with `total` lines, besides `earlier` pages.
    pub(crate) fn with_page(
        hash: Hash,
        earlier: &[Range<u64>],
        lines: Range<u64>,
        total: u64,
    ) -> Self {
        let mut pages = earlier.to_vec();
        pages.push(lines);
        pages.retain(|page| !page.is_empty());
        pages.sort_by_key(|page| page.start);
        pages.dedup_by(|next, page| {
            let touches = next.start <= page.end;
            if touches {
                page.end = page.end.max(next.end);
            }
            touches
        });
        match total == 0 || pages.first().is_some_and(|page| page.start <= 1 && page.end > total) {
            true => Self::new(hash, true),
            false => Self::new(hash, false).with(pages, hash),
        }
    }
}

/// Microseconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)
}

/// The same for the moment that was `age` ago.
pub(crate) fn ago(age: Duration) -> u64 {
    now().saturating_sub(age.as_micros().try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_add_up_in_any_order_but_not_over_a_gap() {
        let hash = Hash::of(b"");
        let mut stamp = Stamp::new(hash, false);
        for lines in [7..10, 1..3, 5..5, 2..5, 6..8] {
            stamp = Stamp::with_page(hash, stamp.pages(), lines, 9);
            assert!(!stamp.whole);
        }
        assert_eq!(stamp.pages(), [1..5, 6..10]);
        assert!(Stamp::with_page(hash, stamp.pages(), 5..6, 9).whole);
    }
}
