//! Replacing old text by new text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{Document, Edited, GivenLine, Options};
use super::endings::{Endings, are_mixed};
use super::fold::Tier;
use super::refusal::Subject;
use super::search::{self, Found, LISTED_MATCHES, Shape};
use super::splice::{Sink, Spliced, splice};
use super::{Refusal, Span, closest, extent, keep, lines, placeholder, span};

/// One replacement of text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Text to replace, copied from the file. Must occur once. Empty creates the file.
    pub old_string: String,
    /// Text to put in its place, taken literally.
    pub new_string: String,
    /// Replace every occurrence.
    #[serde(default)]
    pub replace_all: bool,
    /// If the text occurs several times: a line, from 1, of the occurrence that is meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl Edit {
    /// Replaces the only occurrence of `old`.
    pub fn new(old: impl Into<String>, new: impl Into<String>) -> Edit {
        Edit { old_string: old.into(), new_string: new.into(), replace_all: false, line: None }
    }

    /// Replaces every occurrence of `old`.
    pub fn all(old: impl Into<String>, new: impl Into<String>) -> Edit {
        Edit { replace_all: true, ..Edit::new(old, new) }
    }

    /// Among several occurrences, picks the one that covers `line`, counted from 1.
    #[must_use]
    pub fn line(self, line: usize) -> Edit {
        Edit { line: Some(line), ..self }
    }
}

/// Which text the edits of one call are matched in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Against {
    /// Each edit sees the outcome of the one before.
    #[default]
    Previous,
    /// All edits see the file as it was, and may not overlap.
    Original,
}

/// Applies all of `edits` to a file's bytes, or none. A missing file is passed as empty.
pub fn edit(
    old: &[u8],
    edits: &[Edit],
    against: Against,
    options: Options,
) -> Result<Edited, Refusal> {
    let numbered: Vec<_> = (1..).zip(edits).collect();
    edit_where(old, &numbered, against, options, &|_, _| true)
}

/// An edit with its number in the call.
pub(super) type Numbered<'a> = (usize, &'a Edit);

/// Says whether the edit with this number replaces the match that starts at this position.
pub(super) type Filter<'a> = &'a dyn Fn(usize, usize) -> bool;

/// As [`edit`] for some edits of a call, and only the matches that `filter` accepts.
pub(super) fn edit_where(
    old: &[u8],
    edits: &[Numbered],
    against: Against,
    options: Options,
    filter: Filter,
) -> Result<Edited, Refusal> {
    // With `verbatim`, an edit that spells out a CR means the line endings as it gives them.
    let spells_cr =
        |(_, it): &Numbered| it.old_string.contains('\r') || it.new_string.contains('\r');
    let exact_endings = options.verbatim && edits.iter().any(spells_cr);
    let open = if exact_endings { Document::open_keeping_cr } else { Document::open };
    let document = open(old, options.encoding)?;
    let round_len = match against {
        Against::Previous => 1,
        Against::Original => edits.len().max(1),
    };
    let max_text_len = document.max_text_len(options.max_len);
    let (mut notices, mut given_lines) = (Vec::new(), Vec::new());
    let mut changed: Option<Spliced> = None;
    for edits in edits.chunks(round_len) {
        let round = Round {
            document: &document,
            text: changed.as_ref().map_or(document.text(), |it| &it.text),
            earlier: changed.as_ref().map(|it| &it.spans[..]),
            verbatim: options.verbatim,
            exact_endings,
            filter,
        };
        let olds: Vec<_> = edits.iter().map(|(_, it)| document.as_lf(&it.old_string)).collect();
        let located = edits.iter().zip(&olds).map(|(edit, old)| round.locate(*edit, old));
        let mut located = located.collect::<Result<Vec<_>, _>>()?;
        notices.extend(located.iter().filter_map(|it| it.found.as_ref()?.notice(it.subject)));
        given_lines.extend(located.iter_mut().filter_map(|it| it.given_line.take()));
        if changed.is_some()
            && let [(_, Edit { replace_all: false, .. })] = edits
        {
            let mut only = None;
            round.replace(&located, &mut |range, new| only = Some((range, new.to_vec())))?;
            if let Some((changed, (range, new))) = changed.as_mut().zip(only) {
                changed.replace(range, &new, max_text_len)?;
            }
        } else {
            let next = splice(round.text, max_text_len, |sink| round.replace(&located, sink))?;
            changed = Some(match &changed {
                Some(first) => next.after(first),
                None => next,
            });
        }
    }
    let no_edits = || Refusal::Invalid("`edits` is empty. Give at least one edit.".into());
    let (before, changed) = (document.text(), changed.ok_or_else(no_edits)?);
    if !options.verbatim {
        placeholder::refuse(before, &changed.text, &changed.spans)?;
        if changed.text == before && (!notices.is_empty() || edits.iter().any(spells_cr)) {
            notices.push(keep::NOTICE.into());
        }
    }
    let extents = extent::around(before, &changed.text, changed.replaced.as_deref().unwrap_or(&[]));
    let edited = document.store(changed, options.max_len)?;
    Ok(Edited { extents, given_lines, ..edited.with_notices(notices) })
}

