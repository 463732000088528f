//! Finding the lines that differ between two texts, within a fixed amount of work.
//!
//! Large regions are split at text that occurs once on each side, which needs no table of
//! lines. What remains goes to Myers' algorithm. A region that would cost too much is reported
//! as one change, which is coarse but correct.

use std::collections::VecDeque;

use memchr::memmem::Finder;
use similar::{Algorithm, DiffOp};

use super::lines;
use super::span::{self, Span, common_prefix, common_suffix};

/// A region with more bytes than this is split if it can be.
const SPLIT_ABOVE: usize = 128 << 10;
/// The most lines, of both sides together, that Myers' algorithm is given at once.
const MAX_LINES: usize = 1 << 18;
/// How many steps all runs of Myers' algorithm for one comparison may take, roughly.
const MYERS_BUDGET: usize = 1 << 27;
/// How many times over the search for places to split may read the texts.
const SPLIT_PASSES: usize = 48;

/// The byte ranges in which `old` and `new` differ. They may be any bytes, text or not.
pub fn spans(old: &[u8], new: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    for change in Comparer::new(old, new).all() {
        span::push(&mut spans, change.trimmed(old, new));
    }
    spans
}

/// Compares regions of two texts, with one budget for all of them.
pub(super) struct Comparer<'a> {
    old: &'a [u8],
    new: &'a [u8],
    myers_budget: usize,
    split_budget: usize,
    changes: VecDeque<Span>,
}

impl<'a> Comparer<'a> {
    pub fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        Comparer {
            old,
            new,
            myers_budget: MYERS_BUDGET,
            split_budget: (old.len() + new.len()).saturating_mul(SPLIT_PASSES),
            changes: VecDeque::new(),
        }
    }

    /// The runs of whole lines that differ between the two texts.
    pub fn all(self) -> Vec<Span> {
        let whole = Span::whole(self.old, self.new);
        self.within([whole])
    }

    /// Like [`Self::all`], for texts that are known to be equal outside `regions`. Those hold whole
    /// lines.
    pub fn within(mut self, regions: impl IntoIterator<Item = Span>) -> Vec<Span> {
        for region in regions {
            self.compare(&region);
        }
        self.changes.into()
    }

    /// Like [`Self::within`], but holds the changes of only one region at a time, as a
    /// `replace_all` can have millions.
    pub fn one_by_one(mut self, regions: impl Iterator<Item = Span>) -> impl Iterator<Item = Span> {
        let mut regions = regions.fuse();
        std::iter::from_fn(move || {
            // The last change is held back, because the next region may extend it.
            while self.changes.len() < 2
                && let Some(region) = regions.next()
            {
                self.compare(&region);
            }
            self.changes.pop_front()
        })
    }

    fn compare(&mut self, region: &Span) {
        let region = self.without_equal_ends(region);
        let (old, new) = region.of(self.old, self.new);
        let one_line = |text| lines::end_of(text, 0) == text.len();
        if old.is_empty() || new.is_empty() || (one_line(old) && one_line(new)) {
            self.record(region);
        } else if let Some(halves) = self.split(&region) {
            halves.iter().for_each(|half| self.compare(half));
        } else if self.myers_budget > 0 && lines::count(old) + lines::count(new) <= MAX_LINES {
            self.run_myers(&region);
        } else {
            self.record(region);
        }
    }

    fn record(&mut self, change: Span) {
        match self.changes.back_mut() {
            _ if change.is_empty() => {}
            Some(last) if last.old.end == change.old.start => last.extend_to(&change),
            _ => self.changes.push_back(change),
        }
    }

    fn without_equal_ends(&self, region: &Span) -> Span {
        let (old, new) = region.of(self.old, self.new);
        let head = lines::start_of(old, common_prefix(old, new));
        let (old, new) = (&old[head..], &new[head..]);
        let mut tail = common_suffix(old, new);
        if !lines::is_boundary(old, old.len() - tail) || !lines::is_boundary(new, new.len() - tail)
        {
            tail = old.len() - lines::end_of(old, old.len() - tail);
        }
        region.shrunk(head, tail)
    }

    /// Cuts a large region in two, at lines near its middle that occur once on each side.
    fn split(&mut self, region: &Span) -> Option<[Span; 2]> {
        let (old, new) = region.of(self.old, self.new);
        let size = old.len() + new.len();
        if size <= SPLIT_ABOVE {
            return None;
        }
        // Text that has moved far would pair the wrong halves.
        let max_drift = old.len().abs_diff(new.len()) + old.len() / 8;
        // Several lines are less likely to match by chance. But where changes are dense, only
        // single lines are unchanged.
        for min_len in [256, 0] {
            for sixteenths in [8, 7, 9, 6, 10, 4, 12] {
                self.split_budget = self.split_budget.checked_sub(size)?;
                let start = lines::end_of(old, old.len() / 16 * sixteenths);
                let end = lines::end_of(old, old.len().min(start + min_len));
                let landmark = Finder::new(&old[start - 1..end]);
                let Some(found) = find_only(&landmark, new).map(|newline| newline + 1) else {
                    continue;
                };
                if start < end
                    && found.abs_diff(start) <= max_drift
                    && find_only(&landmark, old).is_some()
                {
                    let (old_cut, new_cut) = (region.old.start + start, region.new.start + found);
                    let before =
                        Span { old: region.old.start..old_cut, new: region.new.start..new_cut };
                    let after = Span { old: old_cut..region.old.end, new: new_cut..region.new.end };
                    return Some([before, after]);
                }
            }
        }
        None
    }

    fn run_myers(&mut self, region: &Span) {
        let (old, new) = region.of(self.old, self.new);
        let old: Vec<&[u8]> = lines::split(old).collect();
        let new: Vec<&[u8]> = lines::split(new).collect();
        let bytes = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
        let (mut old_at, mut new_at) = (region.old.start, region.new.start);
        let mut changed = 0;
        for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            let (removed, added) = (&old[op.old_range()], &new[op.new_range()]);
            let span =
                Span { old: old_at..old_at + bytes(removed), new: new_at..new_at + bytes(added) };
            (old_at, new_at) = (span.old.end, span.new.end);
            if !matches!(op, DiffOp::Equal { .. }) {
                changed += removed.len() + added.len();
                self.record(span);
            }
        }
        // This estimates the work done. The library stops looking for the shortest diff at a depth
        // of a few hundred changes.
        self.myers_budget = self.myers_budget.saturating_sub(changed * changed.min(256));
    }
}

/// Where `needle` is in `text`, if it is there exactly once, counting overlapping occurrences.
pub(super) fn find_only(needle: &Finder, text: &[u8]) -> Option<usize> {
    let at = needle.find(text)?;
    needle.find(text.get(at + 1..)?).is_none().then_some(at)
}
