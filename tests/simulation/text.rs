//! The model's files: lists of numbered lines. No number is given out twice, so an edit matches
//! in one place and two texts differ in one way.

use std::ops::Range;

pub type Line = u32;
pub type Text = Vec<Line>;

/// All lines have one length, so none is a part of another.
pub fn render(text: &[Line]) -> String {
    render_marked("", text)
}

/// As the lines of a patch or a diff.
pub fn render_marked(mark: &str, text: &[Line]) -> String {
    text.iter().map(|line| format!("{mark}line {line:05}\n")).collect()
}

/// Puts `new` in place of the line `old`.
#[derive(Clone, Debug)]
pub struct Splice {
    pub old: Line,
    pub new: Text,
}

impl Splice {
    /// Fails with the code of the refusal.
    pub fn apply(&self, text: &[Line]) -> Result<Text, &'static str> {
        let mut places = (0..text.len()).filter(|at| text[*at] == self.old);
        match (places.next(), places.next()) {
            (None, _) => Err("no_match"),
            (Some(at), None) => Ok([&text[..at], &self.new, &text[at + 1..]].concat()),
            _ => Err("ambiguous"),
        }
    }
}

pub enum Unmerged {
    Conflict,
    /// The rules leave it open, as when lines were repeated or reordered.
    Undecided,
}

/// The lines that a change's edits or hunks matched.
#[derive(Clone, Copy)]
pub enum Matched<'a> {
    These(&'a [Line]),
    /// For an undo: at most these, depending on how the change itself was merged.
    Perhaps(&'a [Line]),
}

/// Makes each of our differences where the lines that it rests on are in their text.
pub fn merge(
    base: &[Line],
    ours: &[Line],
    theirs: &[Line],
    matched: Matched,
) -> Result<Text, Unmerged> {
    if base == theirs || base == ours {
        return Ok(if base == theirs { ours } else { theirs }.to_vec());
    }
    differences(base, theirs)?;
    let mut placed = Vec::new();
    for (replaced, new) in differences(base, ours)? {
        let start = match &base[replaced.clone()] {
            [] => insertion_point(base, replaced.start, new, theirs, matched)?,
            old => theirs.windows(old.len()).position(|it| it == old).ok_or(Unmerged::Conflict)?,
        };
        placed.push((start..start + replaced.len(), new));
    }
    let mut merged = theirs.to_vec();
    for (replaced, new) in placed.into_iter().rev() {
        merged.splice(replaced, new.iter().copied());
    }
    Ok(merged)
}

/// `ours` without its differences from `base` in the places where `view` differs too.
pub fn without_unseen(base: &[Line], ours: &[Line], view: &[Line]) -> Option<Text> {
    let (unseen, mut part) = (differences(base, view).ok()?, base.to_vec());
    for (run, new) in differences(base, ours).ok()?.into_iter().rev() {
        if !unseen.iter().any(|(it, _)| *it == run || it.start < run.end && run.start < it.end) {
            part.splice(run, new.iter().copied());
        }
    }
    Some(part)
}

/// Where `new`, which we inserted before index `gap` of the base, goes in their text.
fn insertion_point(
    base: &[Line],
    gap: usize,
    new: &[Line],
    theirs: &[Line],
    matched: Matched,
) -> Result<usize, Unmerged> {
    let find = |line: &Line| theirs.iter().position(|it| it == line);
    let contains = |text: &[Line], part: &[Line]| text.windows(part.len()).any(|it| it == part);
    let (above, below) = (base[..gap].last(), base.get(gap));
    let after_above = above.map_or(Some(0), |line| Some(find(line)? + 1));
    let before_below = below.map_or(Some(theirs.len()), find);
    // One neighbour is gone. These are it and the lines beyond it, and what is there now.
    let (at, kept, old, now): (_, _, Text, Text) = match (after_above, before_below) {
        (Some(start), Some(end)) => {
            let other = &theirs[start..end];
            let collide = !other.is_empty()
                && (other[0] == new[0] || contains(other, new) || contains(new, other));
            return if collide { Err(Unmerged::Conflict) } else { Ok(end) };
        }
        (Some(at), None) => (at, above, base[gap..].into(), theirs[at..].into()),
        (None, Some(at)) => {
            let upwards = |text: &[Line]| text.iter().rev().copied().collect();
            (at, below, upwards(&base[..gap]), upwards(&theirs[..at]))
        }
        (None, None) => return Err(Unmerged::Conflict),
    };
    if theirs[at..].starts_with(new) || theirs[..at].ends_with(new) {
        return Err(Unmerged::Conflict);
    }
    let is_reworded = now.first().is_some_and(|it| !base.contains(it)) && old.get(1) == now.get(1);
    match (kept, matched) {
        _ if is_reworded => Ok(at),
        // The edge of the file alone does not say that the insertion still belongs there.
        (None, _) => Err(Unmerged::Conflict),
        (Some(_), Matched::Perhaps(lines)) if lines.contains(&old[0]) => Err(Unmerged::Undecided),
        (Some(kept), Matched::These(lines)) if lines.contains(&old[0]) && !lines.contains(kept) => {
            Err(Unmerged::Conflict)
        }
        _ => Ok(at),
    }
}

/// A part of the base, and what stands in its place.
type Difference<'a> = (Range<usize>, &'a [Line]);

fn differences<'a>(base: &[Line], side: &'a [Line]) -> Result<Vec<Difference<'a>>, Unmerged> {
    let repeats = |text: &[Line]| (1..text.len()).any(|at| text[..at].contains(&text[at]));
    let place = |at: usize| Some((at, side.iter().position(|line| *line == base[at])?));
    let kept: Vec<_> = (0..base.len()).filter_map(place).collect();
    if repeats(base) || repeats(side) || !kept.is_sorted_by_key(|places| places.1) {
        return Err(Unmerged::Undecided);
    }
    let (mut found, mut from) = (Vec::new(), (0, 0));
    for to in kept.into_iter().chain([(base.len(), side.len())]) {
        if from != to {
            found.push((from.0..to.0, &side[from.1..to.1]));
        }
        from = (to.0 + 1, to.1 + 1);
    }
    Ok(found)
}