/// A text in which one or more edits are matched together.
struct Round<'a> {
    document: &'a Document<'a>,
    text: &'a [u8],
    /// Where earlier edits of the call have changed the document's text into this one.
    earlier: Option<&'a [Span]>,
    verbatim: bool,
    exact_endings: bool,
    filter: Filter<'a>,
}

/// An edit whose old text was found.
struct Located<'a> {
    subject: Subject,
    new: Cow<'a, [u8]>,
    /// Absent for empty old text.
    found: Option<Found<'a>>,
    given_line: Option<GivenLine>,
}

impl Round<'_> {
    /// Finds an edit, whose old text with LF ends is `old`.
    fn locate<'e>(
        &self,
        (number, edit): Numbered<'e>,
        old: &'e [u8],
    ) -> Result<Located<'e>, Refusal> {
        let subject = Subject::Edit(number);
        self.document.admit(&edit.old_string)?;
        self.document.admit(&edit.new_string)?;
        if !self.verbatim {
            Refusal::check_no_nul(&edit.new_string)?;
        }
        // A text with no line ending has none to pass on, so the caller's own are kept.
        let new = match edit.new_string.contains('\r') && self.text.contains(&b'\n') {
            true if !self.exact_endings => self.document.as_lf(&edit.new_string),
            _ => Cow::Borrowed(edit.new_string.as_bytes()),
        };
        if old.is_empty() && self.text.is_empty() {
            return Ok(Located { subject, new, found: None, given_line: None });
        } else if old.is_empty() {
            return Err(Refusal::Invalid(format!(
                "`old_string` of {subject} is empty, but the file is not. Give the text to \
                 replace, or use `write` to replace the whole file."
            )));
        }
        let mut found =
            search::find(self.document, self.text, old, Shape::Anywhere, LISTED_MATCHES + 1)
                .filter(|found| !edit.replace_all || found.can_list_all(self.text))
                .ok_or_else(|| self.no_match(subject, old))?;
        let line = edit.line.filter(|_| !edit.replace_all);
        let given_line = line.map(|line| self.choose_by_line(&mut found, line, old));
        if !edit.replace_all {
            found.require_one(subject, self.text, 0)?;
        }
        Ok(Located { subject, new, found: Some(found), given_line })
    }

    /// Keeps only the match that covers line `number`, if exactly one does. The number may count
    /// the lines before or after the call's earlier edits, so both readings have to agree.
    fn choose_by_line(&self, found: &mut Found, number: usize, old: &[u8]) -> GivenLine {
        let (original, earlier) = (self.document.text(), self.earlier.unwrap_or(&[]));
        let decided = found.first.len() > 1;
        if decided {
            let moved = |at| span::map(earlier.iter().cloned(), at);
            let as_read =
                lines::numbered(original, number).map(|it| moved(it.start)..moved(it.end));
            let readings = [lines::numbered(self.text, number), as_read].into_iter().flatten();
            let mut covering: Vec<_> =
                readings.flat_map(|it| found.covering(self.text, &it)).collect();
            covering.dedup();
            if covering.len() == 1 {
                found.first = covering;
            }
        }
        let start = span::map(earlier.iter().map(Span::reversed), found.first[0].start);
        let found_at = lines::number_at(original, start) as usize;
        GivenLine { number, found_at, decided, old: old.to_vec() }
    }

    fn no_match(&self, subject: Subject, old: &[u8]) -> Refusal {
        let place = match self.earlier {
            None => "the file",
            Some(_) => "the text that the edits before it leave (none was applied)",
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
            Some(found) => Box::new(found.pattern.matches(self.text, false)),
        };
        all.filter(|place| (self.filter)(edit.subject.number(), place.start))
    }

    /// Passes on the replacements of all edits in the order of the text.
    fn replace(&self, edits: &[Located], sink: Sink) -> Result<(), Refusal> {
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
            self.document.admit_match(self.text, start)?;
            let new = match &edit.found {
                Some(found) if found.pattern.tier() != Tier::Exact => {
                    let place = (self.text, start..end);
                    Cow::Owned(found.fit(edit.subject, &edit.new, place, self.verbatim)?)
                }
                _ => Cow::Borrowed(&*edit.new),
            };
            if self.exact_endings {
                sink(start..end, &new);
                continue;
            }
            // Where endings are mixed, the match's last line has to take its own along.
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
