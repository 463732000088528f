//! What collided in a merge, and the part of the other change that shows it.

use std::fmt::Write;
use std::ops::Range;

use super::runs::union;
use crate::text::document::Document;
use crate::text::lines::{self, Table};
use crate::text::refusal::{EXCERPT_LEN, excerpt};
use crate::text::{Encoding, Extent, extent};

/// The most lines that are shown of each side of one collision.
const SHOWN_LINES: usize = 20;

/// Why a part of a change has no certain place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The lines that it changes or depends on are different now.
    #[error("the lines that this call changes or depends on are different now")]
    Changed,
    /// Someone else inserted lines there, and the two changes could interfere.
    #[error("something was inserted at the same place, and the two do not combine safely")]
    Inserted,
    /// After moves or copies, or among repeated lines, it could belong in more than one place.
    #[error("lines were moved, copied or removed, so it is unclear where this change belongs")]
    Unclear,
    /// Its line number points to another place now.
    #[error("the line number in this call now points to another place")]
    Renumbered,
    /// The file is binary, or the two changes disagree on its encoding or line endings.
    #[error("the file is binary, or the changes disagree on its encoding or line endings")]
    Format,
}

/// One place at which two changes cannot both be kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collision {
    /// The other change's lines in the file as it is, from 1. Empty where it removed lines.
    pub lines: Range<usize>,
    /// What is wrong there.
    pub cause: Cause,
}

/// Two changes that cannot both be kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// In the order of the text that was read. Never empty.
    pub collisions: Vec<Collision>,
    /// What the other change did there, as hunks with no context.
    pub hunks: String,
    /// Whether those hunks are all of the other change.
    pub shows_all: bool,
}

/// The lines of the base at which runs could not be placed.
pub(super) type Failures = Vec<(Range<usize>, Cause)>;

impl Conflict {
    pub(super) fn new(
        base: &[u8],
        theirs: &[u8],
        encoding: Option<Encoding>,
        mut failures: Failures,
    ) -> Conflict {
        let documents = [base, theirs].map(|bytes| Document::open(bytes, encoding).ok());
        let [base, theirs] =
            documents.each_ref().map(|it| it.as_ref().map(Document::lines_with_lf));
        let (base, theirs) = base.zip(theirs).unwrap_or_default();
        let changes = extent::between(&base, &theirs);
        let (base, theirs) = (Table::of(&base), Table::of(&theirs));

        failures.sort_by_key(|(lines, _)| lines.start);
        let mut parts: Vec<(Extent, Cause)> = Vec::new();
        for (lines, cause) in &failures {
            for part in changes_at(&changes, lines).iter().map(|it| narrowed(it, lines)) {
                match parts.last_mut() {
                    Some((last, _)) if part.old.start <= last.old.end => {
                        (last.old, last.new) =
                            (union(&last.old, &part.old), union(&last.new, &part.new));
                    }
                    _ => parts.push((part, *cause)),
                }
            }
        }
        let mut conflict = Conflict {
            collisions: Vec::new(),
            hunks: String::new(),
            shows_all: !parts.is_empty() && parts.iter().map(|(part, _)| part).eq(&changes),
        };
        for (part, cause) in parts {
            conflict.write_hunk(&base, &theirs, &part);
            conflict.collisions.push(Collision { lines: part.new, cause });
        }
        if conflict.collisions.is_empty() {
            let cause = failures.first().map_or(Cause::Format, |(_, cause)| *cause);
            conflict.collisions.push(Collision { lines: 1..theirs.end(), cause });
        }
        conflict
    }

    fn write_hunk(&mut self, base: &Table, theirs: &Table, part: &Extent) {
        let range =
            |it: &Range<usize>| format!("{},{}", it.start - usize::from(it.is_empty()), it.len());
        let _ = writeln!(self.hunks, "@@ -{} +{} @@", range(&part.old), range(&part.new));
        for (marker, text) in
            [('-', base.slice(part.old.clone())), ('+', theirs.slice(part.new.clone()))]
        {
            for line in lines::split(text).map(lines::body) {
                self.shows_all &= line.len() <= EXCERPT_LEN;
                let _ = writeln!(self.hunks, "{marker}{}", excerpt(line));
            }
        }
    }
}

/// The changes that touch `lines` of the base, or else the nearest one.
fn changes_at<'c>(changes: &'c [Extent], lines: &Range<usize>) -> &'c [Extent] {
    let first = changes.partition_point(|it| it.old.end <= lines.start && it.old != *lines);
    let count = changes[first..].iter().take_while(|it| extent::touches(&it.old, lines)).count();
    if count > 0 {
        return &changes[first..first + count];
    }
    let distance = |index: &usize| {
        let old = &changes[*index].old;
        old.start.saturating_sub(lines.end) + lines.start.saturating_sub(old.end)
    };
    let nearest = (first.saturating_sub(1)..changes.len().min(first + 1)).min_by_key(distance);
    nearest.map_or(&[], |index| &changes[index..=index])
}

/// The part of a change that is about `lines` of the base.
fn narrowed(Extent { old, new }: &Extent, lines: &Range<usize>) -> Extent {
    let offset = lines.start.clamp(old.start, old.end) - old.start;
    let part = |side: &Range<usize>, offset: usize, len: usize| {
        let start = side.start + offset.min(side.len().saturating_sub(len));
        start..side.end.min(start + len)
    };
    if old.len() == new.len() {
        let len = (lines.end.clamp(old.start, old.end) - old.start - offset).clamp(1, SHOWN_LINES);
        return Extent { old: part(old, offset, len), new: part(new, offset, len) };
    }
    let around = |offset: usize| offset.saturating_sub(SHOWN_LINES / 4);
    Extent {
        old: part(old, around(offset), SHOWN_LINES),
        new: part(new, around(offset * new.len() / old.len().max(1)), SHOWN_LINES),
    }
}
