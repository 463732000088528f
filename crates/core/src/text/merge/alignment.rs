//! Matches the lines of an old text with those of a new one, even after moves and copies.
//!
//! A *landmark* is a line that each text has exactly once. A *segment* is the run of equal lines
//! around a landmark. A line that many functions share may lie in two segments, one reaching it
//! from above and one from below. The blocks around it then tell which of them is right.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use crate::text::lines::Table;
use crate::text::outline::{self, Outline};

/// The most searches of both texts for lines that are in no segment. The limit keeps a merge's time
/// linear.
const MAX_SEARCHES: usize = 64;
/// Lines that a text has more often than this are not searched for.
const MAX_TWINS: u32 = 4096;
/// How much of a block is looked at to tell a renamed one from a new one.
const JUDGED_LINES: usize = 64;
/// How many of the blocks around a line are compared, so that deep nesting stays linear.
const JUDGED_DEPTH: usize = 32;
const OLD: usize = 0;
const NEW: usize = 1;

/// How many lines further down something is in the new text.
pub(super) type Shift = isize;

pub(super) fn shifted(lines: &Range<usize>, shift: Shift) -> Range<usize> {
    lines.start.wrapping_add_signed(shift)..lines.end.wrapping_add_signed(shift)
}

/// What is known about all lines that have the same content.
#[derive(Clone, Copy, Default)]
struct Census {
    /// How often the old and the new text have it.
    counts: [u32; 2],
    last_in_new: u32,
}

#[derive(Clone)]
struct Segment {
    lines: Range<usize>,
    first_landmark: usize,
    shift: Shift,
}

pub(super) struct Alignment<'a> {
    pub old: &'a Table<'a>,
    pub new: &'a Table<'a>,
    /// For each line of each text, its index in `census`.
    ids: [Vec<u32>; 2],
    census: Vec<Census>,
    /// The segments as lines of the old text and of the new, each list sorted by landmark.
    segments: [Vec<Segment>; 2],
    outlines: OnceCell<[Outline; 2]>,
    /// For each name, how many more block headers with it the new text has than the old.
    names: OnceCell<HashMap<Vec<u8>, isize>>,
    searches: Cell<usize>,
}

impl<'a> Alignment<'a> {
    pub fn new(old: &'a Table<'a>, new: &'a Table<'a>) -> Self {
        // The start and the end of the text are landmarks too.
        let edge = |line: usize| Census { counts: [1, 1], last_in_new: line as u32 };
        let mut census = vec![edge(0), edge(new.end())];
        let mut known = HashMap::with_capacity(old.end().min(1 << 16));
        let ids = [(OLD, old), (NEW, new)].map(|(side, text)| {
            let id = |number: usize| {
                let id = *known.entry(text.line(number)).or_insert_with(|| {
                    census.push(Census::default());
                    census.len() as u32 - 1
                });
                census[id as usize].counts[side] += 1;
                census[id as usize].last_in_new = number as u32;
                id
            };
            [0].into_iter().chain((1..text.end()).map(id)).chain([1]).collect()
        });
        let (segments, outlines, names, searches) = Default::default();
        let mut alignment = Self { old, new, ids, census, segments, outlines, names, searches };
        alignment.segments = alignment.find_segments();
        alignment
    }

    fn find_segments(&self) -> [Vec<Segment>; 2] {
        let [old_ids, new_ids] = &self.ids;
        let (mut in_old, mut from) = (Vec::new(), 0);
        while let Some(line) = (from..old_ids.len()).find(|line| self.is_landmark(OLD, *line)) {
            let twin = self.census(OLD, line).last_in_new as usize;
            let above = old_ids[..line].iter().rev().zip(new_ids[..twin].iter().rev());
            let below = old_ids[line..].iter().zip(&new_ids[twin..]);
            from = line + below.take_while(|(a, b)| a == b).count();
            let lines = line - above.take_while(|(a, b)| a == b).count()..from;
            in_old.push(Segment {
                lines,
                first_landmark: line,
                shift: twin as Shift - line as Shift,
            });
        }
        let in_new = in_old.iter().map(|it| Segment {
            lines: shifted(&it.lines, it.shift),
            first_landmark: it.first_landmark.wrapping_add_signed(it.shift),
            shift: it.shift,
        });
        let mut in_new: Vec<_> = in_new.collect();
        in_new.sort_unstable_by_key(|segment| segment.first_landmark);
        [in_old, in_new]
    }

    fn census(&self, side: usize, line: usize) -> Census {
        self.census[self.ids[side][line] as usize]
    }

    fn is_landmark(&self, side: usize, line: usize) -> bool {
        let text = [self.old, self.new][side].line(line);
        self.census(side, line).counts == [1, 1] && (text.is_empty() || outline::has_words(text))
    }

