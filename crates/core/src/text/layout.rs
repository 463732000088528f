//! The parts of a change that only lay text out differently, as a formatter does.

use super::compare::Comparer;
use super::{Span, lines};

/// The characters besides whitespace that formatters add and remove. Operators are not among them.
const PUNCTUATION: &[u8] = b",;(){}'\"\\";

/// One line, as far as formatting is concerned.
struct Line {
    len: usize,
    /// The line without its whitespace and without such punctuation.
    words: Vec<u8>,
    /// How many parentheses and braces it opens, and how many double quotes it has.
    counts: [isize; 3],
}

impl Line {
    fn of(line: &[u8]) -> Self {
        let count = |byte| memchr::memchr_iter(byte, line).count() as isize;
        let is_word = |byte: &u8| !byte.is_ascii_whitespace() && !PUNCTUATION.contains(byte);
        Self {
            len: line.len(),
            words: line.iter().copied().filter(is_word).collect(),
            counts: [count(b'(') - count(b')'), count(b'{') - count(b'}'), count(b'"')],
        }
    }
}

/// The change from `old` to `new`, in spans of whole lines.
#[derive(Default)]
pub struct Parts {
    /// The parts that only change formatting. Each is as small as it can be while it can still be
    /// made without the others.
    pub formatting: Vec<Span>,
    /// All the rest.
    pub content: Vec<Span>,
}

/// Splits a change into its formatting and the rest.
pub fn parts(old: &[u8], new: &[u8]) -> Parts {
    if old.contains(&0) || new.contains(&0) {
        return Parts { content: vec![Span::whole(old, new)], ..Parts::default() };
    }
    let mut parts = Parts::default();
    for mut hunk in Comparer::new(old, new).all() {
        let sides = <[_; 2]>::from(hunk.of(old, new));
        let mut sides = sides.map(|side| lines::split(side).map(Line::of).collect::<Vec<_>>());
        for [old_len, new_len] in peel(&mut sides) {
            let (old, new) = (hunk.old.start, hunk.new.start);
            (hunk.old.start, hunk.new.start) = (old + old_len, new + new_len);
            parts.formatting.push(Span { old: old..hunk.old.start, new: new..hunk.new.start });
        }
        for side in &mut sides {
            side.reverse();
            side.iter_mut().for_each(|line| line.words.reverse());
        }
        let first = parts.formatting.len();
        for [old_len, new_len] in peel(&mut sides) {
            let (old, new) = (hunk.old.end, hunk.new.end);
            (hunk.old.end, hunk.new.end) = (old - old_len, new - new_len);
            parts.formatting.push(Span { old: hunk.old.end..old, new: hunk.new.end..new });
        }
        parts.formatting[first..].reverse();
        parts.content.extend(Some(hunk).filter(|rest| !rest.is_empty()));
    }
    parts
}

/// Removes the lines at the start of both sides that differ only in formatting. For each such part,
/// it gives the number of bytes on each side.
fn peel(sides: &mut [Vec<Line>; 2]) -> Vec<[usize; 2]> {
    let (mut done, mut lengths) = ([0, 0], Vec::new());
    while let Some(counts) = first_part([&sides[0][done[0]..], &sides[1][done[1]..]]) {
        let bytes = |side: usize| sides[side][done[side]..][..counts[side]].iter().map(|it| it.len);
        lengths.push([0, 1].map(|side| bytes(side).sum()));
        done = [0, 1].map(|side| done[side] + counts[side]);
    }
    sides.iter_mut().zip(done).for_each(|(side, done)| drop(side.drain(..done)));
    lengths
}

