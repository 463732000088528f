//! Finds old text in a file in linear time, trying each matching tier in turn.
//!
//! A loose tier compares *folded* text, which is rewritten so that what the tier ignores is gone.
//! Folding a whole file would be slow. So the search first looks for an *anchor*, a piece of the
//! old text that every match must contain unchanged. It then folds and searches only a window of
//! lines around each occurrence.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::Finder;
use memchr::{memchr, memchr2};

use super::document::Document;
use super::fold::{Folded, Folding, Tier};
use super::indent::Style;
use super::keep::LooseMatch;
use super::refusal::Subject;
use super::{Refusal, indent, lines, unicode};

/// How many matches an `Ambiguous` refusal lists.
pub(super) const LISTED_MATCHES: usize = 10;
/// The least that one window advances, so that dense anchors do not make tiny windows.
const MIN_STRIDE: usize = 256;

/// Where a match may start and end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Anywhere,
    /// A patch matches whole lines. It cannot always say that a line has no ending, so the file's
    /// last line matches with or without one.
    WholeLines,
}

/// Old text, with LF endings, prepared for one tier.
pub(super) struct Pattern<'a> {
    old: &'a [u8],
    folding: Folding,
    shape: Shape,
    /// Whether a match must end with a line ending that is really in the file.
    needs_ending: bool,
    /// Whether the old text can be searched for as it is, with no folding.
    literal: bool,
    folded: Finder<'a>,
    /// The whitespace at the end of the old text. It can be ignored only if the file's line ends
    /// there too. In the middle of a line, the file must have it.
    tail: Vec<u8>,
    anchor: Range<usize>,
}

/// The matches of the first tier that has any.
pub(super) struct Found<'a> {
    pub pattern: Pattern<'a>,
    /// The first matches, overlapping ones included. Never empty.
    pub first: Vec<Range<usize>>,
    /// All matches that do not overlap, if they are known without another search.
    pub all: Option<Vec<Range<usize>>>,
    /// How the file is indented. It is measured once, around the first match that needs it.
    style: OnceCell<Style>,
}

/// Finds up to `wanted` matches of `old` in `text`, which is a part or a later state of `document`.
pub(super) fn find<'a>(
    document: &Document,
    text: &[u8],
    old: &'a [u8],
    shape: Shape,
    wanted: usize,
) -> Option<Found<'a>> {
    try_find(document, text, old, shape, wanted).ok()?
}

/// A search has spent too long on places that did not match.
pub(super) struct GaveUp;

/// Like [`find`], but tells a search that gave up from one that found nothing.
pub(super) fn try_find<'a>(
    document: &Document,
    text: &[u8],
    old: &'a [u8],
    shape: Shape,
    wanted: usize,
) -> Result<Option<Found<'a>>, GaveUp> {
    for tier in Tier::ALL {
        let typography = tier >= Tier::Typography && !document.has_unknown_encoding();
        let decomposes = typography
            && tier >= Tier::Unicode
            && !old.is_ascii()
            && !unicode::starts_inside_cluster(old);
        let pattern = (tier != Tier::Unicode || decomposes)
            .then(|| Pattern::new(text, old, Folding { tier, typography, decomposes }, shape));
        let Some(pattern) = pattern.flatten() else {
            continue;
        };
        let mut matches = pattern.matches(text, true);
        let first: Vec<_> = matches.by_ref().take(wanted).collect();
        // A search that gave up does not show that a match is the only one.
        matches.patience.ok_or(GaveUp)?;
        if !first.is_empty() {
            return Ok(Some(Found { pattern, first, all: None, style: OnceCell::new() }));
        }
    }
    Ok(None)
}