    fn covering(&self, side: usize, window: Range<usize>) -> impl Iterator<Item = Shift> {
        let segments = &self.segments[side];
        let next = segments.partition_point(|it| it.first_landmark <= window.start);
        let near = segments[next.saturating_sub(1)..].iter().take(2);
        near.filter(move |it| it.lines.start <= window.start && window.end <= it.lines.end)
            .map(|segment| segment.shift)
    }

    /// How far the old lines `window` have moved, according to each segment that holds them.
    pub fn candidates(&self, window: &Range<usize>) -> Vec<Shift> {
        self.covering(OLD, window.clone()).collect()
    }

    /// How far the new lines `window` have moved, according to each segment that holds them.
    pub fn origins(&self, window: Range<usize>) -> impl Iterator<Item = Shift> {
        self.covering(NEW, window)
    }

    /// Finds old lines that are in no segment. In each text, they must occur exactly once in the
    /// block of their line `probe`.
    pub fn search(&self, window: &Range<usize>, probe: usize) -> Option<Shift> {
        let is_plausible = window.start > 0
            && window.end <= self.old.end()
            && self.census(OLD, window.start).counts.iter().all(|count| *count <= MAX_TWINS)
            && window.clone().all(|line| self.census(OLD, line).counts[NEW] > 0);
        if !is_plausible || self.searches.replace(self.searches.get() + 1) >= MAX_SEARCHES {
            return None;
        }
        let wanted = &self.ids[OLD][window.clone()];
        let only = |side: usize, is_meant: &dyn Fn(usize) -> bool| {
            let starts = self.ids[side].windows(wanted.len()).enumerate();
            let found = starts.filter(|(_, ids)| ids[0] == wanted[0] && *ids == wanted);
            let mut probes =
                found.map(|(start, _)| start + (probe - window.start)).filter(|it| is_meant(*it));
            probes.next().filter(|_| probes.next().is_none())
        };
        let found = only(NEW, &|new| self.is_same_line(probe, new))?;
        only(OLD, &|old| self.is_same_line(old, found))?;
        Some(found as Shift - probe as Shift)
    }

    /// Whether none of these new lines is known to come from the old text.
    pub fn is_inserted(&self, mut lines: Range<usize>) -> bool {
        !lines.any(|line| self.is_landmark(NEW, line))
    }

    /// Whether moving the old lines `window` by `shift` would separate them from the nearest
    /// landmarks in the block of their line `probe`. If so, they may have been confused with the
    /// equal lines of another entry in a list. Such an entry has no header, and only a line nearby
    /// identifies it.
    pub fn has_left_its_neighbours(
        &self,
        window: &Range<usize>,
        probe: usize,
        shift: Shift,
    ) -> bool {
        let level = outline::level(self.old.line(probe));
        let header = self.headers(OLD, probe.max(1), level).next().unwrap_or(0);
        // A definition identifies itself and its body, and so do the edges of the text, which are
        // empty lines.
        let is_known = |line: usize| outline::is_definition(self.old.line(line));
        if self.old.line(probe).is_empty() || is_known(probe) || is_known(header) {
            return false;
        }
        let is_inside = |line: &usize| {
            let line = self.old.line(*line);
            !outline::is_statement(line) || outline::level(line) >= level
        };
        let nearest = |lines: &mut dyn Iterator<Item = usize>| {
            let landmark = lines.take(JUDGED_LINES).find(|line| self.is_landmark(OLD, *line))?;
            Some(self.census(OLD, landmark).last_in_new as usize)
        };
        let now = shifted(window, shift);
        let above = nearest(&mut (header..window.start).rev()).map(|line| line + 1..now.start);
        let below = nearest(&mut (window.end..=self.old.end()).take_while(is_inside));
        let mut gaps = above.into_iter().chain(below.map(|line| now.end..line)).peekable();
        gaps.peek().is_some() && !gaps.any(|gap| gap.start <= gap.end && self.is_inserted(gap))
    }

    pub fn is_equal(&self, old: usize, new: usize) -> bool {
        self.ids[OLD].get(old).is_some_and(|id| Some(id) == self.ids[NEW].get(new))
    }

    /// Whether line `old` may have been replaced by line `new`: the new text has fewer copies of
    /// the first, and more of the second.
    pub fn is_replaced(&self, old: usize, new: usize) -> bool {
        let (old, new) = (self.census(OLD, old).counts, self.census(NEW, new).counts);
        old[OLD] > old[NEW] && new[NEW] > new[OLD]
    }

    /// Whether two equal lines lie in the same code.
    pub fn is_same_line(&self, old: usize, new: usize) -> bool {
        let line = self.old.line(old);
        line.is_empty()
            || self.names_itself(old, new)
            || self.is_same_block(old, new, outline::level(line))
    }

