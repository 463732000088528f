//! The loosest matching tier, which compares the caller's indentation with the file's and adapts
//! the new text to the file.

use std::collections::BTreeMap;
use std::ops::Range;

use super::refusal::Subject;
use super::{Refusal, lines};

/// The widths that a tab may stand for, the likeliest first.
const TAB_WIDTHS: [usize; 4] = [4, 2, 8, 3];
/// How many bytes on each side of a match show how the file is indented.
pub(super) const NEIGHBOURHOOD: usize = 1024;

/// The indentation of each line that is not blank.
fn indents(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let filled = lines::split(text).filter(|line| !lines::is_blank(line));
    filled.map(lines::indentation)
}

/// The indentation that each line has in the old text and in the text that it matched.
fn pairs<'a>(old: &'a [u8], matched: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let both = lines::split(old).zip(lines::split(matched));
    both.filter(|(old, matched)| !lines::is_blank(old) && !lines::is_blank(matched))
        .map(|(old, matched)| (lines::indentation(old), lines::indentation(matched)))
}

fn columns(indent: &[u8], tab_width: usize) -> isize {
    let width = |&byte: &u8| if byte == b'\t' { tab_width } else { 1 };
    indent.iter().map(width).sum::<usize>() as isize
}

/// How many columns further right `matched` is than `old`, if that is the same on every line.
fn shift(old: &[u8], matched: &[u8], tab_width: usize) -> Option<isize> {
    let mut shifts =
        pairs(old, matched).map(|(a, b)| columns(b, tab_width) - columns(a, tab_width));
    let first = shifts.next().unwrap_or(0);
    shifts.all(|shift| shift == first).then_some(first)
}

/// Whether `matched` is `old` with tabs for spaces or the reverse, or shifted as a block.
pub(super) fn corresponds(old: &[u8], matched: &[u8]) -> bool {
    TAB_WIDTHS.iter().any(|&it| shift(old, matched, it).is_some())
}

/// Whether the first indented line of `text` starts with a tab.
fn uses_tabs(text: &[u8]) -> Option<bool> {
    // An indentation of one space is usually the inside of a block comment, and not a level of
    // nesting.
    let mut levels = indents(text).filter(|indent| !matches!(indent, [] | [b' ']));
    levels.next().map(|indent| indent[0] == b'\t')
}

/// The smallest step between the lines of `text` that are indented with spaces.
fn space_step(text: &[u8]) -> Option<usize> {
    let widths = indents(text).filter(|it| !it.contains(&b'\t')).map(<[u8]>::len);
    let steps = widths.clone().zip(widths.skip(1));
    steps.map(|(a, b)| a.abs_diff(b)).filter(|&it| it > 1).min()
}

/// How the file is indented around a match.
pub(super) struct Style {
    tabs: Option<bool>,
    space_step: Option<usize>,
}

impl Style {
    pub fn around(text: &[u8], matched: &Range<usize>) -> Style {
        let end = text.len().min(matched.end + NEIGHBOURHOOD);
        let nearby = match matched.start.checked_sub(NEIGHBOURHOOD) {
            Some(start) => &text[lines::end_of(&text[..matched.start], start)..end],
            None => &text[..end],
        };
        Style { tabs: uses_tabs(nearby), space_step: space_step(nearby) }
    }

    /// Gives `new` the indentation of the file, where `old` matched `text[matched]`.
    pub fn reindent(
        &self,
        subject: Subject,
        (old, new): (&[u8], &[u8]),
        text: &[u8],
        matched: Range<usize>,
    ) -> Result<Vec<u8>, Refusal> {
        self.try_reindent(old, new, &text[matched.clone()]).ok_or_else(|| {
            let line = lines::number_at(text, matched.start);
            Refusal::NoMatch {
                message: format!(
                    "The old text of {subject} is at line {line} with less indentation, and the \
                     new text cannot be shifted as far left. Give both with the file's indentation."
                ),
                edit: subject.number(),
                lines: vec![line],
            }
        })
    }

    fn try_reindent(&self, old: &[u8], new: &[u8], matched: &[u8]) -> Option<Vec<u8>> {
        let tabs = uses_tabs(matched).or(self.tabs).or(uses_tabs(new)) == Some(true);
        // If all lines have the same depth, any tab width fits. The side that is indented with
        // spaces then shows how wide a level is.
        let step = match tabs {
            true => space_step(new),
            false => self.space_step,
        };
        let (tab_width, shift) = TAB_WIDTHS
            .into_iter()
            .filter_map(|width| Some((width, shift(old, matched, width)?)))
            .min_by_key(|&(width, shift)| (step != Some(width) || width == 8, shift != 0))?;
        // A depth that occurs in the match gets exactly the bytes that it has there, such as tabs
        // followed by spaces for alignment.
        let known: BTreeMap<_, _> = pairs(old, matched).collect();

        let mut shifted = Vec::with_capacity(new.len());
        for line in lines::split(new) {
            let indent = lines::indentation(line);
            if lines::is_blank(line) {
                shifted.extend_from_slice(indent);
            } else if let Some(in_file) = known.get(indent) {
                shifted.extend_from_slice(in_file);
            } else {
                let width = usize::try_from(columns(indent, tab_width) + shift).ok()?;
                let tab_count = if tabs { width / tab_width } else { 0 };
                shifted.extend(std::iter::repeat_n(b'\t', tab_count));
                shifted.extend(std::iter::repeat_n(b' ', width - tab_count * tab_width));
            }
            shifted.extend_from_slice(&line[indent.len()..]);
        }
        Some(shifted)
    }
}
