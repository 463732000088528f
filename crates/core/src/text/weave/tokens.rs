//! Splits a file into tokens: its path, its mode and its lines. Each can change on its own, so the
//! same code tracks moves, changes of mode and changes of text.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;
use similar::{Algorithm, DiffOp};

use crate::text::{lines, span};

const LINK: u32 = 0o120_000;
const EXECUTABLE: u32 = 0o100_755;
const PLAIN: u32 = 0o100_644;

/// A file at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision<'a> {
    /// Where it is.
    pub path: Cow<'a, [u8]>,
    /// What it holds.
    pub bytes: Cow<'a, [u8]>,
    /// Its mode, as git has it.
    pub mode: u32,
}

impl Revision<'_> {
    /// The same, with bytes of its own.
    pub fn into_owned(self) -> Revision<'static> {
        Revision {
            path: self.path.into_owned().into(),
            bytes: self.bytes.into_owned().into(),
            mode: self.mode,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kind {
    /// The file's path. Without this token, the file does not exist.
    Path,
    Link,
    Executable,
    Bom,
    /// A line with its ending, or all of a binary file.
    Line,
    /// Marks a file with no final newline. The last line's token still gets an ending, so that
    /// adding lines after that line does not count as changing it.
    Unended,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub bytes: Cow<'a, [u8]>,
}

impl Token<'_> {
    pub fn owned(&self) -> Token<'static> {
        Token { kind: self.kind, bytes: self.bytes.to_vec().into() }
    }
}

pub(super) fn split<'a>(file: Option<&'a Revision>) -> Vec<Token<'a>> {
    with_lines(without_lines(file))
}

/// A file whose text is not yet split into lines.
struct Parts<'a> {
    /// The tokens that come before the lines.
    tokens: Vec<Token<'a>>,
    text: &'a [u8],
    newline: &'static [u8],
}

fn without_lines<'a>(file: Option<&'a Revision>) -> Parts<'a> {
    let Some(Revision { path, bytes, mode }) = file else {
        return Parts { tokens: Vec::new(), text: b"", newline: b"\n" };
    };
    let token = |kind, bytes: &'a [u8]| Token { kind, bytes: bytes.into() };
    let mut tokens = vec![token(Kind::Path, path)];
    tokens.extend(
        [(LINK, Kind::Link), (EXECUTABLE, Kind::Executable)]
            .iter()
            .filter(|it| it.0 == *mode)
            .map(|it| token(it.1, b"")),
    );
    let (bom, newline): (usize, &[u8]) = match &bytes[..] {
        [0xff, 0xfe, ..] => (2, b"\n\0"),
        [0xfe, 0xff, ..] => (2, b"\0\n"),
        _ if *mode == LINK || memchr(0, bytes).is_some() => {
            tokens.push(token(Kind::Line, bytes));
            return Parts { tokens, text: b"", newline: b"\n" };
        }
        text => {
            let ends_with_cr = memchr(b'\n', text).is_none() && memchr(b'\r', text).is_some();
            (
                if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 },
                if ends_with_cr { b"\r" } else { b"\n" },
            )
        }
    };
    let (bom, text) = bytes.split_at(bom);
    tokens.extend((!bom.is_empty()).then(|| token(Kind::Bom, bom)));
    Parts { tokens, text, newline }
}

fn with_lines<'a>(Parts { mut tokens, text, newline }: Parts<'a>) -> Vec<Token<'a>> {
    let token = |kind, bytes: &'a [u8]| Token { kind, bytes: bytes.into() };
    let byte = newline.iter().copied().max().unwrap_or_default();
    let units = memchr::memchr_iter(byte, text).map(|at| at - at % newline.len());
    let mut start = 0;
    for end in units.filter(|at| text[*at..].starts_with(newline)).map(|at| at + newline.len()) {
        tokens.push(token(Kind::Line, &text[start..end]));
        start = end;
    }
    if start < text.len() {
        let crlf: &[u8] = match newline {
            b"\n\0" => b"\r\0\n\0",
            b"\0\n" => b"\0\r\0\n",
            _ => b"\r\n",
        };
        let ending = if text[..start].ends_with(crlf) { crlf } else { newline };
        tokens.push(Token { kind: Kind::Line, bytes: [&text[start..], ending].concat().into() });
        tokens.push(token(Kind::Unended, ending));
    }
    tokens
}

