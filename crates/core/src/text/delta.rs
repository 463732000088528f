//! A compact record of a change, which can be applied in both directions.
//!
//! # Format
//!
//! Deltas are stored, so this format is stable. A number is an unsigned LEB128, and a string is
//! a number followed by that many bytes.
//!
//! | field | type | meaning |
//! | --- | --- | --- |
//! | version | byte | 2. Version 1 lacks the extents and each piece's `block` |
//! | locatable | byte | 1 if each piece's window occurs exactly once in the new bytes, else 0 |
//! | old length | number | the size of the old bytes |
//! | extents | number | how many follow: the lines that the change's edits or hunks matched |
//! | each extent | 4 numbers | its first old line and their count, and the same for the new lines |
//! | pieces | | any number of them, in the order of the file |
//! | checksum | 4 bytes | the start of the BLAKE3 hash of everything before it |
//!
//! | field of a piece | type | meaning |
//! | --- | --- | --- |
//! | gap | number | how many equal bytes lie between the piece before and this one |
//! | removed | string | the old bytes |
//! | added | string | the new bytes |
//! | before, after | strings | only if locatable: the bytes around `added` in the new bytes |
//! | block | string | only if locatable: a digest of the lines that head the blocks around it |
//!
//! A piece's window is `before`, `added` and `after` together.

use std::ops::Range;

use memchr::memmem::Finder;

use super::compare::find_only;
use super::{Extent, Span, lines, outline};

const VERSION: u8 = 2;
const CHECKSUM_LEN: usize = 4;
/// Whole lines of context on each side, besides the rest of the changed line.
const CONTEXT_LINES: usize = 2;
const MAX_CONTEXT_LEN: usize = 256;
const MAX_WINDOWS: usize = 64;
/// How many bytes may be searched to show that the windows are unique.
const SEARCH_BUDGET: usize = 8 << 20;

/// Records the change from `old` to `new`, which differ in `spans`. `matched` has the lines that
/// its edits or hunks matched.
pub fn encode(old: &[u8], new: &[u8], spans: &[Span], matched: &[Extent]) -> Vec<u8> {
    encode_with(old, new, spans, matched, unique_windows(new, spans))
}

/// As [`encode`], but with none of the bytes around the change. [`revert_within`] cannot use it.
pub fn encode_bare(old: &[u8], new: &[u8], spans: &[Span], matched: &[Extent]) -> Vec<u8> {
    encode_with(old, new, spans, matched, None)
}

fn encode_with(
    old: &[u8],
    new: &[u8],
    spans: &[Span],
    matched: &[Extent],
    windows: Option<Vec<(Span, Range<usize>)>>,
) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    out.extend([VERSION, u8::from(windows.is_some())]);
    put_number(&mut out, old.len());
    put_number(&mut out, matched.len());
    for lines in matched.iter().flat_map(|extent| [&extent.old, &extent.new]) {
        put_number(&mut out, lines.start);
        put_number(&mut out, lines.len());
    }
    let mut done = 0;
    let mut put_piece = |span: &Span, context: &[&[u8]]| {
        put_number(&mut out, span.old.start - done);
        done = span.old.end;
        let (removed, added) = span.of(old, new);
        for string in [removed, added].iter().chain(context) {
            put_number(&mut out, string.len());
            out.extend_from_slice(string);
        }
    };
    match windows {
        Some(windows) => windows.iter().for_each(|(span, window)| {
            let before = &new[window.start..span.new.start];
            let block = outline::digest(new, span.new.start);
            put_piece(span, &[before, &new[span.new.end..window.end], &block]);
        }),
        None => spans.iter().for_each(|span| put_piece(span, &[])),
    }
    let checksum = checksum(&out);
    out.extend(checksum);
    out
}

/// The new bytes, or `None` if `delta` is damaged or does not fit `old`.
pub fn forward(delta: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let delta = Delta::parse(delta).filter(|delta| delta.old_len == old.len())?;
    replace(old, delta.pieces.iter().map(|it| (it.gap, it.removed, it.added)))
}

/// The old bytes, or `None` if `delta` is damaged or does not fit `new`.
pub fn backward(delta: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let delta = Delta::parse(delta)?;
    replace(new, delta.pieces.iter().map(|it| (it.gap, it.added, it.removed)))
        .filter(|old| old.len() == delta.old_len)
}

