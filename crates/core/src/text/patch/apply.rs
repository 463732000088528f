//! Placing hunks in a file.

use std::cell::OnceCell;
use std::iter;
use std::ops::Range;

use super::hunk::{Hunk, Role, only_adds, side};
use crate::text::candidates::{Candidates, Prepare};
use crate::text::document::{Document, Edited, GivenLine, Options};
use crate::text::endings::{has_crlf, to_lf};
use crate::text::fold::Tier;
use crate::text::refusal::{Subject, excerpt};
use crate::text::search::{Found, LISTED_MATCHES, Shape};
use crate::text::splice::{LineChanges, LineEnds};
use crate::text::{Extent, Refusal, closest, keep, lines, outline, placeholder};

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

/// Like [`apply`], but for only some hunks of a file. Each comes with its number in the patch.
pub(in crate::text) fn apply_numbered(
    old: &[u8],
    hunks: &[(usize, &Hunk)],
    options: Options,
) -> Result<Edited, Refusal> {
    apply_with(old, hunks, options, Candidates::if_worthwhile)
}

pub(in crate::text) fn apply_with(
    old: &[u8],
    hunks: &[(usize, &Hunk)],
    options: Options,
    prepare: Prepare,
) -> Result<Edited, Refusal> {
    // Hunks are searched for in order. One that is out of order would miss its own lines and might
    // match similar ones further down, so numbered hunks are sorted first.
    if hunks.iter().all(|it| it.1.line.is_some()) && !hunks.is_sorted_by_key(|it| it.1.line) {
        let mut sorted = hunks.to_vec();
        sorted.sort_by_key(|it| it.1.line);
        return apply_in_order(old, &sorted, options, prepare)
            .or_else(|_| apply_in_order(old, hunks, options, prepare));
    }
    apply_in_order(old, hunks, options, prepare)
}

