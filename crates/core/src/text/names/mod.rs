//! Finds the names that a text defines and uses. It goes by the shape of each line and has no
//! parser, so it works for any language.
//!
//! `tokens` splits a line, `definition` finds what it defines, with the help of `keywords` and
//! `blocks`, and `usage` tells a use from a mention.

mod blocks;
mod definition;
mod keywords;
mod tokens;
mod usage;

use std::ops::Range;

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};

use super::{Span, lines};
use definition::Definition;
use usage::Use;

/// The most names that one change to a file is searched for.
const MAX_NAMES: usize = 64;
/// Longer lines are minified code or data.
const MAX_LINE: usize = 500;
/// How much of one side of a change is searched for definitions.
const MAX_CHANGED: usize = 256 << 10;

/// A name that a file defined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name {
    /// The name as it is written.
    pub text: String,
    /// The definition cannot be reached from other files, like a local variable.
    pub is_local: bool,
}

/// The names that `old` defined in the changed lines and that `new` defines nowhere, up to 64.
///
/// The rest of `new` is searched only if the changed lines lose a definition.
pub fn removed(old: &[u8], new: &[u8], spans: &[Span]) -> Vec<Name> {
    let mut lost = definition::on(old, touched(old, spans.iter().map(|span| &span.old))).peekable();
    if lost.peek().is_none() {
        return Vec::new();
    }
    let changed = || touched(new, spans.iter().map(|span| &span.new));
    let mut kept: foldhash::HashSet<_> =
        definition::on(new, changed()).map(|found| (found.name, found.is_local)).collect();
    // A name that has moved to another file and is imported from there still works.
    kept.extend(changed().flat_map(|line| usage::imported(&new[line])).map(|name| (name, false)));
    let is_kept =
        |name, is_local| kept.contains(&(name, false)) || kept.contains(&(name, is_local));
    let mut names: Vec<Name> = Vec::new();
    // Deleting a file does not remove a namespace, since other files may open it too.
    let counts = |found: &Definition| !(found.is_short || found.is_namespace && new.is_empty());
    for found in lost.filter(|found| counts(found) && !is_kept(found.name, found.is_local)) {
        let Ok(text) = str::from_utf8(found.name) else { continue };
        match names.iter_mut().find(|name| name.text == text) {
            Some(name) => name.is_local &= found.is_local,
            None => names.push(Name { text: text.to_owned(), is_local: found.is_local }),
        }
        if names.len() == MAX_NAMES {
            break;
        }
    }
    names.retain(|name| !definitions(new, &name.text).any(|it| name.is_local || !it.is_local));
    names
}

/// The names that the changed lines of `new` define, other than as locals.
pub fn added<'a>(new: &'a [u8], spans: &[Span]) -> impl Iterator<Item = &'a [u8]> {
    let found = definition::on(new, touched(new, spans.iter().map(|span| &span.new)));
    found.filter(|it| !it.is_local).map(|it| it.name)
}

/// Whether a file defines the name, other than as a local.
pub fn defines(text: &[u8], name: &str) -> bool {
    definitions(text, name).any(|found| !found.is_local)
}

/// Whether the lines `added` use the name more often than the lines `removed` that they replace.
pub fn adds_use(removed: &[u8], added: &[u8], name: &str) -> bool {
    let count = |text: &[u8]| -> usize {
        lines_with(text, name).map(|line| usage::uses(&text[line], name.as_bytes()).len()).sum()
    };
    let now = count(added);
    now > 0 && now > count(removed)
}

/// The first line, from 1, on which a file uses the name, unless the file defines it itself.
pub fn first_use(text: &[u8], name: &Name) -> Option<usize> {
    let (is_local, name) = (name.is_local, &*name.text);
    if defines(text, name) {
        return None;
    }
    // Inside the scope of a local variable or a parameter, a bare `name` refers to that, but
    // `value.name` does not.
    let mut bound_until = 0;
    let line = lines_with(text, name).find(|line| {
        if line.start >= bound_until {
            let is_header = usage::binds(&text[line.clone()], name.as_bytes());
            let mut defined = definition::on(text, std::iter::once(line.clone()));
            if is_header || defined.any(|it| it.name == name.as_bytes()) {
                bound_until = blocks::end_of_scope(text, line, is_header);
            }
        }
        let is_bound = line.start < bound_until;
        let uses = usage::uses(&text[line.clone()], name.as_bytes());
        uses.iter().any(|&it| match it {
            Use::Bare => !is_bound,
            Use::Label => !is_bound && !is_local,
            Use::Member => !is_local,
        })
    })?;
    Some(lines::newlines(&text[..line.start]) + 1)
}

fn definitions<'a>(text: &'a [u8], name: &str) -> impl Iterator<Item = Definition<'a>> {
    definition::on(text, lines_with(text, name)).filter(move |found| found.name == name.as_bytes())
}

/// The line around an offset, without its newline.
fn line_at(text: &[u8], at: usize) -> Range<usize> {
    lines::start_of(text, at)..memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline)
}

fn is_code(line: &[u8]) -> bool {
    line.len() <= MAX_LINE && memchr(0, line).is_none()
}

/// The lines that sorted ranges touch, each once.
fn touched<'a>(
    text: &[u8],
    ranges: impl Iterator<Item = &'a Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut ranges = ranges.peekable();
    let (mut next, mut seen) = (0, 0);
    std::iter::from_fn(move || {
        while ranges.next_if(|range| range.end < next).is_some() {}
        let at = ranges.peek()?.start.max(next);
        (at < text.len() && seen < MAX_CHANGED).then(|| {
            let line = line_at(text, at);
            next = line.end + 1;
            seen += line.len() + 1;
            line
        })
    })
    .filter(|line| is_code(&text[line.clone()]))
}

/// The lines that have the name as a whole word, each once.
fn lines_with(text: &[u8], name: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    let in_word =
        |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    memmem::find_iter(text, name)
        .filter_map(move |at| {
            if at < next || in_word(text[..at].last()) || in_word(text.get(at + name.len())) {
                return None;
            }
            let line = line_at(text, at);
            next = line.end + 1;
            Some(line)
        })
        .filter(|line| is_code(&text[line.clone()]))
}
