//! Finds some edits in one text, and works out what replaces each match.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Edit, Filter};
use crate::text::candidates::Candidates;
use crate::text::document::Document;
use crate::text::endings::{Endings, are_mixed};
use crate::text::fold::Tier;
use crate::text::refusal::Subject;
use crate::text::search::{Found, LISTED_MATCHES, Shape};
use crate::text::splice::Sink;
use crate::text::{Refusal, Span, closest, lines, span};

/// An edit of a call, ready to be searched for.
pub(super) struct Prepared<'a> {
    pub subject: Subject,
    pub edit: &'a Edit,
    /// The old text with LF line endings.
    pub old: Cow<'a, [u8]>,
}

impl Prepared<'_> {
    /// The line number that chooses among several matches.
    pub fn line(&self) -> Option<usize> {
        self.edit.line.filter(|_| !self.edit.replace_all)
    }
}

/// What stays the same for all edits of a call.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub document: &'a Document<'a>,
    pub verbatim: bool,
    /// Whether new text keeps its own line endings instead of taking the file's.
    pub exact_endings: bool,
    pub filter: Filter<'a>,
}

/// A text in which one or more edits are matched together.
pub(super) struct Round<'a> {
    pub settings: Settings<'a>,
    pub text: &'a [u8],
    /// Where earlier edits of the call have changed the document's text into this one.
    pub earlier: Option<&'a [Span]>,
    pub candidates: &'a Candidates,
}

/// An edit whose old text was found.
pub(super) struct Located<'a> {
    subject: Subject,
    new: Cow<'a, [u8]>,
    /// This is `None` if the old text is empty.
    pub found: Option<Found<'a>>,
    /// Whether there were several matches, so that the edit's line number had to choose one.
    pub by_line: bool,
}

impl Located<'_> {
    pub fn notice(&self) -> Option<String> {
        self.found.as_ref()?.notice(self.subject)
    }
}

