//! Ann's change, which is merged or undone.

use fastrand::Rng;

use crate::model::{File, Language, Line, Part, Piece, Side, indent};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    ReplaceLine,
    InsertLine,
    InsertFirstLine,
    InsertLastLine,
    DeleteLine,
    ReplaceTwoLines,
    AddFunction,
}

impl Change {
    /// The more usual ones come twice.
    pub const CHOICES: [Change; 10] = [
        Change::ReplaceLine,
        Change::ReplaceLine,
        Change::InsertLine,
        Change::InsertFirstLine,
        Change::InsertLastLine,
        Change::DeleteLine,
        Change::DeleteLine,
        Change::ReplaceTwoLines,
        Change::ReplaceTwoLines,
        Change::AddFunction,
    ];

    /// Changes the function at `at`, unless the change does not suit it.
    pub fn make(self, rng: &mut Rng, file: &mut File, at: usize) -> Option<()> {
        let language = file.language;
        let neighbour = file.pieces[rng.choice(file.neighbours(at))?].clone();
        let lines = &mut file.pieces[at].lines;
        let body = body(lines);
        let (first, last) = (*body.first()?, *body.last()?);
        // A line that the neighbour has too is the easiest to mistake.
        let is_shared = |at: &usize| neighbour.has_line(&lines[*at].text);
        let shared: Vec<_> = body.iter().copied().filter(is_shared).collect();
        let pool = if !shared.is_empty() && rng.bool() { &shared } else { &body };
        let chosen = *rng.choice(pool)?;
        let apart: Vec<_> = body.iter().copied().filter(|it| it.abs_diff(chosen) > 1).collect();
        let other = rng.choice(apart);

        let mut add = |lines: &mut Vec<Line>, at: usize, like: usize| {
            let text = new_line(rng, language, &lines[like].text, &neighbour);
            lines.insert(at, Line { text, part: Part::Body, only: Some(Side::After) });
        };
        match self {
            Change::InsertLine => add(lines, chosen, chosen),
            Change::InsertFirstLine => add(lines, first, first),
            Change::InsertLastLine => add(lines, last + 1, last),
            Change::ReplaceLine => {
                add(lines, chosen + 1, chosen);
                lines[chosen].only = Some(Side::Before);
            }
            Change::ReplaceTwoLines => {
                for at in [chosen.max(other?), chosen.min(other?)] {
                    add(lines, at + 1, at);
                    lines[at].only = Some(Side::Before);
                }
                // If a new line repeats one of the function's, the same texts could follow from
                // moving that line, and then other lines are hers.
                let is_repeated =
                    |new: &Line| lines.iter().filter(|it| it.text == new.text).count() > 1;
                if lines.iter().any(|it| it.only == Some(Side::After) && is_repeated(it)) {
                    return None;
                }
            }
            // A function that is left to end in an empty line has no clear end: Bob's text would
            // not show whether he took that line along.
            Change::DeleteLine if chosen == last && lines[last - 1].is_blank() => return None,
            Change::DeleteLine if body.len() == 1 => return None,
            Change::DeleteLine => lines[chosen].only = Some(Side::Before),
            Change::AddFunction => return add_function(rng, file, at),
        }
        // Of two equal lines in a row, no text shows which one was removed or added.
        let is_doubled = |at: usize| {
            let above = lines[..at].iter().rfind(|line| line.only.is_none());
            let below = lines[at..].iter().find(|line| line.only.is_none());
            let beside = above.into_iter().chain(below).chain([&lines[at - 1]]);
            beside.into_iter().any(|line| line.text == lines[at].text)
        };
        (0..lines.len()).all(|at| lines[at].only.is_none() || !is_doubled(at)).then_some(())
    }
}

/// The positions of the body's lines that are not blank.
fn body(lines: &[Line]) -> Vec<usize> {
    (0..lines.len()).filter(|at| lines[*at].part == Part::Body && !lines[*at].is_blank()).collect()
}

/// A line to stand beside or for `like`: a variant of it, one of the neighbour's, or a new one.
fn new_line(rng: &mut Rng, language: Language, like: &str, neighbour: &Piece) -> String {
    let found = match rng.u8(0..4) {
        0 | 1 => like.rfind(|it: char| it.is_ascii_alphanumeric()).map(|at| {
            let (start, end) = like.split_at(at + 1);
            format!("{start}2{end}")
        }),
        2 => rng
            .choice(body(&neighbour.lines))
            .map(|at| neighbour.lines[at].text.clone())
            .filter(|text| indent(text) == indent(like)),
        _ => None,
    };
    let end = if language == Language::Rust { ";" } else { "" };
    found.unwrap_or_else(|| format!("{}audit({}){end}", indent(like), rng.u16(..)))
}

/// Adds a function that starts as the one at `at` does, and has a body like it or of one line.
fn add_function(rng: &mut Rng, file: &mut File, at: usize) -> Option<()> {
    let model = &file.pieces[at];
    // Among unequal gaps, nothing says which one the new function has once Bob has moved things.
    if model.gap == 0 || file.neighbours(at).iter().any(|it| file.pieces[*it].gap != model.gap) {
        return None;
    }
    let mut added = model.clone();
    let body = body(&added.lines);
    let changed = if rng.bool() {
        added.lines.drain(body[0] + 1..=*body.last()?);
        body[0]
    } else {
        rng.choice(body)?
    };
    added.lines[changed].text = new_line(rng, file.language, &added.lines[changed].text, model);
    added.rename(file.language, "_new");
    added.lines.iter_mut().for_each(|line| line.only = Some(Side::After));
    file.insert(at + 1, added);
    Some(())
}
