//! Tells a use of a name from a mention of it in a comment, a string or prose.

use super::keywords::keyword;
use super::tokens::{in_word, is_word, split};

/// How often a line uses the name.
pub(super) fn count(line: &[u8], name: &[u8]) -> usize {
    let tokens = split(line);
    if is_prose(&tokens) {
        return 0;
    }
    tokens.iter().filter(|&&token| token == name || interpolates(token, name)).count()
}

/// Code seldom has five words in a row that are not keywords.
fn is_prose(tokens: &[&[u8]]) -> bool {
    tokens
        .split(|token| !is_word(token))
        .any(|run| run.iter().filter(|word| keyword(word).is_none()).count() >= 5)
}

/// Whether a string has the name as `{name}`, `$name` or `$(name)`.
fn interpolates(token: &[u8], name: &[u8]) -> bool {
    matches!(token[0], b'"' | b'\'')
        && memchr::memmem::find_iter(token, name).any(|at| {
            matches!(token[..at], [.., b'{' | b'$'] | [.., b'$', b'('])
                && !token.get(at + name.len()).is_some_and(|&byte| in_word(byte))
        })
}
