//! Cuts source text into pieces, by its layout. What this does not recognise stays plain text.

use std::ops::Range;

use crate::model::{File, Language, Line, Part, Piece, indent};

/// Line numbers in a file.
struct Function {
    name: String,
    whole: Range<usize>,
    signature: usize,
    body: Range<usize>,
}

pub fn parse(language: Language, text: &str) -> File {
    let lines: Vec<_> = text.lines().collect();
    let mut file = File { language, pieces: Vec::new(), last_id: 0 };
    let mut push = |name, mut lines: Vec<Line>| {
        let gap = lines.iter().take_while(|line| line.text.is_empty()).count();
        lines.drain(..gap);
        file.insert(file.pieces.len(), Piece { id: 0, gap, name, lines });
    };
    let plain = |range: Range<usize>| range.map(|at| Line::new(lines[at], Part::Other)).collect();

    let mut done = 0;
    for at in 0..lines.len() {
        let found = function(language, &lines, at).filter(|it| it.whole.start >= done);
        let Some(Function { name, whole, signature, body }) = found else { continue };
        let last_text = (done..whole.start).rfind(|at| !lines[*at].is_empty());
        if let Some(last) = last_text {
            push(None, plain(done..last + 1));
            done = last + 1;
        }
        let part = |at| match at {
            _ if body.contains(&at) => Part::Body,
            _ if (signature..body.start).contains(&at) => Part::Signature,
            _ => Part::Other,
        };
        push(Some(name), (done..whole.end).map(|at| Line::new(lines[at], part(at))).collect());
        done = whole.end;
    }
    // Also when it is empty, so that something follows each function.
    push(None, plain(done..lines.len()));
    file
}

/// The function whose signature starts in line `at`.
fn function(language: Language, lines: &[&str], at: usize) -> Option<Function> {
    let (qualifiers, rest) = lines[at].split_once(language.keyword())?;
    let known = ["async", "const", "pub", "pub(crate)", "pub(super)", "unsafe"];
    if !qualifiers.split_whitespace().all(|word| known.contains(&word)) {
        return None;
    }
    let name = rest[..rest.find(['(', '<'])?].to_owned();
    let depth = indent(lines[at]);

    let belongs = |line: &&&str| {
        let rest = line.strip_prefix(depth).unwrap_or_default();
        ["@", "#", "//"].iter().any(|start| rest.starts_with(start))
    };
    let start = at - lines[..at].iter().rev().take_while(belongs).count();
    // Anything else right above may be the end of a decorator or attribute of several lines.
    if !lines[..start].last().is_none_or(|line| line.is_empty() || line.ends_with([':', '{'])) {
        return None;
    }

    let opener = if language == Language::Python { ':' } else { '{' };
    let ends = |line: &str| line.is_empty() || line.ends_with([opener, ';', '}']);
    let opening = (at..lines.len()).find(|at| ends(lines[*at]))?;
    if !lines[opening].ends_with(opener) {
        return None;
    }
    let is_outside = |line: &str| !line.trim().is_empty() && indent(line).len() <= depth.len();
    let outside = (opening + 1..lines.len()).find(|at| is_outside(lines[*at]));
    let last = (opening + 1..outside.unwrap_or(lines.len())).rfind(|at| !lines[*at].is_empty())?;
    let body = opening + 1..last + 1;
    let end = match language {
        Language::Python => {
            // A string may go on at any indentation.
            let text = lines[body.clone()].concat();
            let is_closed = |quotes: &&str| text.matches(quotes).count().is_multiple_of(2);
            ["'''", "\"\"\""].iter().all(is_closed).then_some(body.end)?
        }
        Language::Rust => (lines.get(body.end)?.strip_prefix(depth)? == "}").then_some(last + 2)?,
    };
    Some(Function { name, whole: start..end, signature: at, body })
}