impl Round<'_> {
    /// Finds an edit's old text. Among several matches, it takes the one on `line`.
    pub fn locate<'e>(
        &self,
        &Prepared { subject, edit, ref old }: &'e Prepared,
        line: Option<usize>,
    ) -> Result<Located<'e>, Refusal> {
        self.settings.document.admit(&edit.old_string)?;
        self.settings.document.admit(&edit.new_string)?;
        if !self.settings.verbatim {
            Refusal::check_no_nul(&edit.new_string)?;
        }
        // New lines normally take the file's line endings. If it has none yet, the caller's are
        // kept.
        let new = match edit.new_string.contains('\r') && self.text.contains(&b'\n') {
            true if !self.settings.exact_endings => self.settings.document.as_lf(&edit.new_string),
            _ => Cow::Borrowed(edit.new_string.as_bytes()),
        };
        if old.is_empty() && self.text.is_empty() {
            return Ok(Located { subject, new, found: None, by_line: false });
        } else if old.is_empty() {
            return Err(Refusal::Invalid(format!(
                "`old_string` of {subject} is empty, but the file is not. Give the text to \
                 replace, or use `write` to replace the whole file."
            )));
        }
        let whole = (self.text, 0..self.text.len());
        let mut found = self
            .candidates
            .find(self.settings.document, whole, old, Shape::Anywhere, LISTED_MATCHES + 1)
            .filter(|found| !edit.replace_all || found.can_list_all(self.text))
            .ok_or_else(|| self.no_match(subject, old))?;
        let line = line.filter(|_| found.first.len() > 1);
        if let Some(line) = line {
            self.choose_by_line(&mut found, line);
        }
        if !edit.replace_all {
            found.require_one(subject, self.text, 0)?;
        }
        Ok(Located { subject, new, found: Some(found), by_line: line.is_some() })
    }

    /// Keeps only the match that covers line `number`, if exactly one does. The number may count
    /// the lines before or after the call's earlier edits, so both readings have to agree.
    fn choose_by_line(&self, found: &mut Found, number: usize) {
        let moved = |at| span::map(self.earlier.unwrap_or(&[]).iter().cloned(), at);
        let as_read =
            self.earlier.and_then(|_| lines::numbered(self.settings.document.text(), number));
        let as_read = as_read.map(|it| moved(it.start)..moved(it.end));
        let readings = [lines::numbered(self.text, number), as_read].into_iter().flatten();
        let mut covering: Vec<_> = readings.flat_map(|it| found.covering(self.text, &it)).collect();
        covering.dedup();
        if covering.len() == 1 {
            found.first = covering;
        }
    }

    fn no_match(&self, subject: Subject, old: &[u8]) -> Refusal {
        let place = match self.earlier {
            None => "the file",
            Some(_) => "the file as the earlier edits would leave it (no edit was applied)",
        };
        let mut problem = format!("The old text of {subject} is not in {place}.");
        if old.ends_with(b"\n") && !lines::is_boundary(self.text, self.text.len()) {
            problem.push_str(" Note that the file's last line has no newline.");
        }
        closest::no_match(subject, &problem, self.text, old)
    }

    fn places<'p>(&'p self, edit: &'p Located) -> impl Iterator<Item = Range<usize>> + 'p {
        let all: Box<dyn Iterator<Item = _>> = match &edit.found {
            None => Box::new(std::iter::once(0..0)),
            Some(found) if found.first.len() == 1 => Box::new(found.first.iter().cloned()),
            Some(Found { all: Some(all), .. }) => Box::new(all.iter().cloned()),
            Some(found) => Box::new(found.pattern.matches(self.text, false)),
        };
        all.filter(|place| (self.settings.filter)(edit.subject.number(), place.start))
    }

    /// Gives `sink` the replacements of all edits, in the order of the text. Refuses any that
    /// overlap.
    pub fn replace(&self, edits: &[Located], sink: Sink) -> Result<(), Refusal> {
        let mut places: Vec<_> = edits.iter().map(|edit| self.places(edit)).collect();
        let mut next_of = |index: usize| {
            let place = places[index].next()?;
            Some(Reverse((place.start, place.end, index)))
        };
        let mut queue: BinaryHeap<_> = (0..edits.len()).filter_map(&mut next_of).collect();
        let mut endings = Endings::of(self.text);
        let mut previous: Option<(usize, Subject)> = None;
        while let Some(Reverse((start, end, index))) = queue.pop() {
            let edit = &edits[index];
            if let Some((_, other)) = previous.filter(|&(until, _)| start < until || start == end) {
                return Err(overlap(other, edit.subject, lines::number_at(self.text, start)));
            }
            previous = Some((end, edit.subject));
            queue.extend(next_of(index));
            self.settings.document.admit_match(self.text, start)?;
            let new = match &edit.found {
                Some(found) if found.pattern.tier() != Tier::Exact => {
                    let place = (self.text, start..end);
                    Cow::Owned(found.fit(edit.subject, &edit.new, place, self.settings.verbatim)?)
                }
                _ => Cow::Borrowed(&*edit.new),
            };
            if self.settings.exact_endings {
                sink(start..end, &new);
                continue;
            }
            // If the matched lines have mixed endings, the replacement includes the ending of the
            // last one, so that it stays with its line.
            let free_until = queue.peek().map_or(self.text.len(), |Reverse(next)| next.0);
            let line_end = match &self.text[end..free_until.max(end)] {
                [b'\r', b'\n', ..] => end + 2,
                [b'\n', ..] => end + 1,
                _ => end,
            };
            if line_end > end && are_mixed(&self.text[start..line_end]) {
                sink(
                    start..line_end,
                    &endings.adapt(start..line_end, &[&new, &b"\n"[..]].concat()),
                );
            } else {
                sink(start..end, &endings.adapt(start..end, &new));
            }
        }
        Ok(())
    }
}

fn overlap(a: Subject, b: Subject, line: u64) -> Refusal {
    let (first, second) = (a.number().min(b.number()), a.number().max(b.number()));
    Refusal::Overlap {
        message: format!(
            "Edits {first} and {second} cover the same text, on line {line}. Join them into one edit."
        ),
        edit: second,
    }
}