/// Counts the fewest lines at the start of each side that have the same words. They must leave the
/// same brackets and quotes open, or making one part without the next would break the code.
fn first_part(sides: [&[Line]; 2]) -> Option<[usize; 2]> {
    let (mut taken, mut words, mut open) = ([0, 0], [Vec::<u8>::new(), Vec::new()], [0; 3]);
    loop {
        let next = [0, 1].map(|side| sides[side].get(taken[side]));
        let is_bare = next.map(|line| line.is_some_and(|line| line.words.is_empty()));
        let compared = words[0].len().min(words[1].len());
        let takes = match words[0].len() == words[1].len() {
            true if is_bare.contains(&true) => is_bare,
            _ => [0, 1].map(|side| words[side].len() == compared),
        };
        for (side, sign) in [(0, 1), (1, -1)].into_iter().filter(|(side, _)| takes[*side]) {
            let line = next[side]?;
            words[side].extend(&line.words);
            open.iter_mut().zip(line.counts).for_each(|(open, count)| *open += sign * count);
            taken[side] += 1;
        }
        if words[0][compared..].iter().zip(&words[1][compared..]).any(|(a, b)| a != b) {
            return None;
        } else if words[0].len() == words[1].len() && [open[0], open[1], open[2] % 2] == [0; 3] {
            return Some(taken);
        }
    }
}

/// Undoes `parts` of the change from `old` to `new` in `text`, a later state of the file. It skips
/// parts whose lines have changed since. Returns the new bytes, and the spans from `text` to them.
pub fn take_back([old, new]: [&[u8]; 2], parts: &[Span], text: &[u8]) -> (Vec<u8>, Vec<Span>) {
    let later = Comparer::new(new, text).all();
    let (mut bytes, mut spans, mut copied) = (Vec::new(), Vec::new(), 0);
    for part in parts {
        // A part that only removed lines needs the lines on both sides of it to be unchanged.
        let reach = usize::from(part.new.is_empty());
        let passed = later.partition_point(|it| it.old.end + reach <= part.new.start);
        if later.get(passed).is_some_and(|it| it.old.start < part.new.end + reach) {
            continue;
        }
        let last = later[..passed].last();
        let start = last.map_or(part.new.start, |it| it.new.end + (part.new.start - it.old.end));
        bytes.extend(&text[copied..start]);
        copied = start + part.new.len();
        spans.push(Span { old: start..copied, new: bytes.len()..bytes.len() + part.old.len() });
        bytes.extend(&old[part.old.clone()]);
    }
    bytes.extend(&text[copied..]);
    (bytes, spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatting<'a>(old: &'a str, new: &'a str) -> Vec<(&'a str, &'a str)> {
        let spans = parts(old.as_bytes(), new.as_bytes()).formatting;
        spans.into_iter().map(|span| (&old[span.old], &new[span.new])).collect()
    }

    #[test]
    fn formatting_comes_in_the_smallest_balanced_parts() {
        assert_eq!(
            formatting("f(a,b)\nx='1'\n", "f(\n  a,\n  b,\n)\n\nx = \"1\"\n"),
            [("f(a,b)\n", "f(\n  a,\n  b,\n)\n"), ("", "\n"), ("x='1'\n", "x = \"1\"\n")]
        );
        assert_eq!(
            formatting("a=1\nb=2\nc=3\n", "a = 1\nb = 5\nc = 3\n"),
            [("a=1\n", "a = 1\n"), ("c=3\n", "c = 3\n")]
        );
    }

    #[test]
    fn operators_and_half_a_pair_are_not_formatting() {
        assert_eq!(formatting("a < b\n", "a > b\n"), []);
        assert_eq!(formatting("if (a)\n  b;\nc;\n", "if (a) {\n  b;\n}\nc;\n"), []);
        assert_eq!(formatting("'''\ndoc\n'''\n", "\"\"\"\ndoc\n\"\"\"\n"), []);
    }

    #[test]
    fn only_parts_that_are_still_there_are_taken_back() {
        let change = [&b"a=1\nb=2\nc=3\n"[..], b"a = 1\nb = 2\nc = 3\n"];
        let parts = parts(change[0], change[1]).formatting;
        let (bytes, spans) = take_back(change, &parts, b"new\na = 1\nb = 5\nc = 3\n");
        assert_eq!((&bytes[..], spans.len()), (&b"new\na=1\nb = 5\nc=3\n"[..], 2));
    }
}
