//! Finding lines in bytes. Only LF endings a line; a CR before it is part of the ending.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr_iter};

/// The lines of `text`, each with its ending.
pub(super) fn split(mut text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let line;
        (line, text) = text.split_at(end_of(text, 0));
        (!line.is_empty()).then_some(line)
    })
}

pub(super) fn newlines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count()
}

/// How many lines `text` has, counting a last one with no ending.
pub(super) fn count(text: &[u8]) -> usize {
    newlines(text) + usize::from(!is_boundary(text, text.len()))
}

/// The number, from 1, of the line that holds `at`.
pub(super) fn number_at(text: &[u8], at: usize) -> u64 {
    newlines(&text[..at]) as u64 + 1
}

/// Whether `at` is the start of the text or follows a line ending.
pub(super) fn is_boundary(text: &[u8], at: usize) -> bool {
    at == 0 || text[at - 1] == b'\n'
}

/// Where the line that holds `at` starts.
pub(super) fn start_of(text: &[u8], at: usize) -> usize {
    back(text, at, 0)
}

/// Where the line that holds `at` ends, after its ending.
pub(super) fn end_of(text: &[u8], at: usize) -> usize {
    memchr(b'\n', &text[at..]).map_or(text.len(), |found| at + found + 1)
}

/// The start of the line `lines` above the one that holds `at`.
pub(super) fn back(text: &[u8], at: usize, lines: usize) -> usize {
    let mut endings = memrchr_iter(b'\n', &text[..at]);
    endings.nth(lines).map_or(0, |found| found + 1)
}

/// The position after the next `lines` line endings from `at`, or the end of the text.
pub(super) fn forward(text: &[u8], mut at: usize, mut lines: usize) -> usize {
    // Counting line endings is much faster than visiting each. A block of fewer bytes than `lines`
    // cannot hold the last of them.
    while lines > 256 && at < text.len() {
        let end = text.len().min(at.saturating_add(lines - 1));
        (lines, at) = (lines - newlines(&text[at..end]), end);
    }
    let Some(skipped) = lines.checked_sub(1) else {
        return at;
    };
    let mut endings = memchr_iter(b'\n', &text[at..]);
    endings.nth(skipped).map_or(text.len(), |end| at + end + 1)
}

/// `line` without its ending.
pub(super) fn body(line: &[u8]) -> &[u8] {
    match line {
        [body @ .., b'\r', b'\n'] | [body @ .., b'\n'] => body,
        body => body,
    }
}

/// The spaces and tabs with which `line` starts.
pub(super) fn indentation(line: &[u8]) -> &[u8] {
    let width = line.iter().take_while(|b| matches!(b, b' ' | b'\t'));
    &line[..width.count()]
}

pub(super) fn is_blank(text: &[u8]) -> bool {
    text.trim_ascii_start().is_empty()
}

/// Whether `at` is in the middle of a UTF-8 character.
pub(super) fn splits_char(text: &[u8], at: usize) -> bool {
    text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80)
}

/// The start of the UTF-8 character that holds `at`.
pub(super) fn char_start(text: &[u8], at: usize) -> usize {
    let mut candidates = (at.saturating_sub(3)..=at).rev();
    candidates.find(|&i| !splits_char(text, i)).unwrap_or(at)
}

/// The bytes of line `number`, from 1, if the text has so many lines.
pub(super) fn numbered(text: &[u8], number: usize) -> Option<Range<usize>> {
    let start = forward(text, 0, number.checked_sub(1)?);
    (start < text.len()).then(|| start..end_of(text, start))
}

/// A text with an index of its lines, which count from 1. Line 0 and the line after the last are
/// empty, and stand for the start and the end of the text.
pub(super) struct Table<'a> {
    pub text: &'a [u8],
    starts: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        let mut starts = Vec::with_capacity(count(text) + 3);
        starts.extend([0, 0]);
        starts.extend(memchr_iter(b'\n', text).map(|at| at + 1).filter(|at| *at < text.len()));
        starts.resize(starts.len() + 2 - usize::from(text.is_empty()), text.len());
        Table { text, starts }
    }

    /// The number of the line after the last.
    pub fn end(&self) -> usize {
        self.starts.len() - 2
    }

    pub fn line(&self, number: usize) -> &'a [u8] {
        self.slice(number..number + 1)
    }

    pub fn slice(&self, lines: Range<usize>) -> &'a [u8] {
        &self.text[self.bytes(lines)]
    }

    /// Where `lines` are in the text. Lines past its end are left out.
    pub fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        let start = |number: usize| self.starts.get(number).copied().unwrap_or(self.text.len());
        start(lines.start)..start(lines.end)
    }

    pub fn is_blank(&self, number: usize) -> bool {
        is_blank(self.line(number))
    }

    /// `lines` without the blank ones at both ends.
    pub fn filled(&self, lines: Range<usize>) -> Range<usize> {
        let mut filled = lines.clone().filter(|number| !self.is_blank(*number));
        let first = filled.next();
        first.map_or(lines.start..lines.start, |first| {
            first..filled.next_back().unwrap_or(first) + 1
        })
    }
}
