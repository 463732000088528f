//! Placing hunks in a file.

use std::ops::Range;

use super::hunk::{Hunk, Role, only_adds, side};
use crate::text::document::{Document, Edited, GivenLine, Options};
use crate::text::endings::{has_crlf, to_lf};
use crate::text::fold::Tier;
use crate::text::refusal::{Subject, excerpt};
use crate::text::search::{self, Found, LISTED_MATCHES, Shape};
use crate::text::splice::{LineChanges, LineEnds};
use crate::text::{Extent, Refusal, closest, lines, outline, placeholder};

/// How many failed hunks of one file are shown with their closest lines.
const DETAILED_FAILURES: usize = 5;
/// How many lines a hunk's number may be off, and still choose among several matches.
const NUMBER_TOLERANCE: usize = 20;

/// Applies all of `hunks` to a file's bytes, or none. A refusal names every hunk that fails.
///
/// Hunks match whole lines, each after the one before, through the same tiers as an edit.
/// Context lines keep the file's own bytes, and a file with no final newline gets none.
pub fn apply(old: &[u8], hunks: &[Hunk], options: Options) -> Result<Edited, Refusal> {
    apply_numbered(old, &Vec::from_iter((1..).zip(hunks)), options)
}

/// As [`apply`] for some hunks of a file, each with its number.
pub(in crate::text) fn apply_numbered(
    old: &[u8],
    hunks: &[(usize, &Hunk)],
    options: Options,
) -> Result<Edited, Refusal> {
    let mut document = Document::open(old, None)?;
    let old_lines = hunks.iter().flat_map(|it| &it.1.lines).filter(|line| line.0 != Role::Added);
    let has_cr = |line: &str| document.ends_lines_with_cr() && line.contains('\r');
    if old_lines.into_iter().any(|(_, line)| line.starts_with('\u{FEFF}') || has_cr(line)) {
        document = Document::open_like_git(old, None)?;
    }
    let text = document.text();
    let mut patcher = Patcher {
        document: &document,
        text,
        verbatim: options.verbatim,
        cursor: Cursor { at: 0, line: 1 },
        drift: 0,
        ends: LineEnds {
            as_given: true,
            final_newline: lines::is_boundary(text, text.len()),
            final_cr: false,
        },
        changes: LineChanges::default(),
        outcome: Edited::default(),
        failures: Vec::new(),
    };
    let after_last = lines::count(text) + 1;
    let appends = |hunk: &Hunk| {
        only_adds(&hunk.lines) && hunk.line.map_or(hunk.anchors.is_empty(), |it| it == after_last)
    };
    let (appending, others): (Vec<_>, Vec<_>) = hunks.iter().partition(|it| appends(it.1));
    for &(number, hunk) in others.into_iter().chain(appending) {
        let start = patcher.cursor;
        match patcher.place(Subject::Hunk(number), hunk) {
            Ok(()) => {}
            Err(failure @ (Refusal::NoMatch { .. } | Refusal::Ambiguous { .. })) => {
                patcher.failures.push(failure);
                patcher.cursor = start;
            }
            Err(refusal) => return Err(refusal),
        }
    }
    let Patcher { ends, changes, outcome, failures, .. } = patcher;
    if let Some(refusal) = failures.into_iter().reduce(Refusal::and) {
        return Err(refusal);
    }
    let changed = changes.apply(text, ends, document.max_text_len(options.max_len))?;
    if !options.verbatim {
        placeholder::refuse(text, &changed.text, &changed.spans)?;
    }
    let Edited { notices, extents, given_lines, .. } = outcome;
    let edited = document.store(changed, options.max_len)?.with_notices(notices);
    Ok(Edited { extents, given_lines, ..edited })
}

type HunkLines<'a> = &'a [(Role, String)];

/// The start of a line, and its number.
#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    line: usize,
}

/// Where a hunk is looked for, and what settles a tie there.
#[derive(Clone, Copy)]
struct Scope {
    from: usize,
    /// A match has to start before this position.
    until: usize,
    tie: Tie,
}

#[derive(Clone, Copy, PartialEq)]
enum Tie {
    /// The scope is the one line that the hunk's number names, where only exact text counts.
    AtNumber,
    /// The scope follows an anchor, so the first match is meant.
    First,
    /// Only the hunk's number can choose.
    Open,
}

