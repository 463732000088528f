//! Puts Ann's change into a call, as a model would.

use std::ops::Range;

use fastrand::Rng;

use crate::model::{File, Line, Piece, Side, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Edit,
    Patch,
    Write,
}

pub enum Request {
    /// Old and new texts.
    Edit(Vec<(String, String)>),
    Patch(String),
    Write,
}

impl Request {
    pub fn new(rng: &mut Rng, tool: Tool, path: &str, file: &File, target: &Piece) -> Self {
        let writer = Writer { lines: file.lines(), before: file.text(Side::Before), target };
        match tool {
            Tool::Edit => Request::Edit(writer.edits(rng)),
            Tool::Patch => Request::Patch(format!(
                "*** Begin Patch\n*** Update File: {path}\n{}*** End Patch\n",
                writer.hunks(rng)
            )),
            Tool::Write => Request::Write,
        }
    }
}

/// A range in `Writer::lines`.
type Window = Range<usize>;

struct Writer<'a> {
    lines: Vec<(usize, Line)>,
    before: String,
    target: &'a Piece,
}

impl Writer<'_> {
    fn edits(&self, rng: &mut Rng) -> Vec<(String, String)> {
        let (style, omit_newline) = (rng.u8(0..10), rng.bool());
        let pair = |window: &Window| {
            let [mut old, mut new] = [Side::Before, Side::After].map(|it| self.text(window, it));
            if omit_newline && !old.is_empty() && !new.is_empty() {
                old.pop();
                new.pop();
            }
            (old, new)
        };
        let windows = self.windows(|mut window| {
            if self.text(&window, Side::Before).is_empty() {
                // An insertion rests on a line of the target.
                let below = self.lines.get(window.end).is_some_and(|it| it.0 == self.target.id);
                let above = !below || rng.bool();
                window = self.grow(&window, above.into(), (!above).into());
            }
            window = match style {
                0..6 => window,
                6..9 => self.grow(&window, rng.usize(1..=3), rng.usize(1..=3)),
                _ => self.with_target(&window),
            };
            self.widen(rng, window, |it| occurs_once(&self.before, &pair(it).0))
        });
        let edits: Vec<_> = windows.iter().map(pair).collect();
        match &edits[..] {
            // The second edit applies to the outcome of the first, which may have doubled its text.
            [(old, new), second] if !occurs_once(&self.before.replace(old, new), &second.0) => {
                vec![pair(&(windows[0].start..windows[1].end))]
            }
            _ => edits,
        }
    }

    fn hunks(&self, rng: &mut Rng) -> String {
        // With a line break in front, only whole lines match.
        let file = format!("\n{}", self.before);
        let old = |window: &Window| format!("\n{}", self.text(window, Side::Before));
        let is_unique = |window: &Window| occurs_once(&file, &old(window));

        if let [window] = &self.windows(|window| self.grow(&window, 3, 3))[..]
            && !is_unique(window)
        {
            let signature = &self.target.signature().text;
            let anchor = format!("\n{signature}\n");
            let start = self.text(&(0..window.start), Side::Before).len();
            // A hunk goes to its first match after the anchor.
            if occurs_once(&file, &anchor)
                && let Some(from) = file.find(&anchor).map(|at| at + anchor.len() - 1)
                && file[from..].find(&old(window)).map(|at| from + at) == Some(start)
            {
                return format!("@@ {signature}\n{}", self.hunk(window));
            }
        }
        let windows = self.windows(|window| self.widen(rng, self.grow(&window, 3, 3), is_unique));
        windows.iter().map(|window| format!("@@\n{}", self.hunk(window))).collect()
    }

    fn hunk(&self, window: &Window) -> String {
        let sign = |line: &Line| match line.only {
            None => ' ',
            Some(Side::Before) => '-',
            Some(Side::After) => '+',
        };
        let lines = self.lines[window.clone()].iter();
        lines.map(|(_, line)| format!("{}{}\n", sign(line), line.text)).collect()
    }

    /// Each run of changed lines, as `extend` makes it. Those that then meet become one.
    fn windows(&self, mut extend: impl FnMut(Window) -> Window) -> Vec<Window> {
        let (mut windows, mut start) = (Vec::<Window>::new(), 0);
        for run in self.lines.chunk_by(|a, b| a.1.only.is_some() == b.1.only.is_some()) {
            if run[0].1.only.is_some() {
                let mut window = extend(start..start + run.len());
                if let Some(last) = windows.pop_if(|last| last.end >= window.start) {
                    window = last.start.min(window.start)..last.end.max(window.end);
                }
                windows.push(window);
            }
            start += run.len();
        }
        windows
    }

    fn widen(&self, rng: &mut Rng, mut window: Window, fits: impl Fn(&Window) -> bool) -> Window {
        let mut above = rng.bool();
        while !fits(&window) {
            window = self.grow(&window, above.into(), (!above).into());
            above = !above;
        }
        window
    }

    fn grow(&self, window: &Window, above: usize, below: usize) -> Window {
        window.start.saturating_sub(above)..self.lines.len().min(window.end + below)
    }

    fn with_target(&self, window: &Window) -> Window {
        let end = self.lines.iter().rposition(|it| it.0 == self.target.id).unwrap() + 1;
        window.start.min(end - self.target.lines.len())..window.end.max(end)
    }

    fn text(&self, window: &Window, side: Side) -> String {
        text(&self.lines[window.clone()], side)
    }
}

/// Overlapping occurrences count.
fn occurs_once(text: &str, part: &str) -> bool {
    text.find(part).is_some_and(|at| !text[text.ceil_char_boundary(at + 1)..].contains(part))
}
