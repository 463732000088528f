//! Bob's change, which comes between.
//!
//! A function that keeps its name keeps its identity. Bob's new names are new to the file, so a
//! swap of two functions with equal bodies is never two renames, and a copy never the original.

use fastrand::Rng;

use crate::model::{File, Line, Piece, Side};
use crate::reformat::reformat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Swap,
    MoveTarget,
    MoveNeighbour,
    CopyTarget,
    CopyNeighbour,
    DeleteNeighbour,
    RenameTarget,
    RenameNeighbour,
    Reformat,
    DeleteTarget,
    AlterHerLine,
    CopyAndAlterHerLine,
}

impl Change {
    pub const COMPATIBLE: [Change; 9] = [
        Change::Swap,
        Change::MoveTarget,
        Change::MoveNeighbour,
        Change::CopyTarget,
        Change::CopyNeighbour,
        Change::DeleteNeighbour,
        Change::RenameTarget,
        Change::RenameNeighbour,
        Change::Reformat,
    ];

    /// After one of these, only a refusal is right.
    pub const COLLIDING: [Change; 3] =
        [Change::DeleteTarget, Change::AlterHerLine, Change::CopyAndAlterHerLine];
}

pub struct Bob<'a> {
    pub rng: &'a mut Rng,
    pub file: File,
    /// The id of the function that he works beside.
    pub target: usize,
    /// The side of Ann's change that he sees.
    pub side: Side,
    /// False where a new empty line could end up on either side of a function that Ann adds.
    pub may_widen_gaps: bool,
}

impl Bob<'_> {
    /// His file, unless a change does not suit it or the outcome leaves the target in doubt.
    pub fn make(mut self, changes: &[Change]) -> Option<File> {
        let start = self.file.clone();
        changes.iter().try_for_each(|change| self.step(*change))?;
        let is_changed = self.file.text(self.side) != start.text(self.side);
        (is_changed && !self.hides_target(&start)).then_some(self.file)
    }

    fn step(&mut self, change: Change) -> Option<()> {
        let target = self.file.position(self.target)?;
        let neighbours = self.file.neighbours(target);
        let neighbour = *self.rng.choice(&neighbours)?;
        match change {
            Change::Swap => {
                self.file.pieces.swap(target, neighbour);
                self.swap_gaps(target, neighbour);
            }
            Change::MoveTarget => self.move_away(target)?,
            Change::MoveNeighbour => self.move_away(neighbour)?,
            Change::CopyTarget => self.copy(target),
            Change::CopyNeighbour => self.copy(neighbour),
            Change::DeleteTarget => drop(self.remove(target)),
            Change::DeleteNeighbour => drop(self.remove(neighbour)),
            Change::RenameTarget => self.rename(target)?,
            Change::RenameNeighbour => self.rename(neighbour)?,
            Change::Reformat => {
                let style = self.rng.u64(..);
                for at in neighbours.into_iter().chain([target]) {
                    let piece = &mut self.file.pieces[at];
                    reformat(style, self.file.language, piece, self.may_widen_gaps);
                }
            }
            Change::AlterHerLine => self.alter_her_line()?,
            Change::CopyAndAlterHerLine => {
                self.copy(target);
                self.alter_her_line()?;
            }
        }
        Some(())
    }

    fn swap_gaps(&mut self, first: usize, second: usize) {
        let [first, second] = self.file.pieces.get_disjoint_mut([first, second]).unwrap();
        std::mem::swap(&mut first.gap, &mut second.gap);
    }

    fn remove(&mut self, at: usize) -> Piece {
        // The next function takes over the gap, which differs at the start of a block.
        if self.file.neighbours(at).contains(&(at + 1)) {
            self.swap_gaps(at, at + 1);
        }
        self.file.pieces.remove(at)
    }

    fn move_away(&mut self, at: usize) -> Option<()> {
        let moved = self.remove(at);
        let (language, pieces) = (self.file.language, &mut self.file.pieces);
        // Once it has left its place, nothing tells it from an equal function of the same name.
        let shape = |piece: &Piece| piece.shape(language, self.side);
        if pieces.iter().any(|it| it.name == moved.name && shape(it) == shape(&moved)) {
            return None;
        }
        let is_far = |to: &usize| to.abs_diff(at) > 2 && pieces[*to].is_at_depth_of(&moved);
        let to = self.rng.choice((0..pieces.len()).filter(is_far).collect::<Vec<_>>())?;
        pieces.insert(to + 1, moved);
        Some(())
    }

    fn copy(&mut self, at: usize) {
        let original = &self.file.pieces[at];
        let lines = original.lines_on(self.side).map(|line| Line::new(&line.text, line.part));
        let mut copy = Piece { lines: lines.collect(), ..original.clone() };
        copy.gap = copy.gap.max(1);
        copy.rename(self.file.language, &format!("_copy{}", self.file.last_id));
        self.file.insert(at + 1, copy);
        if self.rng.bool() {
            self.file.pieces.swap(at, at + 1);
            self.swap_gaps(at, at + 1);
        }
    }

    fn rename(&mut self, at: usize) -> Option<()> {
        let piece = &mut self.file.pieces[at];
        // The name of a function that Ann has added is in one of her lines.
        piece.signature().only.is_none().then(|| piece.rename(self.file.language, "_renamed"))
    }

    fn alter_her_line(&mut self) -> Option<()> {
        let at = self.file.position(self.target)?;
        let lines = self.file.pieces[at].lines.iter_mut();
        let hers: Vec<_> =
            lines.filter(|it| it.only == Some(self.side) && !it.is_blank()).collect();
        let text = &mut self.rng.choice(hers)?.text;
        match text.rfind(|it: char| it.is_ascii_alphanumeric()) {
            Some(at) if self.rng.bool() => text.insert(at + 1, '9'),
            _ => text.push_str(&format!("  {} checked", self.file.language.comment())),
        }
        Some(())
    }

    /// Whether the target has lost its name while a function with the same text has come, gone or
    /// been renamed. Then the same texts follow from a story in which the two trade roles: to copy
    /// a function and delete it, for one, is to rename it.
    fn hides_target(&self, start: &File) -> bool {
        let stays_in = |piece: &Piece, file: &File| {
            file.pieces.iter().any(|it| it.id == piece.id && it.name == piece.name)
        };
        let shape = |piece: &Piece| piece.shape(start.language, self.side);
        let target = &start.pieces[start.position(self.target).unwrap()];
        let gone = start.pieces.iter().filter(|it| !stays_in(it, &self.file));
        let come = self.file.pieces.iter().filter(|it| !stays_in(it, start));
        !stays_in(target, &self.file)
            && gone.chain(come).any(|it| it.id != target.id && shape(it) == shape(target))
    }
}
