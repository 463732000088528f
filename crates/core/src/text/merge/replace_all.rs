//! Which matches a `replace_all` replaces in a file that has changed since it was read.
//!
//! Every match gets the same replacement, so it does not matter where its line has moved.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use memchr::memmem;

use super::Cause;
use super::conflict::Failures;
use crate::text::document::Document;
use crate::text::search::{self, Shape};
use crate::text::{Edit, Span, endings, extent, lines};

/// The matches to replace in the file as it is.
#[derive(Default)]
pub(super) struct Choice {
    /// Where each starts, in order.
    pub starts: Vec<usize>,
    /// How many of them arrived since the read.
    arrived: usize,
    /// How many new matches are not replaced, because they are inside a longer word or inside the
    /// new text.
    left: usize,
    /// Whether the text that was read has a match.
    pub was_seen: bool,
}

impl Choice {
    /// Tells the caller of edit `number` about the matches that it has not seen.
    pub fn notice(&self, number: usize) -> Option<String> {
        let Choice { arrived, left, .. } = self;
        let left_alone = match left {
            0 => String::new(),
            _ => format!(" It skipped {left} that are inside a longer word or the new text."),
        };
        (arrived + left > 0).then(|| {
            format!(
                "Edit {number} also replaced {arrived} matches that arrived since your read, as the \
                 diff shows.{left_alone}"
            )
        })
    }
}

/// Whole lines, and the matches in them.
struct MatchedLines {
    lines: Range<usize>,
    matches: Vec<Range<usize>>,
}

/// Chooses the matches to replace. If lines that matched in `seen` are different `now`, it fails
/// with those lines.
pub(super) fn choose(edit: &Edit, seen: &Document, now: &Document) -> Result<Choice, Failures> {
    let (old, new) = (now.as_lf(&edit.old_string), now.as_lf(&edit.new_string));
    let seen_lines = matched_lines(seen, &old);
    let mut missing = HashMap::<_, isize>::default();
    seen_lines.iter().for_each(|it| *missing.entry(key(seen, it)).or_default() += 1);

    let text = now.text();
    let old_in_new: Vec<_> = memmem::find_iter(&new, &old).collect();
    let is_done = |at: usize| {
        let mut starts = old_in_new.iter().filter_map(|offset| at.checked_sub(*offset));
        starts.any(|start| text[start..].starts_with(&new))
    };
    let mut choice = Choice { was_seen: !seen_lines.is_empty(), ..Choice::default() };
    for group in matched_lines(now, &old) {
        let known = missing.get_mut(&key(now, &group)).map(|count| {
            *count -= 1;
            *count >= 0
        });
        for found in group.matches {
            let is_replaced =
                known.is_some() || (is_whole_word(text, &found) && !is_done(found.start));
            choice.starts.extend(is_replaced.then_some(found.start));
            choice.arrived += usize::from(is_replaced && known != Some(true));
            choice.left += usize::from(!is_replaced);
        }
    }
    if missing.values().all(|count| *count <= 0) {
        return Ok(choice);
    }
    // Of several equal lines, only a diff can tell which ones are gone.
    let changes = extent::between(&seen.lines_with_lf(), &now.lines_with_lf());
    let gone = seen_lines.iter().filter(|it| missing[&key(seen, it)] > 0);
    let gone = gone.map(|it| Span { old: it.lines.clone(), new: it.lines.clone() });
    let mut gone = Vec::from_iter(extent::in_lines(seen.text(), seen.text(), gone));
    let is_changed = |lines: &Range<usize>| {
        let next = changes.partition_point(|change| change.old.end <= lines.start);
        changes.get(next).is_some_and(|change| extent::touches(&change.old, lines))
    };
    if gone.iter().any(|it| is_changed(&it.old)) {
        gone.retain(|it| is_changed(&it.old));
    }
    Err(gone.into_iter().map(|it| (it.old, Cause::Changed)).collect())
}

fn key<'t>(document: &'t Document, group: &MatchedLines) -> Cow<'t, [u8]> {
    endings::to_lf(lines::body(&document.text()[group.lines.clone()]))
}

fn matched_lines(document: &Document, old: &[u8]) -> Vec<MatchedLines> {
    let (text, mut groups) = (document.text(), Vec::<MatchedLines>::new());
    let Some(found) = search::find(document, text, old, Shape::Anywhere, 1) else { return groups };
    for found in found.pattern.matches(text, false) {
        if groups.last().is_none_or(|last| last.lines.end <= found.start) {
            let start = lines::start_of(text, found.start);
            groups.push(MatchedLines { lines: start..start, matches: Vec::new() });
        }
        if let Some(last) = groups.last_mut() {
            if last.lines.end < found.end {
                last.lines.end = lines::end_of(text, found.end - 1);
            }
            last.matches.push(found);
        }
    }
    groups
}

fn is_whole_word(text: &[u8], found: &Range<usize>) -> bool {
    let is_word = |at: usize| {
        let character =
            text[lines::char_start(text, at)..text.len().min(at + 4)].utf8_chunks().next();
        let character = character.and_then(|chunk| chunk.valid().chars().next());
        character.is_none_or(|it| it.is_alphanumeric() || it == '_')
    };
    let is_edge = |at: usize| at == 0 || at == text.len() || !is_word(at - 1) || !is_word(at);
    is_edge(found.start) && is_edge(found.end)
}