fn apply_in_order(
    old: &[u8],
    hunks: &[(usize, &Hunk)],
    options: Options,
    prepare: Prepare,
) -> Result<Edited, Refusal> {
    let mut document = Document::open(old, None)?;
    let old_lines = hunks.iter().flat_map(|it| &it.1.lines).filter(|line| line.0 != Role::Added);
    let has_cr = |line: &str| document.ends_lines_with_cr() && line.contains('\r');
    if old_lines.into_iter().any(|(_, line)| line.starts_with('\u{FEFF}') || has_cr(line)) {
        document = Document::open_like_git(old, None)?;
    }
    let text = document.text();
    let anchors = hunks.iter().flat_map(|it| &it.1.anchors).map(|anchor| [anchor, "\n"].concat());
    let searched: Vec<_> = hunks.iter().map(|it| it.1.old_text()).chain(anchors).collect();
    let mut patcher = Patcher {
        document: &document,
        text,
        candidates: prepare(text, &Vec::from_iter(searched.iter().map(String::as_bytes))),
        has_crlf: OnceCell::new(),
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
    let mut hunks = hunks.to_vec();
    hunks.sort_by_key(|(_, hunk)| (appends(hunk), hunk.at_end_of_file && !appends(hunk)));
    for (number, hunk) in hunks {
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
    let Edited { mut notices, extents, given_lines, .. } = outcome;
    if !options.verbatim {
        placeholder::refuse(text, &changed.text, &changed.spans)?;
        if !notices.is_empty() && changed.text == text {
            notices.push(keep::NOTICE.into());
        }
    }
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

/// Where a hunk is searched for, and how to choose among several matches there.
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
    candidates: Candidates,
    has_crlf: OnceCell<bool>,
    verbatim: bool,
    /// The first line that the next anchor or hunk may match.
    cursor: Cursor,
    /// How many lines away from its line number the last numbered hunk was found. The next one is
    /// probably off by as much.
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
        let (mut scopes, mut anchor) = (Vec::new(), None);
        if hunk.line.is_none() {
            anchor = self.find_anchors(subject, hunk, start)?;
        } else if let Some(header) = self.sole_anchor(hunk) {
            let until = outline::end_of_block(self.text, header.start);
            scopes.push(Scope { from: header.start.max(start), until, tie: Tie::Open });
        }
        if let Some(anchor) = &anchor {
            // Models also repeat the anchor as the hunk's first line.
            for until in [outline::end_of_block(self.text, anchor.start), end] {
                scopes.push(Scope { from: anchor.end, until, tie: Tie::First });
                scopes.push(Scope { from: anchor.start, until: anchor.end, tie: Tie::First });
            }
        } else {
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
        let mut context = 0;
        if let Some(number) = hunk.line {
            let Some(at) = self.numbered_line(hunk) else {
                let message = format!(
                    "There is no line {number} {}, and {subject} has no context to place it. Add \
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
            let anchor = self.find_anchors(subject, hunk, self.cursor.at)?;
            let anchor = anchor.filter(|_| !hunk.at_end_of_file);
            context = usize::from(anchor.is_some());
            self.move_to(anchor.map_or(self.text.len(), |anchor| anchor.end));
        }
        self.ends.as_given = self.ends.as_given
            && lines::is_boundary(self.text, self.cursor.at)
            && (has_crlf(new.as_bytes()) || !*self.has_crlf.get_or_init(|| has_crlf(self.text)));
        self.record(&hunk.lines, new.as_bytes(), context);
        Ok(())
    }

    fn move_to(&mut self, at: usize) {
        let line = self.cursor.line + lines::count(&self.text[self.cursor.at..at]);
        self.cursor = Cursor { at, line };
    }

    /// The start of the line that the hunk's number names, unless the cursor has passed it. It may
    /// be the end of the file.
    fn numbered_line(&self, hunk: &Hunk) -> Option<usize> {
        let ahead = hunk.line?.checked_add_signed(self.drift)?.checked_sub(self.cursor.line)?;
        let at = lines::forward(self.text, self.cursor.at, ahead);
        (lines::count(&self.text[self.cursor.at..at]) == ahead).then_some(at)
    }

    /// Finds the hunk's anchors in order, starting at `start`, and returns the line of the last
    /// one.
    fn find_anchors(
        &self,
        subject: Subject,
        hunk: &Hunk,
        start: usize,
    ) -> Result<Option<Range<usize>>, Refusal> {
        let mut last: Option<Range<usize>> = None;
        for anchor in &hunk.anchors {
            let from = last.as_ref().map_or(start, |line| line.end);
            let in_block = last.map(|line| from..outline::end_of_block(self.text, line.start));
            let mut scopes = in_block.into_iter().chain(iter::once(from..self.text.len()));
            let found = scopes.find_map(|scope| {
                Some(self.lines_named(anchor, scope, 1)).filter(|lines| !lines.is_empty())
            });
            let named = format!("The `@@` line of {subject}, `{}`,", excerpt(anchor.as_bytes()));
            last = match found.as_deref() {
                Some([line]) => Some(line.clone()),
                None => {
                    let problem = format!("{named} is not a line {}.", self.remainder(from));
                    return Err(self.no_match(subject, problem, &[anchor, "\n"].concat()));
                }
                Some(found) => {
                    let lines: Vec<_> =
                        found.iter().map(|line| lines::number_at(self.text, line.start)).collect();
                    let message =
                        format!("{named} is the start of lines {lines:?}. Give the whole line.");
                    return Err(Refusal::Ambiguous { message, edit: subject.number(), lines });
                }
            };
        }
        Ok(last)
    }

    /// In a numbered hunk, the text after `@@` is only git's guess at the enclosing function, which
    /// may have begun above the previous hunk. So it is used only if it names exactly one line of
    /// the whole file.
    fn sole_anchor(&self, hunk: &Hunk) -> Option<Range<usize>> {
        let mut last: Option<Range<usize>> = None;
        for anchor in &hunk.anchors {
            let block = |line: Range<usize>| line.end..outline::end_of_block(self.text, line.start);
            let mut found = self.lines_named(anchor, last.map_or(0..self.text.len(), block), 2);
            last = Some(found.pop().filter(|_| found.is_empty())?);
        }
        last
    }

    /// The first `wanted` lines in `scope` that match `anchor`. If there are none, it gives the
    /// lines that start with `anchor` after their indentation.
    fn lines_named(&self, anchor: &str, scope: Range<usize>, wanted: usize) -> Vec<Range<usize>> {
        let (whole, rest) = ([anchor, "\n"].concat(), &self.text[scope.clone()]);
        let line = |start| scope.start + start..scope.start + lines::end_of(rest, start);
        if let Some(found) = self.find(scope.clone(), whole.as_bytes(), wanted) {
            return found.first.iter().map(|it| line(it.start)).collect();
        }
        let condensed = self.candidates.condense(self.text, scope.clone(), whole.as_bytes());
        let text = condensed.text();
        let starts = memchr::memmem::find_iter(text, anchor.trim()).filter_map(|at| {
            let blanks = text[..at].iter().rev().take_while(|it| matches!(it, b' ' | b'\t'));
            Some(at - blanks.count()).filter(|start| lines::is_boundary(text, *start))
        });
        starts.take(LISTED_MATCHES).map(|at| line(condensed.to_source(&(at..at)).start)).collect()
    }

    /// Looks for the whole lines `old` in `scope`. The positions count from the start of `scope`.
    fn find<'o>(&self, scope: Range<usize>, old: &'o [u8], wanted: usize) -> Option<Found<'o>> {
        self.candidates.find(self.document, (self.text, scope), old, Shape::WholeLines, wanted)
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
        // Models often end a hunk with blank context lines that the file lacks, so it is also tried
        // without them.
        let is_padding =
            |line: &&(Role, String)| line.0 == Role::Context && line.1.trim().is_empty();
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
        let searched = from..lines::forward(text, until - 1, height);
        let find = |scope, wanted| self.find(scope, &old, wanted);
        let wanted = if tie == Tie::Open { LISTED_MATCHES + 1 } else { 1 };
        let Some(mut found) = find(searched.clone(), wanted) else { return Ok(false) };
        let decided = match tie {
            Tie::AtNumber if found.pattern.tier() != Tier::Exact => return Ok(false),
            Tie::AtNumber => {
                find(self.cursor.at..text.len(), 2).is_some_and(|it| it.first.len() > 1)
            }
            Tie::First => false,
            Tie::Open => found.first.len() > 1 && self.choose_by_number(hunk, &mut found, searched),
        };
        // If the hunk's `@@` line names a function, a line number above that function must be
        // wrong.
        if decided
            && tie == Tie::AtNumber
            && self.sole_anchor(hunk).is_some_and(|anchor| anchor.start > from)
        {
            return Ok(false);
        }
        found.require_one(subject, text, from)?;
        let place = from + found.first[0].start..from + found.first[0].end;

        let mut new = side(hunk_lines, Role::Removed).into_bytes();
        // A hunk can match a last line without an ending exactly only if it has git's "No newline"
        // marker.
        let is_unended = hunk.final_newline.is_some() && !lines::is_boundary(text, place.end);
        let is_as_given =
            given.as_bytes()[..given.len() - usize::from(is_unended)] == text[place.clone()];
        self.ends.as_given &= is_as_given;
        if found.pattern.tier() != Tier::Exact && !is_as_given {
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
    fn choose_by_number(&self, hunk: &Hunk, found: &mut Found, scope: Range<usize>) -> bool {
        let from = scope.start;
        let Some(named) = self.numbered_line(hunk).filter(|it| (from..=scope.end).contains(it))
        else {
            return false;
        };
        let start = lines::back(self.text, named, 3 * NUMBER_TOLERANCE).max(from);
        let end = lines::forward(self.text, named, 3 * NUMBER_TOLERANCE + hunk.lines.len());
        let end = end.min(scope.end);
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

    /// Records a hunk that starts at the cursor, taking its added lines from `new`. The `above`
    /// lines before the cursor count as matched too, so that a merge knows the hunk depends on
    /// them.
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
