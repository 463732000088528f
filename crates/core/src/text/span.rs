//! The ranges in which two texts differ.

use std::ops::Range;

use memchr::memchr;

use super::lines;

/// A range of the old bytes and the range of the new bytes that took its place.
///
/// A list of spans is sorted and disjoint, and all bytes between its spans are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The range in the old bytes.
    pub old: Range<usize>,
    /// The range in the new bytes.
    pub new: Range<usize>,
}

impl Span {
    pub(super) fn whole(old: &[u8], new: &[u8]) -> Span {
        Span { old: 0..old.len(), new: 0..new.len() }
    }

    pub(super) fn reversed(&self) -> Span {
        Span { old: self.new.clone(), new: self.old.clone() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }

    /// The bytes of both sides.
    pub(super) fn of<'a>(&self, old: &'a [u8], new: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        (&old[self.old.clone()], &new[self.new.clone()])
    }

    /// Grows to the end of `later`, taking in the equal bytes between the two.
    pub(super) fn extend_to(&mut self, later: &Span) {
        self.old.end = later.old.end;
        self.new.end = later.new.end;
    }

    /// Drops `head` bytes from the start of both sides and `tail` from their end.
    pub(super) fn shrunk(&self, head: usize, tail: usize) -> Span {
        Span {
            old: self.old.start + head..self.old.end - tail,
            new: self.new.start + head..self.new.end - tail,
        }
    }

    /// Drops what both sides have in common at their start and end, without splitting a character.
    pub(super) fn trimmed(&self, old: &[u8], new: &[u8]) -> Span {
        let (old, new) = self.of(old, new);
        let head = common_prefix(old, new);
        let head = lines::char_start(old, head).min(lines::char_start(new, head));
        let mut tail = common_suffix(&old[head..], &new[head..]);
        while tail > 0 && lines::splits_char(old, old.len() - tail) {
            tail -= 1;
        }
        self.shrunk(head, tail)
    }
}

/// Comparing blocks first lets `memcmp` do most of the work.
const BLOCK: usize = 256;

fn equal_count<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let known = BLOCK * equal_count(a.chunks_exact(BLOCK), b.chunks_exact(BLOCK));
    known + equal_count(a[known..].iter(), b[known..].iter())
}

pub(super) fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let known = BLOCK * equal_count(a.rchunks_exact(BLOCK), b.rchunks_exact(BLOCK));
    let (a, b) = (&a[..a.len() - known], &b[..b.len() - known]);
    known + equal_count(a.iter().rev(), b.iter().rev())
}

/// Adds `span` to the end of a list.
///
/// Once the list is very long, two spans are joined if that takes less memory than keeping both.
/// The gap between them then counts twice, since a delta stores it for the old and the new side.
pub(super) fn push(spans: &mut Vec<Span>, span: Span) {
    const EXACT_SPANS: usize = 1 << 16;
    let joined_gap = if spans.len() < EXACT_SPANS { 0 } else { size_of::<Span>() / 2 };
    match spans.last_mut() {
        _ if span.is_empty() => {}
        Some(last) if span.old.start - last.old.end <= joined_gap => last.extend_to(&span),
        _ => spans.push(span),
    }
}

/// The spans from A to C, given those from A to B and those from B to C.
pub(super) fn compose(first: &[Span], second: &[Span]) -> Vec<Span> {
    let mut composed = Vec::with_capacity(first.len() + second.len());
    let (mut first, mut second) = (first.iter().peekable(), second.iter().peekable());
    // The last pair of positions known to correspond in B and A, and the last such pair in B and C.
    let (mut to_a, mut to_c) = ((0, 0), (0, 0));
    let map = |(in_b, other): (usize, usize), at: usize| other + (at - in_b);
    loop {
        let starts =
            [first.peek().map(|span| span.new.start), second.peek().map(|span| span.old.start)];
        let Some(mut end) = starts.into_iter().flatten().min() else {
            return composed;
        };
        let (old_start, new_start) = (map(to_a, end), map(to_c, end));
        loop {
            if let Some(span) = first.next_if(|span| span.new.start <= end) {
                to_a = (span.new.end, span.old.end);
            } else if let Some(span) = second.next_if(|span| span.old.start <= end) {
                to_c = (span.old.end, span.new.end);
            } else {
                break;
            }
            end = end.max(to_a.0).max(to_c.0);
        }
        let span = Span { old: old_start..map(to_a, end), new: new_start..map(to_c, end) };
        push(&mut composed, span);
    }
}

/// Widens spans to whole lines on both sides, joining those that share a line.
pub(super) fn whole_lines(old: &[u8], new: &[u8], spans: &[Span]) -> impl Iterator<Item = Span> {
    let mut spans = spans.iter().peekable();
    std::iter::from_fn(move || {
        let mut region = spans.next()?.clone();
        let head = region.old.start - lines::start_of(old, region.old.start);
        region.old.start -= head;
        region.new.start -= head;
        while !lines::is_boundary(old, region.old.end) || !lines::is_boundary(new, region.new.end) {
            let equal_end = spans.peek().map_or(old.len(), |next| next.old.start);
            let equal = &old[region.old.end..equal_end];
            let newline = memchr(b'\n', equal);
            if let Some(next) = spans.next_if(|_| newline.is_none()) {
                region.extend_to(next);
                continue;
            }
            let tail = newline.map_or(equal.len(), |at| at + 1);
            region.old.end += tail;
            region.new.end += tail;
            break;
        }
        Some(region)
    })
}

/// Where position `at` of the old text is in the new text. A position inside a span maps to the
/// start of that span.
pub(super) fn map(spans: impl IntoIterator<Item = Span>, at: usize) -> usize {
    match spans.into_iter().take_while(|span| span.old.start <= at).last() {
        Some(span) if at < span.old.end => span.new.start,
        Some(span) => span.new.end + (at - span.old.end),
        None => at,
    }
}
