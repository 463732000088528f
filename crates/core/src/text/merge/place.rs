//! Where one run of our change goes in their text.

use std::ops::Range;

use memchr::memmem;

use super::Cause;
use super::alignment::{Alignment, Shift, shifted};
use super::runs::{NEARBY, Run, next_level, union};
use crate::text::document::GivenLine;
use crate::text::lines::{self, Table};
use crate::text::outline;

/// The three texts of a merge.
pub(super) struct Placer<'a> {
    /// From the base to their text.
    pub alignment: Alignment<'a>,
    pub ours: &'a Table<'a>,
    /// Sorted by the line where each was found.
    pub given_lines: Vec<&'a GivenLine>,
}

/// Whether an insertion has to stay next to the line above it, and next to the line below it.
#[derive(Clone, Copy)]
struct Sides {
    above: bool,
    below: bool,
}

impl Placer<'_> {
    /// The line of their text at which `run` starts.
    pub fn place(&self, run: &Run) -> Result<usize, Cause> {
        let at = if run.old.is_empty() {
            self.place_insertion(run)?
        } else {
            let base = self.alignment.old;
            let probe = run.old.clone().find(|line| outline::has_words(base.line(*line)));
            let probe = probe.unwrap_or(run.old.start);
            let matched = run.matched.as_ref().map(|matched| union(matched, &run.reach));
            run.old.start.wrapping_add_signed(self.locate(matched, run.reach.clone(), probe)?)
        };
        self.check_neighbours(run, at)?;
        self.check_given_lines(run, at as Shift - run.old.start as Shift)?;
        Ok(at)
    }

    /// Finds how far a run has moved. It looks for all the lines that its edit `matched`, and if
    /// those have changed, for only the run's `own` lines.
    fn locate(
        &self,
        matched: Option<Range<usize>>,
        own: Range<usize>,
        probe: usize,
    ) -> Result<Shift, Cause> {
        match matched.map(|window| self.locate_window(&window, probe)) {
            None | Some(Err(Cause::Changed)) => {}
            Some(found) => return found,
        }
        let shift = self.locate_window(&own, probe)?;
        let is_astray = self.alignment.has_left_its_neighbours(&own, probe, shift);
        if is_astray { Err(Cause::Unclear) } else { Ok(shift) }
    }

    /// Finds the lines `window` of the base in their text. Line `probe` of the window must still be
    /// in the same blocks.
    fn locate_window(&self, window: &Range<usize>, probe: usize) -> Result<Shift, Cause> {
        let alignment = &self.alignment;
        let mut shifts = alignment.candidates(window);
        shifts.retain(|shift| alignment.is_same_line(probe, probe.wrapping_add_signed(*shift)));
        let shift = match shifts[..] {
            [] => return alignment.search(window, probe).ok_or(Cause::Changed),
            [shift] => shift,
            _ => return Err(Cause::Unclear),
        };
        // The base may have had these lines twice. If ours were deleted, what was found is the
        // other copy.
        let found = probe.wrapping_add_signed(shift);
        let is_rival = |other: Shift| {
            other != shift && alignment.is_same_line(found.wrapping_add_signed(-other), found)
        };
        let has_rival = alignment.origins(shifted(window, shift)).any(is_rival);
        if has_rival { Err(Cause::Unclear) } else { Ok(shift) }
    }

    /// An insertion has no lines of its own, so it is placed by those above and below it.
    fn place_insertion(&self, run: &Run) -> Result<usize, Cause> {
        let (base, gap) = (self.alignment.old, run.old.start);
        let tells =
            |line: &usize| base.line(*line).is_empty() || outline::has_words(base.line(*line));
        let first = (0..gap).rev().take(NEARBY).find(tells).unwrap_or(gap - 1);
        let last = (gap..=base.end()).take(NEARBY).find(tells).unwrap_or(gap);
        let narrow = union(&(first..last + 1), &run.reach);
        let wide = run.matched.as_ref().map(|matched| union(&narrow, matched));

        let moved = |shift| gap.wrapping_add_signed(shift);
        let above = self.locate(wide.as_ref().map(|it| it.start..gap), narrow.start..gap, first);
        let below = self.locate(wide.as_ref().map(|it| gap..it.end), gap..narrow.end, last);
        let (above, below) = (above.map(moved), below.map(moved));
        // Their insertion may open a new block. `locate` then misses the line below, as that is now
        // inside the block.
        let anywhere = |window: Range<usize>| {
            let shifts = self.alignment.candidates(&window);
            (shifts.len() == 1).then(|| moved(shifts[0]))
        };
        let inserted = match (above, below) {
            (Ok(above), Err(Cause::Changed)) => anywhere(gap..narrow.end).map(|below| above..below),
            (Ok(above), Ok(below)) => Some(above..below),
            _ => None,
        };
        let at = match inserted {
            _ if above.is_ok() && above == below => above?,
            Some(lines) if !lines.is_empty() && self.alignment.is_inserted(lines.clone()) => {
                self.beside_their_insertion(run, lines)?
            }
            _ => match self.locate(None, wide.unwrap_or(narrow), first).map(moved) {
                // Each side alone may occur several times where the two together do not.
                Ok(at) if below != Err(Cause::Changed) => at,
                _ => self.beside_one_neighbour(run, above, below)?,
            },
        };
        let added = self.ours.filled(run.new.clone());
        let level = outline::level(self.ours.line(added.start));
        match added.is_empty() || self.alignment.is_same_block(gap, at, level) {
            true => Ok(at),
            false => Err(Cause::Unclear),
        }
    }

    /// Places our insertion where they have inserted lines too. Theirs stay first, and it is a
    /// conflict if the two could interfere.
    fn beside_their_insertion(&self, run: &Run, inserted: Range<usize>) -> Result<usize, Cause> {
        let theirs = self.alignment.new.slice(self.alignment.new.filled(inserted.clone()));
        let ours = self.ours.slice(self.ours.filled(run.new.clone()));
        let (Some(their_first), Some(our_first)) =
            (lines::split(theirs).next(), lines::split(ours).next())
        else {
            let stays_above = theirs.is_empty() && !self.sides(run).below;
            return Ok(if stays_above { inserted.start } else { inserted.end });
        };
        let contains = |text: &[u8], part: &[u8]| {
            memmem::find_iter(text, part).any(|at| lines::is_boundary(text, at))
        };
        let depth = outline::depth(their_first);
        let starts_item = |line: &&[u8]| {
            outline::depth(line) == depth
                && (outline::is_statement(line) || outline::is_decorator(line))
        };
        let collide = their_first.trim_ascii() == our_first.trim_ascii()
            || depth != outline::depth(our_first)
            || contains(theirs, ours)
            || contains(ours, theirs)
            || lines::split(theirs).filter(starts_item).last().is_some_and(outline::is_decorator)
            || outline::continues_statement(our_first);
        if collide { Err(Cause::Inserted) } else { Ok(inserted.end) }
    }

    /// Places an insertion whose neighbours are no longer adjacent, or one of whose neighbours is
    /// gone.
    fn beside_one_neighbour(
        &self,
        run: &Run,
        above: Result<usize, Cause>,
        below: Result<usize, Cause>,
    ) -> Result<usize, Cause> {
        let (alignment, gap, needs) = (&self.alignment, run.old.start, self.sides(run));
        // A neighbour counts as reworded, and not as removed, if the line beyond it is still the
        // same.
        let is_reworded = |old: usize, new: usize, step: isize| {
            alignment.is_replaced(old, new)
                && alignment.is_equal(old.wrapping_add_signed(step), new.wrapping_add_signed(step))
        };
        // If the line above is the header of the insertion's block, it may have been rewritten in
        // any way. The caller checks that the block is the same.
        let heads_it = outline::level(alignment.old.line(gap - 1))
            < outline::level(self.ours.line(run.new.start));
        let at = match (above, below) {
            (Ok(at), _) if needs.above && !needs.below => at,
            (_, Ok(at)) if needs.below && !needs.above => at,
            (Ok(at), Err(Cause::Changed))
                if !needs.below || (run.reach.end == gap && is_reworded(gap, at, 1)) =>
            {
                at
            }
            (Err(Cause::Changed), Ok(at))
                if !needs.above
                    || (run.reach.start == gap
                        && (heads_it || is_reworded(gap - 1, at - 1, -1))) =>
            {
                at
            }
            (Err(Cause::Changed), _) | (_, Err(Cause::Changed)) => return Err(Cause::Changed),
            _ => return Err(Cause::Unclear),
        };
        let added = self.ours.slice(run.new.clone()).trim_ascii();
        let borders = |text: &Table, at: usize| {
            text.slice(1..at).trim_ascii_end().ends_with(added)
                || text.slice(at..text.end()).trim_ascii_start().starts_with(added)
        };
        let is_there_already = borders(alignment.new, at) && !borders(alignment.old, gap);
        if is_there_already { Err(Cause::Inserted) } else { Ok(at) }
    }

    /// An insertion belongs with the lines that its edit matched. It also belongs with a neighbour,
    /// unless a blank line or a change of indentation separates them.
    fn sides(&self, run: &Run) -> Sides {
        let (base, ours, gap) = (self.alignment.old, self.ours, run.old.start);
        let last_added = ours.line(run.new.end - 1);
        let matched =
            run.matched.as_ref().map_or((false, false), |it| (it.start < gap, gap < it.end));
        let adjoining = (
            !base.is_blank(gap - 1) && !ours.is_blank(run.new.start),
            outline::has_words(base.line(gap))
                && !lines::is_blank(last_added)
                && outline::depth(base.line(gap)) >= outline::depth(ours.line(run.new.start)),
        );
        let either = |side| matched == side || adjoining == side;
        Sides {
            above: either((true, false)) || run.reach.start < gap,
            below: either((false, true))
                || gap < run.reach.end
                || outline::is_decorator(last_added),
        }
    }

    /// Refuses a run that would move lines which they added next to it into another block, or would
    /// come between their decorator and its item.
    fn check_neighbours(&self, run: &Run, at: usize) -> Result<(), Cause> {
        let (base, theirs) = (self.alignment.old, self.alignment.new);
        let below = next_level(theirs, at + (run.reach.end - run.old.start));
        let loses_header =
            below > run.level(base, self.ours) && below > next_level(base, run.reach.end);
        let takes_decorator = run.old.len() != run.new.len()
            && outline::is_decorator(theirs.line(at - 1))
            && !outline::is_decorator(base.line(run.old.start - 1));
        if loses_header || takes_decorator { Err(Cause::Inserted) } else { Ok(()) }
    }

    /// A line number may come from the read or from a newer look at the file, so it has to mean
    /// the same place in both.
    fn check_given_lines(&self, run: &Run, shift: Shift) -> Result<(), Cause> {
        let Some(matched) = &run.matched else { return Ok(()) };
        let first = self.given_lines.partition_point(|it| it.found_at < matched.start);
        let end = matched.end.max(matched.start + 1);
        let names_another_match = |GivenLine { number, old, .. }: &GivenLine| {
            let height = lines::count(old);
            let around = number.saturating_sub(height - 1)..number.saturating_add(height);
            !shifted(matched, shift).contains(number)
                && memmem::find(self.alignment.new.slice(around), old).is_some()
        };
        let mut given = self.given_lines[first..].iter().take_while(|it| it.found_at < end);
        match given.any(|it| if it.decided { shift != 0 } else { names_another_match(it) }) {
            true => Err(Cause::Renumbered),
            false => Ok(()),
        }
    }
}