impl Found<'_> {
    /// Whether a search for every match gets to the end of `text` without giving up.
    pub fn can_list_all(&self, text: &[u8]) -> bool {
        let never_gives_up =
            self.pattern.tail.is_empty() && self.pattern.tier() != Tier::Indentation;
        if never_gives_up || self.all.is_some() {
            return true;
        }
        let mut matches = self.pattern.matches(text, false);
        matches.by_ref().for_each(drop);
        matches.patience.is_some()
    }

    /// All matches in `text` that do not overlap, unless the search gives up.
    pub fn list_all(&self, text: &[u8]) -> Option<Vec<Range<usize>>> {
        let mut matches = self.pattern.matches(text, false);
        let all = matches.by_ref().collect();
        matches.patience.map(|_| all)
    }

    /// The first two matches that overlap `line`, which is a range of `text`.
    pub fn covering(&self, text: &[u8], line: &Range<usize>) -> Vec<Range<usize>> {
        let height = lines::newlines(self.pattern.old);
        let from = lines::back(text, line.start, height);
        let nearby = &text[from..lines::forward(text, line.end, height)];
        let matches = self.pattern.matches(nearby, true).map(|it| from + it.start..from + it.end);
        matches.filter(|it| it.start < line.end && line.start < it.end).take(2).collect()
    }

    /// The replacement for the loose match `text[matched]`. It is `new` with the file's
    /// indentation. Unless `verbatim` is set, it also keeps the file's own bytes wherever `new`
    /// repeats the old text.
    pub fn fit(
        &self,
        subject: Subject,
        new: &[u8],
        (text, matched): (&[u8], Range<usize>),
        verbatim: bool,
    ) -> Result<Vec<u8>, Refusal> {
        let Pattern { old, folding, .. } = self.pattern;
        let indented = match folding.tier {
            Tier::Indentation => {
                let style = self.style.get_or_init(|| Style::around(text, &matched));
                style.reindent(subject, (old, new), text, matched.clone())?
            }
            _ => new.to_vec(),
        };
        if verbatim {
            return Ok(indented);
        }
        let matched = &text[matched];
        Ok(LooseMatch { folding, old, new, indented: &indented, matched }.keep_repeated())
    }

    /// Tells the caller about a match that was not exact.
    pub fn notice(&self, subject: Subject) -> Option<String> {
        let tier = self.pattern.tier();
        let consequence = match tier {
            Tier::Indentation => "; the new text took the file's indentation",
            _ => "",
        };
        let allowance = tier.allowance()?;
        Some(format!("The old text of {subject} matched {allowance}{consequence}."))
    }

    /// Refuses the edit or hunk if it has several matches. Their positions count from `from`.
    pub fn require_one(&self, subject: Subject, text: &[u8], from: usize) -> Result<(), Refusal> {
        if self.first.len() == 1 {
            return Ok(());
        }
        let (mut line, mut counted) = (1, 0);
        let mut lines = Vec::new();
        for found in self.first.iter().take(LISTED_MATCHES) {
            line += lines::newlines(&text[counted..from + found.start]) as u64;
            counted = from + found.start;
            lines.push(line);
        }
        let count = match self.first.len() > LISTED_MATCHES {
            true => format!("more than {LISTED_MATCHES} places, first"),
            false => format!("{} places,", lines.len()),
        };
        let allowance = self.pattern.tier().allowance();
        let allowance = allowance.map_or(String::new(), |how| format!(" ({how})"));
        let list: Vec<_> = lines.iter().map(u64::to_string).collect();
        let advice = match subject {
            Subject::Edit(_) => {
                "Add surrounding lines to make it unique, give the `line` of the right one, or set \
                 `replace_all`."
            }
            Subject::Hunk(_) => "Add context lines, or an `@@` line that precedes the right place.",
        };
        Err(Refusal::Ambiguous {
            message: format!(
                "The old text of {subject} matches {count} at lines {}{allowance}. {advice}",
                list.join(", ")
            ),
            edit: subject.number(),
            lines,
        })
    }
}

impl<'a> Pattern<'a> {
    fn new(text: &[u8], old: &'a [u8], folding: Folding, shape: Shape) -> Option<Self> {
        let exact = folding.tier == Tier::Exact;
        if !exact && shape == Shape::Anywhere && lines::is_blank(old) {
            // With whitespace ignored, nothing would be left to match.
            return None;
        }
        let mut pattern = Pattern {
            old,
            folding,
            shape: match folding.tier {
                Tier::Indentation => Shape::WholeLines,
                _ => shape,
            },
            needs_ending: shape == Shape::Anywhere && old.ends_with(b"\n"),
            literal: exact
                && shape == Shape::Anywhere
                && (memchr2(b'\n', b'\r', old).is_none() || memchr(b'\r', text).is_none()),
            folded: Finder::new(old),
            tail: Vec::new(),
            anchor: 0..0,
        };
        if !pattern.literal {
            pattern.fold()?;
            pattern.choose_anchor(text);
        }
        Some(pattern)
    }

    fn fold(&mut self) -> Option<()> {
        let mut folded = Folded::default();
        folded.fill(self.folding, self.old, 0..self.old.len());
        let mut needle = &folded.bytes[..];
        if self.shape == Shape::Anywhere {
            needle = &needle[1..];
            if !self.old.ends_with(b"\n") {
                needle = needle.strip_suffix(b"\n").filter(|it| !it.is_empty())?;
                let mut tail = Folded::default();
                let kept = self.folding.trim_end(self.old).len();
                tail.push(self.folding, &self.old[kept..], 0);
                self.tail = tail.bytes;
            }
        }
        self.folded = Finder::new(needle).into_owned();
        Some(())
    }

    /// Chooses the anchor: the longest piece of the folded old text that `text` can only have with
    /// exactly the same bytes.
    fn choose_anchor(&mut self, text: &[u8]) {
        let twins = self.folding.twins_in(text);
        let needle = self.folded.needle();
        let may_differ = |byte: &u8| self.folding.decomposes && !byte.is_ascii();
        let mut start = 0;
        for piece in needle.split(|byte| *byte == b'\n' || twins.contains(byte) || may_differ(byte))
        {
            // The file may have a letter and the accent after it as one character.
            let is_marked = needle.get(start + piece.len()).is_some_and(may_differ);
            let len = piece.len().saturating_sub(usize::from(is_marked));
            if len > self.anchor.len() {
                self.anchor = start..start + len;
            }
            start += piece.len() + 1;
        }
    }

