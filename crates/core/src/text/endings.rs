//! Line endings: removing CRs for comparison, and giving new lines the endings of old ones.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use super::compare::Comparer;
use super::lines;

const LF: &[u8] = b"\n";
const CRLF: &[u8] = b"\r\n";

/// The position of each CR that is part of a line ending.
fn crlf_positions(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr_iter(b'\r', text).filter(|at| text.get(at + 1) == Some(&b'\n'))
}

/// Whether any line of `text` ends in CRLF.
pub fn has_crlf(text: &[u8]) -> bool {
    crlf_positions(text).next().is_some()
}

/// `text` with each CRLF turned into LF.
pub(super) fn to_lf(text: &[u8]) -> Cow<'_, [u8]> {
    if !has_crlf(text) {
        return Cow::Borrowed(text);
    }
    let mut plain = Vec::with_capacity(text.len());
    let mut copied = 0;
    for at in crlf_positions(text) {
        plain.extend_from_slice(&text[copied..at]);
        copied = at + 1;
    }
    plain.extend_from_slice(&text[copied..]);
    Cow::Owned(plain)
}

/// `text` with an ending on its last line.
pub(super) fn ended(mut text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    if !lines::is_boundary(&text, text.len()) {
        text.to_mut().push(b'\n');
    }
    text
}

pub(super) fn swapped(mut text: Vec<u8>, from: u8, to: u8) -> Vec<u8> {
    text.iter_mut().for_each(|byte| *byte = if *byte == from { to } else { *byte });
    text
}

/// Whether `text` has lines that end in CRLF and lines that end in LF alone.
pub(super) fn are_mixed(text: &[u8]) -> bool {
    has_crlf(text) && crlf_positions(text).count() != lines::newlines(text)
}

/// `text`, which has LF endings, with `ending` in the place of each.
pub(super) fn with_ending(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let mut adapted = Vec::with_capacity(text.len() + lines::newlines(text));
    lines::split(text).for_each(|line| push_line(&mut adapted, line, ending));
    adapted
}

/// The text with every LF or CRLF turned into CRLF if `crlf` is set, and into LF otherwise.
pub fn with_line_ends(text: &[u8], crlf: bool) -> Vec<u8> {
    with_ending(&to_lf(text), if crlf { CRLF } else { LF })
}

/// Chooses the endings of new lines for replacements in one text, taken in order.
pub(super) struct Endings<'a> {
    text: &'a [u8],
    /// Caches where the last line that was looked at ends, and its ending. Otherwise many
    /// replacements in one long line would each search for the same ending.
    known: Option<(usize, &'static [u8])>,
}

impl<'a> Endings<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Endings { text, known: None }
    }

    /// `new` with each LF turned into the ending of the line that it replaces or follows.
    pub fn adapt<'n>(&mut self, replaced: Range<usize>, new: &'n [u8]) -> Cow<'n, [u8]> {
        if memchr(b'\n', new).is_none() {
            return Cow::Borrowed(new);
        }
        let old = &self.text[replaced.clone()];
        let ending = match crlf_positions(old).count() {
            0 if replaced.is_empty() => self.ending_at(replaced.start.saturating_sub(1)),
            0 => self.ending_at(replaced.start),
            crlfs if crlfs == lines::newlines(old) => CRLF,
            _ => return Cow::Owned(follow_mixed(old, new)),
        };
        if ending == LF { Cow::Borrowed(new) } else { Cow::Owned(with_ending(new, ending)) }
    }

    /// The ending of the line that holds `at`, or of the line before if it has none.
    fn ending_at(&mut self, at: usize) -> &'static [u8] {
        if let Some((_, ending)) = self.known.filter(|(end, _)| at < *end) {
            return ending;
        }
        let end = lines::end_of(self.text, at);
        let ending = match memrchr(b'\n', &self.text[..end]) {
            Some(newline) if self.text[..=newline].ends_with(CRLF) => CRLF,
            _ => LF,
        };
        self.known = Some((end, ending));
        ending
    }
}

fn push_line(out: &mut Vec<u8>, line: &[u8], ending: &[u8]) {
    match line.strip_suffix(LF) {
        Some(body) => {
            out.extend_from_slice(body);
            out.extend_from_slice(ending);
        }
        None => out.extend_from_slice(line),
    }
}

/// Gives the lines of `new` the mixed endings of `old`. It takes a diff to tell which line keeps
/// which ending.
fn follow_mixed(old: &[u8], new: &[u8]) -> Vec<u8> {
    let plain = to_lf(old);
    let mut old_endings = memchr_iter(b'\n', old)
        .map(|at| if old[..=at].ends_with(CRLF) { CRLF } else { LF })
        .peekable();
    let mut ending = old_endings.peek().copied().unwrap_or(LF);
    let mut adapted = Vec::with_capacity(new.len() + lines::newlines(new));
    // Writes `new_lines` in the place of the next `old_count` lines, pairing them in order.
    let mut replace = |old_count: usize, new_lines: &[u8]| {
        let mut replaced = old_endings.by_ref().take(old_count);
        for line in lines::split(new_lines) {
            ending = replaced.next().unwrap_or(ending);
            push_line(&mut adapted, line, ending);
        }
        replaced.for_each(drop);
    };
    let mut done = 0;
    for change in Comparer::new(&plain, new).all() {
        let unchanged = &new[done..change.new.start];
        replace(lines::newlines(unchanged), unchanged);
        let (removed, added) = change.of(&plain, new);
        replace(lines::newlines(removed), added);
        done = change.new.end;
    }
    replace(usize::MAX, &new[done..]);
    adapted
}
