//! Corresponding parts of two texts, counted in lines.
//!
//! Unlike a [`Span`], a line number does not depend on the file's encoding or line endings.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::compare::Comparer;
use super::{Span, lines, span};

/// Some lines of the old text, and the lines that took their place. Both count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[[usize; 2]; 2]", into = "[[usize; 2]; 2]")]
pub struct Extent {
    /// The lines in the old text.
    pub old: Range<usize>,
    /// The lines in the new text.
    pub new: Range<usize>,
}

impl Extent {
    /// The extent of the opposite change.
    #[must_use]
    pub fn reversed(&self) -> Extent {
        Extent { old: self.new.clone(), new: self.old.clone() }
    }
}

impl From<[[usize; 2]; 2]> for Extent {
    fn from([old, new]: [[usize; 2]; 2]) -> Self {
        Self { old: old[0]..old[1], new: new[0]..new[1] }
    }
}

impl From<Extent> for [[usize; 2]; 2] {
    fn from(Extent { old, new }: Extent) -> Self {
        [[old.start, old.end], [new.start, new.end]]
    }
}

/// Turns `regions` from bytes into line numbers. They must hold whole lines, and the texts must be
/// equal between them.
pub(super) fn in_lines(
    old: &[u8],
    new: &[u8],
    regions: impl IntoIterator<Item = Span>,
) -> impl Iterator<Item = Extent> {
    let (mut counted, mut old_line, mut new_line) = (0, 1, 1);
    let extent = move |region: Span| {
        let skipped = lines::newlines(&old[counted..region.old.start]);
        let (old_start, new_start) = (old_line + skipped, new_line + skipped);
        let (removed, added) = region.of(old, new);
        (old_line, new_line) = (old_start + lines::count(removed), new_start + lines::count(added));
        counted = region.old.end;
        Extent { old: old_start..old_line, new: new_start..new_line }
    };
    regions.into_iter().map(extent)
}

/// The lines that `spans` touch.
pub(super) fn around(old: &[u8], new: &[u8], spans: &[Span]) -> impl Iterator<Item = Extent> {
    in_lines(old, new, span::whole_lines(old, new, spans))
}

/// The runs of lines that differ between two texts with LF endings.
pub(super) fn between(old: &[u8], new: &[u8]) -> Vec<Extent> {
    in_lines(old, new, Comparer::new(old, new).all()).collect()
}

/// Whether two ranges of lines overlap. An empty range is the gap between two lines. It overlaps a
/// range that has both of those lines, and it overlaps the same gap.
pub fn touches(a: &Range<usize>, b: &Range<usize>) -> bool {
    a == b || (a.start < b.end && b.start < a.end)
}

/// Maps `lines` of the new text back through `changes`, to the lines of the old text that they came
/// from.
pub fn trace_back(changes: &[Extent], lines: &Range<usize>) -> Range<usize> {
    let map = |at: usize, inside: fn(&Extent) -> usize| {
        let passed = changes.partition_point(|it| it.new.end <= at);
        match (changes.get(passed), changes[..passed].last()) {
            (Some(change), _) if change.new.start < at => inside(change),
            (_, Some(last)) => last.old.end + (at - last.new.end),
            (_, None) => at,
        }
    };
    let start = map(lines.start, |change| change.old.start);
    start..map(lines.end, |change| change.old.end).max(start)
}

/// Maps `lines` of the old text through `changes` to the new text. Lines that were only inserted
/// among or after them are left out, so the result may have several ranges.
pub fn follow(changes: &[Extent], lines: &Range<usize>) -> Vec<Range<usize>> {
    let first = changes.partition_point(|it| it.old.end < lines.start).saturating_sub(1);
    let near = &changes[first..changes.partition_point(|it| it.old.start <= lines.end)];
    let backwards: Vec<_> = near.iter().map(Extent::reversed).collect();
    let all = trace_back(&backwards, lines);
    if lines.is_empty() {
        return vec![all];
    }
    let (mut pieces, mut start) = (Vec::new(), all.start);
    for insertion in near.iter().filter(|it| it.old.is_empty() && it.old.start > lines.start) {
        pieces.push(start..insertion.new.start);
        start = insertion.new.end;
    }
    if start < all.end || pieces.is_empty() {
        pieces.push(start..all.end);
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_traced_through_the_changes_above_and_around_them() {
        let changes = between(b"a\nb\nc\nd\n", b"x\ny\na\nB1\nB2\nc\nd\n");
        assert_eq!(changes, [Extent { old: 1..1, new: 1..3 }, Extent { old: 2..3, new: 4..6 }]);
        assert_eq!(trace_back(&changes, &(7..8)), 4..5);
        assert_eq!(trace_back(&changes, &(5..6)), 2..3);
        assert_eq!(trace_back(&changes, &(1..3)), 1..1);
    }
}
