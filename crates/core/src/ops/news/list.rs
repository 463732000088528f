//! Summarises others' changes in one line for each file, saying who changed which lines and why.

use std::collections::HashMap;
use std::ops::Range;

use crate::fs::Roots;
use crate::rules::authors::NO_SESSION;
use crate::store::{ChangeRecord, FileRecord};
use crate::text::{Extent, extent};

const MAX_BYTES: usize = 1500;
const MAX_FILES: usize = 10;
const MAX_AUTHORS: usize = 8;
const MAX_PLACES: usize = 6;
const MAX_PURPOSES: usize = 2;
const OUTSIDE: &str = "something outside fileward";

pub(super) struct List<'a> {
    pub roots: &'a Roots,
    files: Vec<Listed>,
    by_path: HashMap<Vec<u8>, usize>,
}

#[derive(Default)]
struct Listed {
    shown: String,
    authors: Vec<Author>,
    has_more_authors: bool,
    /// How the file went away, if the last change moved or deleted it.
    fate: Option<String>,
    was_merged: bool,
}

#[derive(Default)]
struct Author {
    name: String,
    /// The changed lines that are listed without a purpose.
    lines: Vec<Range<usize>>,
    /// The author's purposes, each with the lines that were changed for it. The latest is last.
    purposes: Vec<(String, Vec<Range<usize>>)>,
}

impl<'a> List<'a> {
    pub fn new(roots: &'a Roots) -> Self {
        Self { roots, files: Vec::new(), by_path: HashMap::new() }
    }

    fn file(&mut self, path: &[u8]) -> &mut Listed {
        let index = *self.by_path.entry(path.into()).or_insert(self.files.len());
        if index == self.files.len() {
            self.files.push(Listed { shown: self.roots.shown_stored(path), ..Listed::default() });
        }
        &mut self.files[index]
    }

    /// Renumbers the lines that are listed so far, after a later change to their file.
    pub fn shift(&mut self, path: &[u8], changed: &[Extent]) {
        let Some(index) = self.by_path.get(path).filter(|it| **it < MAX_FILES) else { return };
        for Author { lines, purposes, .. } in &mut self.files[*index].authors {
            for lines in purposes.iter_mut().map(|it| &mut it.1).chain([lines]) {
                *lines = joined(lines.iter().flat_map(|it| extent::follow(changed, it)).collect());
            }
        }
    }

    /// Adds what `change` did at `path`. For a move, `moved_to` is set, and holds the new path
    /// unless the policy hides it.
    pub fn add(
        &mut self,
        path: &[u8],
        (change, purpose): (&ChangeRecord, Option<&str>),
        file: &FileRecord,
        moved_to: Option<Option<&[u8]>>,
    ) {
        let (roots, listed) = (self.roots, self.file(path));
        listed.fate = match moved_to {
            Some(Some(to)) => Some(format!("moved to {}", roots.shown_stored(to))),
            Some(None) => Some("moved away".into()),
            None => file.after.is_none().then(|| "deleted".into()),
        };
        if listed.fate.is_some() {
            (listed.authors, listed.has_more_authors) = Default::default();
        }
        let name = change.by.as_deref().unwrap_or(NO_SESSION);
        listed.add(name, file.summary.lines.iter().map(|it| it.new.clone()), purpose);
    }

    /// Adds lines that no recorded change accounts for.
    pub fn add_unrecorded(&mut self, path: &[u8], lines: Vec<Range<usize>>) {
        self.file(path).add(OUTSIDE, lines.into_iter(), None);
    }

    /// If the file is listed, says that the caller's change was merged into it.
    pub fn note_merged(&mut self, path: &[u8]) {
        self.by_path.get(path).into_iter().for_each(|index| self.files[*index].was_merged = true);
    }

    pub fn words(&self) -> Vec<String> {
        let mut bytes = 0;
        let lines = self.files.iter().take(MAX_FILES).map(Listed::words);
        let mut lines: Vec<_> = lines
            .take_while(|line| {
                bytes += line.len();
                bytes <= MAX_BYTES
            })
            .collect();
        if let more @ 1.. = self.files.len() - lines.len() {
            let further = if lines.is_empty() { "" } else { " more" };
            lines.push(format!("Others have changed {more}{further} of the files that you read: `status` lists them."));
        }
        lines
    }
}

impl Listed {
    fn add(
        &mut self,
        name: &str,
        lines: impl Iterator<Item = Range<usize>>,
        purpose: Option<&str>,
    ) {
        let index =
            self.authors.iter().position(|it| it.name == name).unwrap_or(self.authors.len());
        if index == self.authors.len() {
            self.has_more_authors |= index == MAX_AUTHORS;
            self.authors.extend(
                (index < MAX_AUTHORS).then(|| Author { name: name.into(), ..Author::default() }),
            );
        }
        let Some(author) = self.authors.get_mut(index) else { return };
        let mut lines: Vec<_> = lines.collect();
        if let Some(purpose) = purpose {
            let same = author.purposes.extract_if(.., |(earlier, _)| earlier == purpose);
            lines.extend(same.flat_map(|(_, lines)| lines));
            author.purposes.push((purpose.into(), joined(lines)));
            let dropped =
                author.purposes.drain(..author.purposes.len().saturating_sub(MAX_PURPOSES));
            lines = dropped.flat_map(|(_, lines)| lines).collect();
        }
        author.lines = joined(author.lines.drain(..).chain(lines).collect());
    }

    fn words(&self) -> String {
        let authors = self.authors.iter().map(|author| {
            let place =
                |lines: &[_]| (self.fate.is_none() && !lines.is_empty()).then(|| places(lines));
            let parts = author.purposes.iter().map(|(purpose, lines)| match place(lines) {
                Some(place) => format!("{place}, {purpose}"),
                None => purpose.clone(),
            });
            match parts.chain(place(&author.lines)).collect::<Vec<_>>().join("; ") {
                details if details.is_empty() => author.name.clone(),
                details => format!("{} ({details})", author.name),
            }
        });
        let authors: Vec<_> =
            authors.chain(self.has_more_authors.then(|| "others".into())).collect();
        let (fate, merged) = (
            self.fate.as_deref().unwrap_or("changed"),
            if self.was_merged { " Your change was merged." } else { "" },
        );
        format!("{} was {fate} by {}.{merged}", self.shown, authors.join(", "))
    }
}

/// Joins line ranges into a few sorted ones. If there are too many, the closest are merged.
fn joined(mut lines: Vec<Range<usize>>) -> Vec<Range<usize>> {
    lines.sort_unstable_by_key(|it| (it.start, it.end));
    let mut gaps: Vec<_> =
        lines.windows(2).map(|it| it[1].start.saturating_sub(it[0].end)).collect();
    gaps.sort_unstable_by(|a, b| b.cmp(a));
    let bridged = gaps.get(MAX_PLACES - 1).copied().unwrap_or(0);
    lines.dedup_by(|next, range| {
        let joins = next.start <= range.end + bridged;
        range.end = if joins { range.end.max(next.end) } else { range.end };
        joins
    });
    lines
}

/// Formats ranges as in "lines 3, 7-9". Removed lines are given as the line that follows them.
pub(super) fn places(lines: &[Range<usize>]) -> String {
    let lines = joined(lines.to_vec());
    let place = |it: &Range<usize>| {
        if it.len() > 1 { format!("{}-{}", it.start, it.end - 1) } else { it.start.to_string() }
    };
    let noun = if matches!(&lines[..], [only] if only.len() <= 1) { "line" } else { "lines" };
    format!("{noun} {}", lines.iter().map(place).collect::<Vec<_>>().join(", "))
}