/// The lines that the change matched, if they were recorded.
pub fn matched(delta: &[u8]) -> Vec<Extent> {
    Delta::parse(delta).map(|delta| delta.matched).unwrap_or_default()
}

/// What the change removed and what it added, each with the lines around it that are recorded.
pub fn sides(delta: &[u8]) -> Option<[Vec<u8>; 2]> {
    let pieces = Delta::parse(delta)?.pieces;
    let side = |is_new: bool| {
        let windows = pieces
            .iter()
            .map(|it| [it.before, if is_new { it.added } else { it.removed }, it.after].concat());
        windows.collect::<Vec<_>>().join(&b'\n')
    };
    Some([side(false), side(true)])
}

/// Takes the change back inside `current`, which has changed in other ways since.
///
/// Each piece is found by the lines around it. Those must have been unique right after the change.
/// They must also still be unique, unchanged, in the same order and in the same blocks. Otherwise
/// the answer is `None`.
pub fn revert_within(delta: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    let delta = Delta::parse(delta).filter(|delta| delta.locatable)?;
    let mut located = Vec::new();
    let (mut done, mut old_end) = (0, 0usize);
    for piece in &delta.pieces {
        let window = [piece.before, piece.added, piece.after].concat();
        let start = find_only(&Finder::new(&window), current)?;
        let old_start = old_end.checked_add(piece.gap)?;
        old_end = old_start.checked_add(piece.removed.len())?;
        // If the start or end of the file cut the context short, the piece must still be at that
        // edge, or else the context must reach to a line boundary.
        let start_holds = old_start > piece.before.len()
            || start == 0
            || (piece.before.contains(&b'\n') && lines::is_boundary(current, start));
        let end_holds = old_end.checked_add(piece.after.len())? < delta.old_len
            || start + window.len() == current.len()
            || piece.after.ends_with(b"\n");
        let at = start + piece.before.len();
        let block_holds = piece.block.is_empty() || piece.block == outline::digest(current, at);
        if !start_holds || !end_holds || !block_holds {
            return None;
        }
        located.push((at.checked_sub(done)?, piece.added, piece.removed));
        done = at + piece.added.len();
    }
    replace(current, located.into_iter())
}

/// Pairs each span with its window in `new`, and joins those that overlap. It gives `None` if a
/// window is not unique, or if there are too many to check.
fn unique_windows(new: &[u8], spans: &[Span]) -> Option<Vec<(Span, Range<usize>)>> {
    let max_windows = MAX_WINDOWS.min(SEARCH_BUDGET / new.len().max(1));
    if spans.len() > 4 * MAX_WINDOWS {
        return None;
    }
    let mut windows: Vec<(Span, Range<usize>)> = Vec::new();
    for span in spans {
        let floor = span.new.start.saturating_sub(MAX_CONTEXT_LEN);
        let above = &new[floor..span.new.start];
        // The newline before the first line is included, so that it is matched as a whole.
        let start = floor + lines::back(above, above.len(), CONTEXT_LINES).saturating_sub(1);
        let ceiling = new.len().min(span.new.end + MAX_CONTEXT_LEN);
        let end = lines::forward(&new[..ceiling], span.new.end, CONTEXT_LINES + 1);
        match windows.last_mut() {
            Some((last, window)) if span.new.start < window.end || start < last.new.end => {
                last.extend_to(span);
                window.end = end;
            }
            _ => windows.push((span.clone(), start..end)),
        }
    }
    let are_unique = || windows.iter().all(|(span, window)| is_unique(new, window, span.new.start));
    (windows.len() <= max_windows && are_unique()).then_some(windows)
}

