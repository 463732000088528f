//! A short stand-in for a large text, made of only the lines that matter to some edits.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

use super::{Span, lines, span};

/// The line that stands for the lines that are left out. No match crosses it, as it holds a NUL.
const SEPARATOR: &[u8] = b"\0\n";

/// How much text is needed on each side of a place: at least so many lines, and so many bytes.
pub(super) type Margin = (usize, usize);

/// Some runs of whole lines from a source text, with a separator wherever lines are left out.
pub(super) struct Condensed<'a> {
    text: Cow<'a, [u8]>,
    /// Each run as it was in the source (`old`) and as it is in `text` (`new`).
    parts: Vec<Span>,
    /// For each run, what to add to a position in it to get the position in the source. That stays
    /// the same when both texts are changed alike. The addition wraps around.
    offsets: Vec<usize>,
}

/// The whole lines around each of `positions`, or `None` if they are much of the text.
pub(super) fn regions(
    text: &[u8],
    positions: impl Iterator<Item = usize>,
    margin: Margin,
) -> Option<Vec<Range<usize>>> {
    let mut room = text.len() / 4;
    let region = |at: usize| {
        // The search for line endings stops here, as one line may be the whole file.
        let near = at.saturating_sub(room + 1)..text.len().min(at + room + 1);
        let offset = at - near.start;
        let found = widened(&text[near.clone()], offset..offset, margin);
        room = room.checked_sub(found.len())?;
        Some(near.start + found.start..near.start + found.end)
    };
    positions.map(region).collect()
}

/// The whole lines that hold `range` and its margin.
fn widened(text: &[u8], range: Range<usize>, (lines, bytes): Margin) -> Range<usize> {
    let start = lines::back(text, range.start.saturating_sub(bytes), lines);
    start..lines::forward(text, text.len().min(range.end + bytes), lines + 1)
}

impl<'a> Condensed<'a> {
    /// A stand-in that leaves nothing out.
    pub fn whole(source: &'a [u8]) -> Self {
        Condensed { text: Cow::Borrowed(source), parts: Vec::new(), offsets: Vec::new() }
    }

    /// Keeps the `regions` of `source`, which hold whole lines, in any order, and may overlap.
    pub fn of(source: &[u8], mut regions: Vec<Range<usize>>) -> Self {
        regions.sort_unstable_by_key(|region| region.start);
        regions.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        let (mut text, mut parts) = (Vec::new(), Vec::<Span>::new());
        for region in regions {
            if region.start > 0 {
                text.extend_from_slice(SEPARATOR);
            }
            let start = text.len();
            text.extend_from_slice(&source[region.clone()]);
            parts.push(Span { old: region, new: start..text.len() });
        }
        if parts.last().is_none_or(|last| last.old.end < source.len()) {
            text.extend_from_slice(SEPARATOR);
        }
        let offsets = parts.iter().map(|it| it.old.start.wrapping_sub(it.new.start)).collect();
        Condensed { text: Cow::Owned(text), parts, offsets }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.text, Cow::Borrowed(_))
    }

    /// Whether nothing is left out within the `margin` of `range`.
    pub fn has_margin(&self, range: &Range<usize>, margin: Margin) -> bool {
        memchr(0, &self.text[widened(&self.text, range.clone(), margin)]).is_none()
    }

    fn offset_at(&self, at: usize) -> usize {
        let passed = self.parts.partition_point(|part| part.new.start <= at);
        self.offsets[..passed].last().copied().unwrap_or(0)
    }

    /// Where `range`, which crosses no separator, is in the source.
    pub fn to_source(&self, range: &Range<usize>) -> Range<usize> {
        moved(range, self.offset_at(range.start))
    }

    /// The spans of a change to this text, as they would be for the same change to the source.
    pub fn spans_in_source(&self, spans: &[Span]) -> Vec<Span> {
        let in_source = |span: &Span| {
            let offset = self.offset_at(span.old.start);
            Span { old: moved(&span.old, offset), new: moved(&span.new, offset) }
        };
        spans.iter().map(in_source).collect()
    }

    /// Takes on a changed `text`, whose `spans` each lie within one run.
    pub fn change(&mut self, text: Vec<u8>, spans: &[Span]) {
        for Span { new: part, .. } in &mut self.parts {
            let above = spans.partition_point(|span| span.old.start < part.start);
            let start = span::map(spans[..above].last().cloned(), part.start);
            let through = spans.partition_point(|span| span.old.start <= part.end);
            *part = start..span::map(spans[..through].last().cloned(), part.end);
        }
        self.text = Cow::Owned(text);
    }

    /// What has to be replaced in the source to give it all the changes that this text has had.
    pub fn replacements(&self) -> Vec<(Range<usize>, &[u8])> {
        self.parts.iter().map(|part| (part.old.clone(), &self.text[part.new.clone()])).collect()
    }
}

fn moved(range: &Range<usize>, offset: usize) -> Range<usize> {
    range.start.wrapping_add(offset)..range.end.wrapping_add(offset)
}