    /// Whether a line is a definition that each text has once. It is then the same one, wherever it
    /// has been moved. That does not hold inside a new block or beside a new definition of the same
    /// name, where it may be a copy.
    fn names_itself(&self, old: usize, new: usize) -> bool {
        let line = self.old.line(old);
        let was_there = |header: usize| self.census(NEW, header).counts[OLD] > 0;
        self.is_landmark(OLD, old)
            && outline::is_definition(line)
            && self.gain(&name(line)) <= 0
            && self.headers(NEW, new, outline::level(line)).all(was_there)
    }

    fn headers(&self, side: usize, line: usize, level: usize) -> impl Iterator<Item = usize> {
        let texts = [self.old.text, self.new.text];
        self.outlines.get_or_init(|| texts.map(Outline::of))[side].headers(line, level)
    }

    /// Whether a line of this `level` would be in the same blocks if it were inserted before line
    /// `old` of the old text or before line `new` of the new one. A block whose header was edited
    /// still counts as the same.
    pub fn is_same_block(&self, old: usize, new: usize, level: usize) -> bool {
        let [mut olds, mut news] = [(OLD, old), (NEW, new)]
            .map(|(side, line)| self.headers(side, line, level).take(JUDGED_DEPTH));
        loop {
            match (olds.next(), news.next()) {
                (Some(old), Some(new))
                    if self.is_equal(old, new) && self.names_itself(old, new) =>
                {
                    return true;
                }
                (Some(old), Some(new))
                    if self.is_same_header(old, new) || self.is_renamed(old, new) => {}
                (old, new) => return old.is_none() && new.is_none(),
            }
        }
    }

    /// Whether two headers are the same. Equal headers, such as one function's for several
    /// platforms, are told apart by the attribute above them.
    fn is_same_header(&self, old: usize, new: usize) -> bool {
        let is_decorated = outline::is_decorator(self.old.line(old - 1));
        let has_twins = self.census(OLD, old).counts != [1, 1];
        let differs_above = !self.is_equal(old - 1, new - 1) && !self.is_replaced(old - 1, new - 1);
        self.is_equal(old, new) && !(has_twins && is_decorated && differs_above)
    }

    /// Whether the header `old` was edited to become `new`. It was not if the old name still exists
    /// elsewhere, or if `new` could just as well be the header of a copy or of a similar block.
    fn is_renamed(&self, old: usize, new: usize) -> bool {
        let [old_name, new_name] = [self.old.line(old), self.new.line(new)].map(name);
        if !self.is_replaced(old, new) || old_name == new_name {
            return self.is_replaced(old, new);
        }
        let (old_block, new_block) = (block(self.old, old), block(self.new, new));
        let counts: Vec<_> = old_block.iter().map(|line| self.census(OLD, *line).counts).collect();
        let came_along = |line: &usize| {
            self.is_landmark(OLD, *line)
                && new_block.contains(&(self.census(OLD, *line).last_in_new as usize))
        };
        let is_mostly_copied =
            counts.iter().filter(|it| it[NEW] > it[OLD]).count() * 2 > counts.len();
        self.gain(&old_name) < 0
            && self.gain(&new_name) > 0
            && (counts.iter().all(|it| it[NEW] == it[OLD])
                || (old_block.iter().any(came_along) && !is_mostly_copied))
    }

    fn gain(&self, name: &[u8]) -> isize {
        self.names.get_or_init(|| self.count_names()).get(name).copied().unwrap_or(0)
    }

    fn count_names(&self) -> HashMap<Vec<u8>, isize> {
        let mut gains = HashMap::new();
        for (side, text, gain) in [(OLD, self.old, -1), (NEW, self.new, 1)] {
            for line in 1..text.end() {
                let [before, after] = self.census(side, line).counts;
                if before != after {
                    *gains.entry(name(text.line(line))).or_default() += gain;
                }
            }
        }
        gains
    }
}

/// The first statements of the block whose header is line `header`.
fn block(text: &Table, header: usize) -> Vec<usize> {
    let lines = (header + 1..text.end()).take(JUDGED_LINES);
    let statements = lines.filter(|line| outline::is_statement(text.line(*line)));
    let level = |line: usize| outline::level(text.line(line));
    statements.take_while(|line| level(*line) > level(header)).collect()
}

/// The part of a header that stays the same when its parameters or its spacing change.
fn name(header: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    for byte in header.iter().filter(|byte| !byte.is_ascii_whitespace()) {
        // Rust's `pub(crate)` and Go's receiver come before the name.
        if *byte == b'(' && name != b"pub" && name != b"func" {
            break;
        }
        name.push(*byte);
    }
    name
}