struct Patcher<'a> {
    document: &'a Document<'a>,
    text: &'a [u8],
    verbatim: bool,
    /// The first line that the next anchor or hunk may match.
    cursor: Cursor,
    /// How far from its number the latest numbered hunk was found.
    drift: isize,
    ends: LineEnds,
    changes: LineChanges,
    /// Collects the notices, extents and given lines.
    outcome: Edited,
    failures: Vec<Refusal>,
}

impl Patcher<'_> {
    fn place(&mut self, subject: Subject, hunk: &Hunk) -> Result<(), Refusal> {
        let mut texts = hunk.anchors.iter().chain(hunk.lines.iter().map(|it| &it.1));
        texts.try_for_each(|text| self.document.admit(text))?;
        if !self.verbatim {
            hunk.lines.iter().try_for_each(|line| Refusal::check_no_nul(&line.1))?;
        }
        self.ends.final_newline = hunk.final_newline.unwrap_or(self.ends.final_newline);
        self.ends.as_given &= hunk.exact_endings;
        self.ends.final_cr |= hunk.final_cr;
        if only_adds(&hunk.lines) {
            return self.place_addition(subject, hunk);
        }

        let (start, end) = (self.cursor.at, self.text.len());
        if let Some(from) = self.numbered_line(hunk)
            && self.try_scope(subject, hunk, Scope { from, until: from + 1, tie: Tie::AtNumber })?
        {
            return Ok(());
        }
        // After a number, the text on an `@@` line is only git's guess at the function.
        let anchor = match self.find_anchors(subject, hunk) {
            Err(_) if hunk.line.is_some() => None,
            anchor => anchor?,
        };
        let mut scopes = Vec::new();
        if let Some(anchor) = &anchor {
            // Models also repeat the anchor as the hunk's first line.
            for until in [outline::end_of_block(self.text, anchor.start), end] {
                scopes.push(Scope { from: anchor.end, until, tie: Tie::First });
                scopes.push(Scope { from: anchor.start, until: anchor.end, tie: Tie::First });
            }
        }
        if anchor.is_none() || hunk.line.is_some() {
            scopes.push(Scope { from: start, until: end, tie: Tie::Open });
        }
        for scope in scopes {
            if self.try_scope(subject, hunk, scope)? {
                return Ok(());
            }
        }
        let place = match () {
            () if hunk.is_whole_file => "all the lines of the file that it deletes".to_owned(),
            () if hunk.at_end_of_file => "at the end of the file".to_owned(),
            () => self.remainder(anchor.map_or(start, |anchor| anchor.end)),
        };
        let problem = format!("The context and removed lines of {subject} are not {place}.");
        Err(self.no_match(subject, problem, &hunk.old_text()))
    }

    /// A hunk with no context goes where its number says, else after its anchor, else at the end.
    fn place_addition(&mut self, subject: Subject, hunk: &Hunk) -> Result<(), Refusal> {
        let new = side(&hunk.lines, Role::Removed);
        self.ends.as_given &= has_crlf(new.as_bytes()) || !has_crlf(self.text);
        let mut context = 0;
        if let Some(number) = hunk.line {
            let Some(at) = self.numbered_line(hunk) else {
                let message = format!(
                    "There is no line {number} {}, and {subject} has no context to go by. Add \
                     context lines.",
                    self.remainder(self.cursor.at)
                );
                return Err(Refusal::NoMatch { message, edit: subject.number(), lines: vec![] });
            };
            self.move_to(at);
            let found_at = self.cursor.line;
            self.outcome.given_lines.push(GivenLine {
                number,
                found_at,
                decided: true,
                old: vec![],
            });
        } else {
            let anchor = self.find_anchors(subject, hunk)?.filter(|_| !hunk.at_end_of_file);
            context = usize::from(anchor.is_some());
            self.move_to(anchor.map_or(self.text.len(), |anchor| anchor.end));
        }
        self.record(&hunk.lines, new.as_bytes(), context);
        Ok(())
    }

    fn move_to(&mut self, at: usize) {
        let line = self.cursor.line + lines::count(&self.text[self.cursor.at..at]);
        self.cursor = Cursor { at, line };
    }

    /// The line that the hunk's number names, if that is still ahead. The end of the file counts.
    fn numbered_line(&self, hunk: &Hunk) -> Option<usize> {
        let ahead = hunk.line?.checked_add_signed(self.drift)?.checked_sub(self.cursor.line)?;
        let at = lines::forward(self.text, self.cursor.at, ahead);
        (lines::count(&self.text[self.cursor.at..at]) == ahead).then_some(at)
    }

    /// Finds each anchor after the one before, and gives the line of the last.
    fn find_anchors(&self, subject: Subject, hunk: &Hunk) -> Result<Option<Range<usize>>, Refusal> {
        let mut last: Option<Range<usize>> = None;
        for anchor in &hunk.anchors {
            let from = last.map_or(self.cursor.at, |line| line.end);
            let whole = [anchor, "\n"].concat();
            let rest = &self.text[from..];
            let found = search::find(self.document, rest, whole.as_bytes(), Shape::WholeLines, 1);
            let line = match found {
                Some(found) => found.first[0].clone(),
                None => self.line_starting_with(subject, anchor, from)?,
            };
            last = Some(from + line.start..from + line.end);
        }
        Ok(last)
    }

    /// The only line of `text[from..]` that starts with `anchor`, whatever its indentation.
    fn line_starting_with(
        &self,
        subject: Subject,
        anchor: &str,
        from: usize,
    ) -> Result<Range<usize>, Refusal> {
        let rest = &self.text[from..];
        let starts = memchr::memmem::find_iter(rest, anchor.trim()).filter_map(|at| {
            let indentation = rest[..at].iter().rev().take_while(|it| matches!(it, b' ' | b'\t'));
            Some(at - indentation.count()).filter(|start| lines::is_boundary(rest, *start))
        });
        let starts: Vec<_> = starts.take(LISTED_MATCHES).collect();
        let named = format!("The `@@` line of {subject}, `{}`,", excerpt(anchor.as_bytes()));
        match starts[..] {
            [start] => Ok(start..lines::end_of(rest, start)),
            [] => {
                let problem = format!("{named} is not a line {}.", self.remainder(from));
                Err(self.no_match(subject, problem, &[anchor, "\n"].concat()))
            }
            _ => {
                let lines: Vec<_> =
                    starts.iter().map(|start| lines::number_at(self.text, from + start)).collect();
                let message =
                    format!("{named} is the start of lines {lines:?}. Give the whole line.");
                Err(Refusal::Ambiguous { message, edit: subject.number(), lines })
            }
        }
    }

    fn no_match(&self, subject: Subject, problem: String, old: &str) -> Refusal {
        if self.failures.len() >= DETAILED_FAILURES {
            return Refusal::NoMatch {
                message: problem,
                edit: subject.number(),
                lines: Vec::new(),
            };
        }
        closest::no_match(subject, &problem, self.text, &to_lf(old.as_bytes()))
    }

    fn remainder(&self, from: usize) -> String {
        match self.cursor.line - 1 + lines::count(&self.text[self.cursor.at..from]) {
            0 => "in the file".to_owned(),
            line => format!("in the file after line {line} (anchors and hunks apply in order)"),
        }
    }

    fn try_scope(&mut self, subject: Subject, hunk: &Hunk, scope: Scope) -> Result<bool, Refusal> {
        // Models end a hunk with blank lines that the file lacks.
        let is_padding = |line: &&(Role, String)| line.0 == Role::Context && line.1 == "\n";
        let padding = hunk.lines.iter().rev().take_while(is_padding).count();
        let unpadded = &hunk.lines[..hunk.lines.len() - padding];
        Ok(self.try_lines(subject, hunk, &hunk.lines, scope)?
            || (padding > 0
                && !only_adds(unpadded)
                && self.try_lines(subject, hunk, unpadded, scope)?))
    }

    fn try_lines(
        &mut self,
        subject: Subject,
        hunk: &Hunk,
        hunk_lines: HunkLines,
        Scope { mut from, until, tie }: Scope,
    ) -> Result<bool, Refusal> {
        let given = side(hunk_lines, Role::Added);
        let old = to_lf(given.as_bytes());
        let (text, height) = (self.text, lines::count(&old));
        if hunk.at_end_of_file || hunk.is_whole_file {
            from = from.max(lines::back(text, text.len().saturating_sub(1), height - 1));
        }
        if from >= until || (hunk.is_whole_file && from > 0) {
            return Ok(false);
        }
        let searched = &text[from..lines::forward(text, until - 1, height)];
        let find =
            |text, wanted| search::find(self.document, text, &old, Shape::WholeLines, wanted);
        let wanted = if tie == Tie::Open { LISTED_MATCHES + 1 } else { 1 };
        let Some(mut found) = find(searched, wanted) else { return Ok(false) };
        let decided = match tie {
            Tie::AtNumber if found.pattern.tier() != Tier::Exact => return Ok(false),
            Tie::AtNumber => find(&text[self.cursor.at..], 2).is_some_and(|it| it.first.len() > 1),
            Tie::First => false,
            Tie::Open => found.first.len() > 1 && self.choose_by_number(hunk, &mut found, from),
        };
        found.require_one(subject, text, from)?;
        let place = from + found.first[0].start..from + found.first[0].end;

        let mut new = side(hunk_lines, Role::Removed).into_bytes();
        let is_as_given = lines::body(given.as_bytes()) == lines::body(&text[place.clone()])
            && (given.ends_with("\r\n") == text[..place.end].ends_with(b"\r\n")
                || !lines::is_boundary(text, place.end));
        self.ends.as_given &= is_as_given;
        if found.pattern.tier() != Tier::Exact {
            new = found.fit(subject, &to_lf(&new), (text, place.clone()), self.verbatim)?;
            self.outcome.notices.extend(found.notice(subject));
        }
        self.move_to(place.start);
        if let Some(number) = hunk.line {
            let found_at = self.cursor.line;
            self.drift = found_at.wrapping_sub(number) as isize;
            self.outcome.given_lines.push(GivenLine {
                number,
                found_at,
                decided,
                old: old.to_vec(),
            });
        }
        self.record(hunk_lines, &new, 0);
        Ok(true)
    }

    /// Keeps only the match that is clearly nearest to the hunk's number, and says if there is one.
    fn choose_by_number(&self, hunk: &Hunk, found: &mut Found, from: usize) -> bool {
        let Some(named) = self.numbered_line(hunk).filter(|named| *named >= from) else {
            return false;
        };
        let start = lines::back(self.text, named, 3 * NUMBER_TOLERANCE).max(from);
        let end = lines::forward(self.text, named, 3 * NUMBER_TOLERANCE + hunk.lines.len());
        let distance = |at: usize| lines::newlines(&self.text[at.min(named)..at.max(named)]);
        let nearby = found.pattern.matches(&self.text[start..end], true);
        let mut nearby: Vec<_> = nearby.map(|it| (distance(start + it.start), it)).collect();
        nearby.sort_by_key(|(distance, _)| *distance);
        match &nearby[..] {
            [(best, place), rest @ ..]
                if *best <= NUMBER_TOLERANCE && rest.first().is_none_or(|it| it.0 > 3 * best) =>
            {
                found.first.truncate(1);
                found.first[0] = start - from + place.start..start - from + place.end;
                true
            }
            _ => false,
        }
    }

    /// Records a hunk that starts at the cursor, taking its added lines from `new`. It also rests
    /// on so many lines `above`.
    fn record(&mut self, hunk_lines: HunkLines, new: &[u8], above: usize) {
        let first = self.cursor.line - above;
        let mut new_lines = lines::split(new);
        for (role, _) in hunk_lines {
            let start = self.cursor.at;
            if *role != Role::Added {
                self.cursor =
                    Cursor { at: lines::end_of(self.text, start), line: self.cursor.line + 1 };
            }
            let new_line = match role {
                Role::Removed => None,
                _ => new_lines.next(),
            };
            if *role != Role::Context {
                self.changes.push(start..self.cursor.at, new_line.unwrap_or_default());
            }
        }
        let extents = &mut self.outcome.extents;
        let new_first = extents.last().map_or(first, |last| last.new.end + (first - last.old.end));
        let new = new_first..new_first + above + lines::count(new);
        extents.push(Extent { old: first..self.cursor.line, new });
    }
}
