//! Finds the block that a line is in, by indentation.

use std::ops::Range;

use memchr::memrchr;

use super::keywords::{Keyword, keyword, without_modifiers};
use super::tokens::{is_word, split};
use crate::text::lines;

/// How far back a block's first line is looked for.
const MAX_BLOCK: usize = 32 << 10;

/// What the lines of a block are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Block {
    /// The line is not indented.
    Top,
    /// The block lists variants or constants, which may be bare words.
    Enum,
    /// Fields and methods, between braces.
    Members,
    /// The body of a class that has no braces, where statements may stand too.
    Class,
    /// The body of a function.
    Function,
    /// The arguments of a call.
    Arguments,
    Other,
}

/// Finds the block around a line. It remembers its last answer, so that asking about each line in
/// order takes linear time.
pub(super) struct Blocks<'a> {
    text: &'a [u8],
    last: Option<(Range<usize>, (Block, bool))>,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, last: None }
    }

    /// The block around the line that starts at `start`, and whether a brace opens it.
    pub(super) fn around(&mut self, start: usize) -> (Block, bool) {
        let margin = start..start + indentation(&self.text[start..]);
        let block = if margin.is_empty() { (Block::Top, false) } else { self.search(&margin) };
        self.last = Some((margin, block));
        block
    }

    fn search(&self, margin: &Range<usize>) -> (Block, bool) {
        let floor = margin.start.saturating_sub(MAX_BLOCK);
        let (mut start, mut has_brace) = (margin.start, false);
        while start > floor {
            let end = start - 1;
            start = memrchr(b'\n', &self.text[floor..end]).map_or(floor, |at| floor + at + 1);
            let line = &self.text[start..end];
            if indentation(line) < margin.len() {
                match line.trim_ascii() {
                    [] | [b'#' | b'/' | b'*' | b')', ..] => {}
                    b"{" => has_brace = true,
                    b"public:" | b"protected:" | b"private:" => {}
                    _ => {
                        let header = split(line);
                        has_brace |= header.ends_with(&[b"{"]);
                        return (opened_by(&header, has_brace), has_brace);
                    }
                }
            } else if let Some((last, block)) = &self.last
                && *last == (start..start + margin.len())
            {
                return *block;
            }
        }
        (Block::Other, false)
    }
}

/// Where the scope of a variable that `line` introduces ends. If the line is a header, such as that
/// of a function or a loop, the scope is the lines under it.
///
/// Less indentation alone does not end the scope, because Python's variables outlive an `if`.
pub(super) fn end_of_scope(text: &[u8], line: &Range<usize>, is_header: bool) -> usize {
    let depth = indentation(&text[line.clone()]) + usize::from(is_header);
    let ends = |line: &[u8]| match without_modifiers(&split(line)) {
        // This closes a list of parameters that takes several lines, and not a block.
        [b"}", b")" | b":", .., b"{"] => false,
        [b"}" | b"end" | b"class", ..] => true,
        [first, ..] => keyword(first) == Some(Keyword::Function),
        [] => false,
    };
    let mut at = line.end;
    for line in text[line.end..].split_inclusive(|&byte| byte == b'\n') {
        if indentation(line) < depth && ends(line) {
            break;
        }
        at += line.len();
    }
    at
}

fn indentation(line: &[u8]) -> usize {
    lines::indentation(line).len()
}

fn opened_by(header: &[&[u8]], has_brace: bool) -> Block {
    let tokens = without_modifiers(header);
    match (tokens.first().and_then(|first| keyword(first)), tokens) {
        (_, [b"const" | b"var" | b"type", b"("]) => Block::Enum,
        (Some(Keyword::Function), _) => Block::Function,
        // A variable or a function whose type is a struct.
        (_, [b"struct" | b"enum" | b"union", _, next, ..])
            if *next == b"*" || is_word(next) && keyword(next).is_none() =>
        {
            Block::Other
        }
        (_, [b"enum", ..]) if has_brace => Block::Enum,
        (Some(Keyword::Type), _) if has_brace => Block::Members,
        (_, [b"class" | b"module", ..]) => Block::Class,
        (_, [.., b"(" | b","]) => Block::Arguments,
        _ => Block::Other,
    }
}