    pub fn tier(&self) -> Tier {
        self.folding.tier
    }

    /// The matches in `text`, in order. Unless `overlapping` is set, each starts after the one
    /// before has ended.
    pub fn matches<'m>(&'m self, text: &'m [u8], overlapping: bool) -> Matches<'m> {
        let needle = self.folded.needle();
        Matches {
            pattern: self,
            text,
            overlapping,
            anchor: (!self.literal).then(|| Finder::new(&needle[self.anchor.clone()])),
            window: Folded::default(),
            cursor: 0,
            searched: 0,
            matched: 0,
            patience: Some(text.len().saturating_mul(8).saturating_add(1 << 19)),
        }
    }
}

/// An iterator over the source ranges that a [`Pattern`] matches.
pub(super) struct Matches<'a> {
    pattern: &'a Pattern<'a>,
    text: &'a [u8],
    overlapping: bool,
    anchor: Option<Finder<'a>>,
    window: Folded,
    /// Where the search continues. It is a position in the window, or in the text for a literal
    /// pattern.
    cursor: usize,
    /// Matches that start before this position belong to the current window or an earlier one.
    searched: usize,
    /// The end of the latest match, where matches may not overlap.
    matched: usize,
    /// How many more bytes may be spent on candidates that turn out not to match. Only text
    /// that repeats itself at great length can use it up, and the search then gives up.
    patience: Option<usize>,
}

impl Matches<'_> {
    /// Folds the lines around the next occurrence of the anchor.
    fn next_window(&mut self) -> Option<()> {
        let (text, from) = (self.text, self.searched);
        let rest = Some(&text[from..]).filter(|rest| !rest.is_empty())?;
        let hit = self.anchor.as_ref()?.find(rest)?;
        let needle = self.pattern.folded.needle();
        let lines_above = lines::newlines(&needle[..self.pattern.anchor.start]);
        let start = from + lines::back(rest, hit, lines_above);
        // Advancing by as many lines as a match has keeps each line in at most two windows.
        let height = lines::newlines(needle) + 1;
        let stride_end = text.len().min(from + hit + MIN_STRIDE);
        self.searched = lines::forward(text, stride_end, height);
        let end = lines::forward(text, self.searched, height);
        self.window.fill(self.pattern.folding, text, start..end);
        self.cursor = usize::from(self.pattern.shape == Shape::Anywhere);
        Some(())
    }

    /// The source position of a candidate at `at` in the window.
    fn start_of(&self, at: usize) -> usize {
        match self.pattern.shape {
            Shape::Anywhere => self.window.after_dropped(at),
            Shape::WholeLines => self.window.before_dropped(at + 1),
        }
    }

    /// Where a candidate that ends at `end` in the window ends in the source, if it is a match.
    fn confirm(&self, start: usize, end: usize) -> Option<usize> {
        let (pattern, window) = (self.pattern, &self.window);
        if pattern.needs_ending && !lines::is_boundary(self.text, window.before_dropped(end)) {
            return None;
        }
        if pattern.shape == Shape::WholeLines {
            let ends_line = pattern.old.ends_with(b"\n");
            let end = window.before_dropped(end - usize::from(!ends_line));
            let indented_alike = pattern.tier() != Tier::Indentation
                || indent::corresponds(pattern.old, &self.text[start..end]);
            return indented_alike.then_some(end);
        }
        let rest = &window.bytes[end..];
        let after = rest.strip_prefix(&pattern.tail[..]).unwrap_or(rest);
        if pattern.folding.decomposes && unicode::starts_inside_cluster(after) {
            return None;
        }
        if rest.starts_with(&pattern.tail) {
            Some(window.before_dropped(end + pattern.tail.len()))
        } else {
            rest.starts_with(b"\n").then(|| window.after_dropped(end))
        }
    }
}

impl Iterator for Matches<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let finder = &self.pattern.folded;
        let len = finder.needle().len();
        if self.pattern.literal {
            let start = self.cursor + finder.find(&self.text[self.cursor..])?;
            self.cursor = start + if self.overlapping { 1 } else { len };
            return Some(start..start + len);
        }
        loop {
            let found = finder.find(&self.window.bytes[self.cursor..]);
            let candidate = found.map(|at| (self.cursor + at, self.start_of(self.cursor + at)));
            let Some((at, start)) = candidate.filter(|&(_, start)| start < self.searched) else {
                self.next_window()?;
                continue;
            };
            self.cursor = at + 1;
            if start < self.matched {
                // A match from the window before reaches into this one.
                while self.cursor < self.window.bytes.len() - 1
                    && self.start_of(self.cursor) < self.matched
                {
                    self.cursor += 1;
                }
            } else if let Some(end) = self.confirm(start, at + len) {
                if !self.overlapping {
                    self.matched = end;
                    self.cursor = self.cursor.max(at + len - 1);
                }
                return Some(start..end);
            } else {
                self.patience = self.patience?.checked_sub(len + self.pattern.tail.len());
            }
        }
    }
}
