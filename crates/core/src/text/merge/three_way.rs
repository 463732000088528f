//! A three-way merge of the lines of a file, and of its BOM and line endings.

use std::borrow::Cow;

use super::alignment::{Alignment, Shift, shifted};
use super::conflict::Failures;
use super::place::Placer;
use super::runs::{self, Run};
use super::{Cause, Conflict};
use crate::text::document::{Document, GivenLine};
use crate::text::lines::{self, Table};
use crate::text::splice::{LineChanges, LineEnds, Spliced};
use crate::text::{Edited, Encoding, Extent, endings};

/// Applies the change from `base` to `ours` to `theirs`, the file as it is now. `matched` has the
/// lines that the change's edits or hunks matched, and is empty for a write.
///
/// The result has the encoding, BOM and line endings of `theirs`, unless our change is to those.
/// Binary files merge only when one side is unchanged.
///
/// To undo a change, pass the text after it as `base` and the text before it as `ours`.
pub fn merge(
    base: &[u8],
    ours: &[u8],
    matched: &[Extent],
    theirs: &[u8],
    encoding: Option<Encoding>,
) -> Result<Edited, Conflict> {
    try_merge([base, ours, theirs], matched, &[], encoding)
        .map_err(|failures| Conflict::new(base, theirs, encoding, failures))
}

pub(super) fn try_merge(
    [base, ours, theirs]: [&[u8]; 3],
    matched: &[Extent],
    given_lines: &[GivenLine],
    encoding: Option<Encoding>,
) -> Result<Edited, Failures> {
    if base == theirs {
        return Ok(Edited { extents: matched.to_vec(), ..Edited::between(theirs, ours.to_vec()) });
    } else if base == ours {
        return Ok(Edited { bytes: theirs.to_vec(), ..Edited::default() });
    }
    let format = || vec![(1..1, Cause::Format)];
    let open = |bytes| Document::open(bytes, encoding).map_err(|_| format());
    let documents = [open(base)?, open(ours)?, open(theirs)?];
    let [base_file, our_file, their_file] = &documents;
    // Mixed line endings follow no rule that could be merged, so each ending counts as part of its
    // line.
    let as_given = endings::are_mixed(base_file.text()) || endings::are_mixed(our_file.text());
    if as_given && documents.iter().any(Document::ends_lines_with_cr) {
        return Err(format());
    }
    let texts = documents.each_ref().map(|file| match as_given {
        true => endings::ended(Cow::Borrowed(file.text())),
        false => file.lines_with_lf(),
    });
    let [base_lines, our_lines, their_lines] = texts.each_ref().map(|text| Table::of(text));

    let runs = runs::between(&base_lines, &our_lines, matched);
    let mut given_lines: Vec<_> = given_lines.iter().collect();
    given_lines.sort_by_key(|given| given.found_at);
    let alignment = Alignment::new(&base_lines, &their_lines);
    let placed = place_all(&Placer { alignment, ours: &our_lines, given_lines }, &runs)?;

    let (mut changes, as_stored) = (LineChanges::default(), Table::of(their_file.text()));
    for (at, run) in &placed {
        let added = our_lines.slice(run.new.clone());
        if !added.is_ascii() && !encodings_agree(our_file, their_file) {
            return Err(vec![(run.old.clone(), Cause::Format)]);
        }
        changes.push(as_stored.bytes(*at..at + run.old.len()), added);
    }
    // The final newline is merged apart from the last line, so that adding lines after that line
    // does not count as changing it.
    let is_ended = |file: &Document| lines::is_boundary(file.text(), file.text().len());
    let we_change_it = is_ended(our_file) != is_ended(base_file) && !our_file.text().is_empty();
    let final_newline = is_ended(if we_change_it { our_file } else { their_file });
    let changed = changes.apply(
        their_file.text(),
        LineEnds { as_given, final_newline, final_cr: false },
        usize::MAX,
    );
    let stored = changed.ok().and_then(|it| store(it, &documents, theirs, as_given, encoding));
    let extents = matched_now(&placed, &base_lines, &their_lines);
    Ok(Edited { extents, ..stored.ok_or_else(format)? })
}