/// Whether the bytes `window` of `text` occur nowhere else in it. The change is at `changed`.
///
/// In a small file, preparing a search for a long text takes longer than the search itself. So this
/// looks for a short sample around the change, and compares the window wherever that occurs.
fn is_unique(text: &[u8], window: &Range<usize>, changed: usize) -> bool {
    const SAMPLE_LEN: usize = 32;
    const MAX_COMPARISONS: usize = 256;
    const SMALL_FILE_LEN: usize = 64 << 10;
    let whole = &text[window.clone()];
    if whole.len() == text.len() {
        return true;
    } else if text.len() > SMALL_FILE_LEN {
        return find_only(&Finder::new(whole), text).is_some();
    }
    let len = whole.len().min(SAMPLE_LEN);
    let offset = (changed - window.start).saturating_sub(len / 2).min(whole.len() - len);
    let sample = Finder::new(&whole[offset..offset + len]);
    let mut from = 0;
    for _ in 0..MAX_COMPARISONS {
        let rest = text.get(from + offset..);
        let Some(start) = rest.and_then(|rest| sample.find(rest)).map(|at| from + at) else {
            return true;
        };
        if start != window.start && text[start..].starts_with(whole) {
            return false;
        }
        from = start + 1;
    }
    find_only(&Finder::new(whole), text).is_some()
}

/// Applies `steps` to a text. Each has how many bytes to keep, the bytes expected next, and their
/// replacement.
fn replace<'a>(
    mut rest: &[u8],
    steps: impl Iterator<Item = (usize, &'a [u8], &'a [u8])> + Clone,
) -> Option<Vec<u8>> {
    let added: usize = steps.clone().map(|step| step.2.len()).sum();
    let removed: usize = steps.clone().map(|step| step.1.len()).sum();
    let mut out = Vec::with_capacity(rest.len().checked_sub(removed)? + added);
    for (gap, expected, replacement) in steps {
        let (kept, changed) = rest.split_at_checked(gap)?;
        rest = changed.strip_prefix(expected)?;
        out.extend_from_slice(kept);
        out.extend_from_slice(replacement);
    }
    out.extend_from_slice(rest);
    Some(out)
}

struct Delta<'a> {
    locatable: bool,
    old_len: usize,
    matched: Vec<Extent>,
    pieces: Vec<Piece<'a>>,
}

struct Piece<'a> {
    gap: usize,
    removed: &'a [u8],
    added: &'a [u8],
    before: &'a [u8],
    after: &'a [u8],
    block: &'a [u8],
}

impl<'a> Delta<'a> {
    fn parse(delta: &'a [u8]) -> Option<Self> {
        let (body, stored) = delta.split_last_chunk()?;
        let [version @ 1..=VERSION, locatable @ (0 | 1), rest @ ..] = body else {
            return None;
        };
        if checksum(body) != *stored {
            return None;
        }
        let (locatable, rest) = (*locatable == 1, &mut &*rest);
        let context = |rest: &mut &'a [u8]| match locatable {
            true => take_string(rest),
            false => Some(&[][..]),
        };
        let old_len = take_number(rest)?;
        let mut matched = Vec::new();
        for _ in 0..if *version == 1 { 0 } else { take_number(rest)? } {
            matched.push(Extent { old: take_lines(rest)?, new: take_lines(rest)? });
        }
        let mut pieces = Vec::new();
        while !rest.is_empty() {
            pieces.push(Piece {
                gap: take_number(rest)?,
                removed: take_string(rest)?,
                added: take_string(rest)?,
                before: context(rest)?,
                after: context(rest)?,
                block: if *version == 1 { &[] } else { context(rest)? },
            });
        }
        Some(Delta { locatable, old_len, matched, pieces })
    }
}

fn checksum(body: &[u8]) -> [u8; CHECKSUM_LEN] {
    let hash = blake3::hash(body);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

fn put_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_number(rest: &mut &[u8]) -> Option<usize> {
    let mut number = 0u64;
    for shift in (0..63).step_by(7) {
        let byte = rest.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return number.try_into().ok();
        }
    }
    None
}

fn take_lines(rest: &mut &[u8]) -> Option<Range<usize>> {
    let start = take_number(rest)?;
    Some(start..start.checked_add(take_number(rest)?)?)
}

fn take_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_number(rest)?;
    rest.split_off(..len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_unique_exactly_if_a_plain_search_finds_it_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            // A rare `b` among many `a` gives samples that occur often, and overlapping matches.
            let text =
                Vec::from_iter((0..rng.usize(1..900)).map(|_| b'a' + u8::from(rng.u8(..) < 3)));
            let start = rng.usize(..text.len());
            let window = start..rng.usize(start + 1..=text.len().min(start + 200));
            let count =
                text.windows(window.len()).filter(|it| **it == text[window.clone()]).count();
            assert_eq!(is_unique(&text, &window, rng.usize(start..=window.end)), count == 1);
        }
    }
}
