//! Our change as runs of lines, each with the lines of the base that it depends on.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::Range;

use super::alignment::{Alignment, Shift, shifted};
use crate::text::lines::Table;
use crate::text::{Extent, extent, outline};

/// How many lines are looked at to judge a run's surroundings.
pub(super) const NEARBY: usize = 32;

/// Lines of the base, and the lines of our text that replace them.
pub(super) struct Run {
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// The lines that must be unchanged for the run to keep its meaning. Besides `old`, these are
    /// repeated lines among which the change could equally have been made, and lines whose header
    /// the run changes.
    pub reach: Range<usize>,
    /// The lines that its edit or hunk matched.
    pub matched: Option<Range<usize>>,
}

impl Run {
    /// The outermost level of the lines that it removes or adds.
    pub fn level(&self, base: &Table, ours: &Table) -> usize {
        let lines = self.old.clone().map(|it| base.line(it));
        let lines = lines.chain(self.new.clone().map(|it| ours.line(it)));
        lines.filter(|it| outline::is_statement(it)).map(outline::level).min().unwrap_or(usize::MAX)
    }
}

/// The level of the first statement from line `from` on, or 0 if none is near.
pub(super) fn next_level(text: &Table, from: usize) -> usize {
    let mut lines = (from..text.end()).take(NEARBY).map(|number| text.line(number));
    lines.find(|line| outline::is_statement(line)).map_or(0, outline::level)
}

/// The runs from `base` to `ours`. `matched` only guides the comparison, so it may be wrong.
pub(super) fn between(base: &Table, ours: &Table, matched: &[Extent]) -> Vec<Run> {
    let (mut runs, mut done) = (Vec::new(), (1, 1));
    for Extent { old, new } in matched {
        let in_order =
            |from, part: &Range<usize>, end| [from, part.start, part.end, end].is_sorted();
        if in_order(done.0, old, base.end()) && in_order(done.1, new, ours.end()) {
            runs.extend(within(base, ours, done.0..old.start, done.1..new.start, false));
            runs.extend(within(base, ours, old.clone(), new.clone(), true));
            done = (old.end, new.end);
        }
    }
    runs.extend(within(base, ours, done.0..base.end(), done.1..ours.end(), false));
    with_adopted_lines(base, ours, runs)
}

fn within(
    base: &Table,
    ours: &Table,
    old: Range<usize>,
    new: Range<usize>,
    is_matched: bool,
) -> Vec<Run> {
    let changes = extent::between(base.slice(old.clone()), ours.slice(new.clone()));
    let offset = |lines: &Range<usize>, start: usize| shifted(lines, start as Shift - 1);
    let mut runs: Vec<Run> = Vec::with_capacity(changes.len());
    for (index, change) in changes.iter().enumerate() {
        let floor = runs.last().map_or(old.start, |run| run.old.end);
        let ceiling = changes.get(index + 1).map_or(old.end, |it| offset(&it.old, old.start).start);
        let change =
            Extent { old: offset(&change.old, old.start), new: offset(&change.new, new.start) };
        let matched = is_matched.then(|| old.clone());
        runs.push(Run { matched, ..settled(base, ours, change, floor..ceiling) });
    }
    runs
}

/// Turns a change into a run. Next to repeated lines, an insertion or a removal could be moved up
/// or down and give the same text. This records how far it could move, and picks the likeliest
/// place.
fn settled(base: &Table, ours: &Table, Extent { old, new }: Extent, room: Range<usize>) -> Run {
    let (text, longer) = if new.len() > old.len() { (ours, &new) } else { (base, &old) };
    let surplus = old.len().abs_diff(new.len());
    let repeats = |(line, twin): &(usize, usize)| base.line(*line) == text.line(*twin);
    let head = (longer.start..longer.start + surplus).rev().cycle();
    let up = (room.start..old.start).rev().zip(head).take_while(repeats).count();
    let tail = (longer.end - surplus..longer.end).cycle();
    let down = (old.end..room.end).zip(tail).take_while(repeats).count();

    let slides = -(up.min(NEARBY) as Shift)..=down.min(NEARBY) as Shift;
    let slide = match surplus == longer.len() {
        true => slides.max_by_key(|slide| neatness(text, shifted(longer, *slide))).unwrap_or(0),
        false => 0,
    };
    let reach = base.filled(old.start - up..old.end + down);
    let old = shifted(&old, slide);
    let reach = if reach.is_empty() { old.clone() } else { union(&reach, &old) };
    Run { old, new: shifted(&new, slide), reach, matched: None }
}

pub(super) fn union(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// Scores a place for an insertion or a removal. People add and remove whole paragraphs, which
/// start with their least indented line.
fn neatness(text: &Table, lines: Range<usize>) -> impl Ord + use<> {
    let is_break = |below: usize| text.is_blank(below - 1) || text.is_blank(below);
    let first = lines.clone().take(NEARBY).find(|line| !text.is_blank(*line));
    let first = text.line(first.unwrap_or(lines.start));
    let breaks = u8::from(is_break(lines.start)) + u8::from(is_break(lines.end));
    (breaks, outline::has_words(first), Reverse(outline::depth(first)))
}

/// Widens each run that gives the lines below it another header. For example, a diff shows the swap
/// of two similar functions as a change of their first lines only. Such a run depends on the whole
/// body, and absorbs the runs inside it.
fn with_adopted_lines(base: &Table, ours: &Table, runs: Vec<Run>) -> Vec<Run> {
    let alignment = LazyCell::new(|| Alignment::new(base, ours));
    let mut runs = runs.into_iter().peekable();
    let mut widened = Vec::new();
    while let Some(mut run) = runs.next() {
        let (level, below) = (run.level(base, ours), next_level(base, run.old.end));
        if below > level && !alignment.is_same_block(run.old.end, run.new.end, below) {
            let statements =
                (run.old.end..base.end()).filter(|it| outline::is_statement(base.line(*it)));
            let last = statements.take_while(|it| outline::level(base.line(*it)) > level).last();
            run.reach.end = run.reach.end.max(last.map_or(0, |last| last + 1));
            while let Some(next) = runs.next_if(|next| next.old.start < run.reach.end) {
                (run.old.end, run.new.end) = (next.old.end, next.new.end);
                run.reach = union(&run.reach, &next.reach);
            }
        }
        widened.push(run);
    }
    widened
}
