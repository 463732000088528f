//! Summaries of a change for other sessions: which lines it touched, and what it did to them.

use memchr::memchr;

use super::document::Document;
use super::lines::{self, Table};
use super::refusal::excerpt;
use super::{Encoding, Extent, Span, changed_lines, extent, span};

/// The lines that `spans` touch. A binary file has none. They are counted as they are asked for,
/// because a change can touch millions and a summary keeps only a few.
pub fn touched_lines<'a>(
    old: &'a [u8],
    new: &'a [u8],
    spans: &'a [Span],
    encoding: Option<Encoding>,
) -> Box<dyn Iterator<Item = Extent> + 'a> {
    // In most files each LF byte ends a line, so the line numbers can be counted without decoding
    // or comparing the texts.
    let is_plain = |bytes: &[u8]| {
        let start = &bytes[..bytes.len().min(4096)];
        memchr(0, start).is_none()
            && (memchr(b'\n', start).is_some() || memchr(b'\r', start).is_none())
    };
    match is_plain(old) && is_plain(new) {
        true => Box::new(extent::around(old, new, spans)),
        false => Box::new(changed_lines(old, new, encoding).unwrap_or_default().into_iter()),
    }
}

/// The whole lines that `spans` touch, before and after, up to about `max_len` bytes of each.
pub fn changed_sides(old: &[u8], new: &[u8], spans: &[Span], max_len: usize) -> [Vec<u8>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for region in span::whole_lines(old, new, spans) {
        for (side, text) in sides.iter_mut().zip(<[_; 2]>::from(region.of(old, new))) {
            side.extend_from_slice(&text[..text.len().min(max_len.saturating_sub(side.len()))]);
        }
    }
    sides
}

/// The runs of lines that differ and that `wanted` accepts, each with its `-` and `+` lines. Long
/// lines are cut.
pub fn hunks(
    old: &[u8],
    new: &[u8],
    encoding: Option<Encoding>,
    wanted: impl Fn(&Extent) -> bool,
) -> Vec<(Extent, String)> {
    let (Ok(old), Ok(new)) = (Document::open(old, encoding), Document::open(new, encoding)) else {
        return Vec::new();
    };
    let (old, new) = (old.lines_with_lf(), new.lines_with_lf());
    let mut runs = extent::between(&old, &new);
    runs.retain(wanted);
    if runs.is_empty() {
        return Vec::new();
    }
    let (old, new) = (Table::of(&old), Table::of(&new));
    let hunk = |run: Extent| {
        let sides = [('-', old.slice(run.old.clone())), ('+', new.slice(run.new.clone()))];
        let marked = sides.into_iter().flat_map(|(marker, text)| {
            lines::split(text).map(move |line| format!("{marker}{}\n", excerpt(lines::body(line))))
        });
        (run, marked.collect())
    };
    runs.into_iter().map(hunk).collect()
}
