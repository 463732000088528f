//! A source file as pieces that keep their identity.
//!
//! One `File` holds the text both before and after Ann's change: the lines that she removes and
//! those that she adds stand side by side. They go wherever Bob takes their function, so the right
//! outcome is his file, printed from the other side.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Python,
    Rust,
}

impl Language {
    pub fn comment(self) -> &'static str {
        match self {
            Language::Python => "#",
            Language::Rust => "//",
        }
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Language::Python => "def ",
            Language::Rust => "fn ",
        }
    }
}

/// A side of Ann's change.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Signature,
    Body,
    /// Decorators, attributes and comments above, the closing brace, and text between functions.
    Other,
}

#[derive(Clone)]
pub struct Line {
    /// Without the line ending.
    pub text: String,
    pub part: Part,
    /// Set on the lines that Ann removes or adds.
    pub only: Option<Side>,
}

impl Line {
    pub fn new(text: impl Into<String>, part: Part) -> Self {
        Line { text: text.into(), part, only: None }
    }

    pub fn is_on(&self, side: Side) -> bool {
        self.only.is_none_or(|only| only == side)
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub fn indent(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

/// A function, or the text between two.
#[derive(Clone)]
pub struct Piece {
    pub id: usize,
    /// The number of empty lines above.
    pub gap: usize,
    /// Only a function has one.
    pub name: Option<String>,
    pub lines: Vec<Line>,
}

impl Piece {
    pub fn lines_on(&self, side: Side) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.is_on(side))
    }

    pub fn signature(&self) -> &Line {
        self.lines.iter().find(|line| line.part == Part::Signature).unwrap()
    }

    pub fn is_at_depth_of(&self, function: &Piece) -> bool {
        self.name.is_some() && indent(&self.signature().text) == indent(&function.signature().text)
    }

    pub fn has_line(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.text == text)
    }

    pub fn rename(&mut self, language: Language, suffix: &str) {
        let name = self.name.as_mut().unwrap();
        let old = format!("{}{name}", language.keyword());
        let line = self.lines.iter_mut().find(|line| line.part == Part::Signature).unwrap();
        line.text = line.text.replacen(&old, &format!("{old}{suffix}"), 1);
        name.push_str(suffix);
    }

    /// The text of a function without its name.
    pub fn shape(&self, language: Language, side: Side) -> Option<String> {
        let name = format!("{}{}", language.keyword(), self.name.as_ref()?);
        let lines: Vec<_> = self.lines_on(side).map(|line| &*line.text).collect();
        Some(lines.join("\n").replace(&name, ""))
    }
}

#[derive(Clone)]
pub struct File {
    pub language: Language,
    pub pieces: Vec<Piece>,
    /// The highest id that a piece has had.
    pub last_id: usize,
}

impl File {
    pub fn position(&self, id: usize) -> Option<usize> {
        self.pieces.iter().position(|piece| piece.id == id)
    }

    /// Inserts `piece` under a new id, and returns that.
    pub fn insert(&mut self, at: usize, piece: Piece) -> usize {
        self.last_id += 1;
        self.pieces.insert(at, Piece { id: self.last_id, ..piece });
        self.last_id
    }

    /// The positions of the functions right above and below the one at `at`, in the same block.
    pub fn neighbours(&self, at: usize) -> Vec<usize> {
        let beside = at.checked_sub(1).into_iter().chain([at + 1]);
        let is_sibling = |other: &Piece| other.is_at_depth_of(&self.pieces[at]);
        beside.filter(|it| self.pieces.get(*it).is_some_and(is_sibling)).collect()
    }

    /// The lines of both sides, each with the id of its piece.
    pub fn lines(&self) -> Vec<(usize, Line)> {
        let mut lines = Vec::new();
        for piece in &self.pieces {
            // The gap above a function that Ann adds comes with it.
            let is_added = !piece.lines.is_empty() && piece.lines_on(Side::Before).count() == 0;
            let only = is_added.then_some(Side::After);
            let gap = std::iter::repeat_n(Line { only, ..Line::new("", Part::Other) }, piece.gap);
            lines.extend(gap.chain(piece.lines.iter().cloned()).map(|line| (piece.id, line)));
        }
        lines
    }

    pub fn text(&self, side: Side) -> String {
        text(&self.lines(), side)
    }
}

pub fn text(lines: &[(usize, Line)], side: Side) -> String {
    let kept = lines.iter().filter(|(_, line)| line.is_on(side));
    kept.flat_map(|(_, line)| [&*line.text, "\n"]).collect()
}