/// Each run with the line of their text where it starts, in the order of that text.
fn place_all<'r>(placer: &Placer, runs: &'r [Run]) -> Result<Vec<(usize, &'r Run)>, Failures> {
    let (mut placed, mut failures) = (Vec::new(), Failures::new());
    for run in runs {
        match placer.place(run) {
            Ok(at) => placed.push((at, run)),
            Err(cause) => failures.push((run.reach.clone(), cause)),
        }
    }
    placed.sort_by_key(|(at, run)| (*at, !run.old.is_empty()));
    for pair in placed.windows(2) {
        if pair[1].0 < pair[0].0 + pair[0].1.old.len() {
            failures.push((pair[1].1.old.clone(), Cause::Unclear));
        }
    }
    if failures.is_empty() { Ok(placed) } else { Err(failures) }
}

fn encodings_agree(ours: &Document, theirs: &Document) -> bool {
    ours.has_unknown_encoding() == theirs.has_unknown_encoding()
        || (!theirs.has_bom() && theirs.text().is_ascii())
}

/// Stores the merged text as theirs is stored, with our change to the BOM or the line endings.
fn store(
    changed: Spliced,
    documents: &[Document; 3],
    theirs: &[u8],
    endings_are_merged: bool,
    encoding: Option<Encoding>,
) -> Option<Edited> {
    let their_file = &documents[2];
    let bom = merged_property(documents.each_ref().map(Document::bom))?;
    let ending = match documents.each_ref().map(Document::line_ending) {
        [Some(base), Some(ours), now] if !endings_are_merged && base != ours => {
            Some(merged_property([base, ours, now.unwrap_or(base)])?)
        }
        _ => None,
    };
    if bom == their_file.bom() && ending.is_none() {
        return their_file.store(changed, usize::MAX).ok();
    }
    let text = match ending.or(their_file.line_ending().filter(|it| *it == b"\r")) {
        Some(ending) => endings::with_ending(&endings::to_lf(&changed.text), ending),
        None => changed.text,
    };
    let body = match Encoding::of_file(bom, encoding).0 {
        Some(encoding) => encoding.encode(str::from_utf8(&text).ok()?).ok()?,
        None => Cow::Borrowed(&text[..]),
    };
    Some(Edited::between(theirs, [bom, &body].concat()))
}

/// Merges a single value. It gives `None` if both sides changed it in different ways.
fn merged_property<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// The lines that the edits matched, in their text and in the merged one, for a later undo.
fn matched_now(placed: &[(usize, &Run)], base: &Table, theirs: &Table) -> Vec<Extent> {
    let (mut extents, mut growth) = (Vec::<Extent>::new(), 0);
    let mut intact = (None, false);
    for (at, run) in placed {
        let (shift, own) = (*at as Shift - run.old.start as Shift, *at..at + run.old.len());
        let Some(matched) = &run.matched else { return Vec::new() };
        let moved = shifted(matched, shift);
        if intact.0 != Some((matched.start, shift)) {
            let fits = (1..=moved.end).contains(&moved.start) && moved.end <= theirs.end();
            intact = (
                Some((matched.start, shift)),
                fits && theirs.slice(moved.clone()) == base.slice(matched.clone()),
            );
        }
        let old = if intact.1 { runs::union(&moved, &own) } else { own };
        if extents.last().is_none_or(|last| last.old.end < old.start) {
            extents.push(Extent { new: shifted(&old, growth), old: old.clone() });
        }
        growth += run.new.len() as Shift - run.old.len() as Shift;
        if let Some(last) = extents.last_mut() {
            last.old.end = last.old.end.max(old.end);
            last.new.end = last.old.end.wrapping_add_signed(growth);
        }
    }
    extents
}
