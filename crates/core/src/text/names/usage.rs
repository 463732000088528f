//! Tells a use of a name from a mention of it in a comment, a string or prose.

use super::keywords::{Keyword, keyword, without_modifiers};
use super::tokens::{in_word, is_word, split};

/// How a name is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Bare,
    /// After `.`, `->` or `::`.
    Member,
    /// Before `=` or `:`, like a named argument or a key.
    Label,
}

/// Each use of the name on a line.
pub(super) fn uses(line: &[u8], name: &[u8]) -> Vec<Use> {
    let tokens = split(line);
    if is_prose(&tokens) || tokens.starts_with(&[b"package"]) {
        return Vec::new();
    }
    let places =
        (0..tokens.len()).filter(|&at| tokens[at] == name || interpolates(tokens[at], name));
    let kind = |at| match tokens[..at] {
        [.., b".", b"."] => Use::Bare,
        [.., b"."] | [.., b"-", b">"] | [.., b":", b":"] => Use::Member,
        [.., b"(" | b","] | [] if is_label(&tokens[at + 1..]) => Use::Label,
        _ => Use::Bare,
    };
    places.map(kind).collect()
}

fn is_label(after: &[&[u8]]) -> bool {
    matches!(after, [sign @ (b"=" | b":"), next, ..] if sign != next)
}

/// The tokens of a line that imports names for the whole file, and otherwise none.
pub(super) fn imported(line: &[u8]) -> Vec<&[u8]> {
    if !line.first().is_some_and(u8::is_ascii_lowercase) {
        return Vec::new();
    }
    let tokens = split(line);
    let first = without_modifiers(&tokens).first().and_then(|first| keyword(first));
    if first == Some(Keyword::Import) { tokens } else { Vec::new() }
}

/// Whether a line has a parameter or a loop variable of that name.
pub(super) fn binds(line: &[u8], name: &[u8]) -> bool {
    match without_modifiers(&split(line)) {
        [b"for", variable, b"in", ..] => *variable == name,
        [first, rest @ ..]
            if keyword(first) == Some(Keyword::Function) && name[0].is_ascii_lowercase() =>
        {
            rest.windows(3).any(
                |it| matches!(it, [b"(" | b",", word, b"," | b")" | b":" | b"="] if *word == name),
            )
        }
        _ => false,
    }
}

/// Code seldom has five words in a row that are not keywords.
fn is_prose(tokens: &[&[u8]]) -> bool {
    tokens
        .split(|token| !is_word(token))
        .any(|run| run.iter().filter(|word| keyword(word).is_none()).count() >= 5)
}

/// Whether a string has the name as `{name}`, `$name` or `$(name)`.
fn interpolates(token: &[u8], name: &[u8]) -> bool {
    matches!(token[0], b'"' | b'\'' | b'`')
        && memchr::memmem::find_iter(token, name).any(|at| {
            matches!(token[..at], [.., b'{' | b'$'] | [.., b'$', b'('])
                && !token.get(at + name.len()).is_some_and(|&byte| in_word(byte))
        })
}