/// The file that these tokens make. Of several paths, the last counts.
pub(super) fn join<'a>(tokens: impl Iterator<Item = &'a Token<'a>>) -> Option<Revision<'static>> {
    let (mut path, mut bom, mut bytes, mut mode, mut unended) =
        (None, &[][..], Vec::new(), PLAIN, None);
    for token in tokens {
        match token.kind {
            Kind::Path => path = Some(token.bytes.to_vec()),
            Kind::Link => mode = LINK,
            Kind::Executable if mode == LINK => {}
            Kind::Executable => mode = EXECUTABLE,
            Kind::Bom => bom = &token.bytes,
            Kind::Line => bytes.extend_from_slice(&token.bytes),
            Kind::Unended => unended = Some(&token.bytes),
        }
    }
    let text = unended.and_then(|ending| bytes.strip_suffix(&ending[..])).unwrap_or(&bytes);
    Some(Revision { path: path?.into(), bytes: [bom, text].concat().into(), mode })
}

/// What one change did to a file's tokens.
#[derive(Clone)]
pub struct Difference(pub(super) Vec<Run>);

/// Some of the old tokens, and those that took their place.
#[derive(Clone)]
pub(super) struct Run {
    pub removed: Range<usize>,
    pub added: Vec<Token<'static>>,
}

impl Difference {
    /// From `old` to `new`. `None` is a file that does not exist.
    pub fn between(old: Option<&Revision>, new: Option<&Revision>) -> Self {
        let (mut old, mut new) = (without_lines(old), without_lines(new));
        let is_plain = old.tokens == new.tokens && old.newline == b"\n" && new.newline == b"\n";
        let mut at = if is_plain { drop_common_lines(&mut old.text, &mut new.text) } else { 0 };
        let (old, new, mut runs) = (with_lines(old), with_lines(new), Vec::<Run>::new());
        for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            let removed = at..at + op.old_range().len();
            at = removed.end;
            let added = new[op.new_range()].iter().map(Token::owned);
            match runs.last_mut() {
                _ if matches!(op, DiffOp::Equal { .. }) => {}
                Some(last) if last.removed.end == removed.start => {
                    last.removed.end = removed.end;
                    last.added.extend(added);
                }
                _ => runs.push(Run { removed, added: added.collect() }),
            }
        }
        Self(runs)
    }
}

/// Cuts off most of the lines with which both texts start and end, and returns how many it took
/// from the start. A history has many small changes, and splitting each whole text would be slow.
fn drop_common_lines(old: &mut &[u8], new: &mut &[u8]) -> usize {
    /// The diff needs some room to choose among repeated lines.
    const KEPT_LINES: usize = 64;
    let prefix = span::common_prefix(old, new);
    let suffix = span::common_suffix(&old[prefix..], &new[prefix..]);
    let start = lines::back(old, prefix, KEPT_LINES);
    let tail = old.len() - lines::forward(old, old.len() - suffix, KEPT_LINES);
    let dropped = lines::newlines(&old[..start]);
    (*old, *new) = (&old[start..old.len() - tail], &new[start..new.len() - tail]);
    dropped
}

/// The cost of starting or ending a change between these two lines. It is lowest next to a blank
/// line, and grows with the indentation.
pub(super) fn edge_cost(above: Option<&Token>, below: Option<&Token>) -> usize {
    let indent = |token: Option<&Token>| {
        let line = lines::body(&token.filter(|it| it.kind == Kind::Line)?.bytes);
        line.iter().position(|byte| !byte.is_ascii_whitespace())
    };
    indent(above).and(indent(below)).map_or(0, |depth| 1 + depth.min(100))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_leads_from_the_old_tokens_to_the_new_wherever_a_long_file_changes() {
        let file = |text: String| Revision {
            path: b"f".into(),
            bytes: text.into_bytes().into(),
            mode: PLAIN,
        };
        for (start, ending, end) in [("", "\n", ""), ("\u{feff}", "\r\n", "last"), ("", "\r", "")] {
            let lines: String = (0..200).map(|n| format!("{}{ending}", n % 70)).collect();
            let text = [start, &lines, end].concat();
            let old = file(text.clone());
            for (at, added) in (start.len()..=text.len()).flat_map(|at| [(at, "x"), (at, ending)]) {
                let new = file([&text[..at], added, text.get(at + 1..).unwrap_or("")].concat());
                let mut tokens = split(Some(&old));
                for run in Difference::between(Some(&old), Some(&new)).0.into_iter().rev() {
                    tokens.splice(run.removed, run.added);
                }
                assert!(tokens == split(Some(&new)), "{added:?} at {at}");
            }
        }
    }
}
