//! Finds the name that a line defines.

use std::ops::Range;

use super::keywords::{Keyword, keyword};
use super::tokens::{after_brackets, is_word, split};

/// How far a list of parameters is followed past its line.
const MAX_PARAMETERS: usize = 600;

pub(super) struct Definition<'a> {
    pub name: &'a [u8],
    pub is_local: bool,
}

/// Who can reach a name, as far as the shape of its definition tells.
enum Reach {
    Anywhere,
    /// A variable: it is local if it is indented, unless it looks like a field or a constant.
    ByPlace,
}

type Found<'a> = Option<(&'a [u8], Reach)>;

/// What one line of a text defines.
pub(super) fn on(text: &[u8], line: Range<usize>) -> Option<Definition<'_>> {
    let all = split(&text[line.clone()]);
    let is_indented = text.get(line.start)?.is_ascii_whitespace();
    let tokens = without_modifiers(&all);
    let has_modifier = tokens.len() < all.len();
    let (name, reach) = after_keyword(tokens)
        .or_else(|| method(tokens, &text[line.start..]))
        .or_else(|| assignment(tokens, has_modifier))
        .or_else(|| declaration(tokens))?;
    let is_local = match reach {
        Reach::Anywhere => {
            !is_indented && all[0] == b"static" && name.iter().any(u8::is_ascii_lowercase)
        }
        Reach::ByPlace => is_indented && !has_modifier && !name[0].is_ascii_uppercase(),
    };
    is_word(name).then_some(Definition { name, is_local })
}

fn without_modifiers<'a, 'b>(mut tokens: &'a [&'b [u8]]) -> &'a [&'b [u8]] {
    loop {
        tokens = match tokens {
            [b"pub", b"(", ..] => after_brackets(&tokens[1..]).unwrap_or_default(),
            [b"extern", [b'"', ..], rest @ ..] => rest,
            [b"#" | b"(", next, ..] if next.starts_with(b"def") => &tokens[1..],
            [b"const" | b"local" | b"data" | b"case" | b"enum" | b"open", next, name, ..]
                if matches!(keyword(next), Some(Keyword::Function | Keyword::Type))
                    && is_word(name) =>
            {
                &tokens[1..]
            }
            [first, rest @ ..] if keyword(first) == Some(Keyword::Modifier) => rest,
            _ => return tokens,
        }
    }
}

/// `fn name`, `class Name`, `let name`, `func (r T) name`.
fn after_keyword<'a>(tokens: &[&'a [u8]]) -> Found<'a> {
    let (first, mut rest) = tokens.split_first()?;
    let kind = keyword(first)?;
    loop {
        rest = match rest {
            [b"(" | b"<", ..] if kind == Keyword::Function => after_brackets(rest)?,
            [b"*" | b"!" | b"$" | b"mut", more @ ..] => more,
            [_, b"." | b":", _, ..] if kind == Keyword::Function => &rest[2..],
            _ => break,
        }
    }
    let (&name, after) = rest.split_first().filter(|(name, _)| is_word(name))?;
    // `struct stat buffer` and `const char *name` are declarations, and other runs of words are prose.
    let goes_on = after.first().is_some_and(|&next| {
        next == b"*" || next == b"&" || is_word(next) && keyword(next).is_none()
    });
    match kind {
        Keyword::Function if !goes_on || *first == b"define" => Some((name, Reach::Anywhere)),
        Keyword::Type if !goes_on || *first == b"type" && after.len() < 12 => {
            Some((name, Reach::Anywhere))
        }
        Keyword::Variable if after.starts_with(&[b"("]) || after.starts_with(&[b":", b":"]) => None,
        Keyword::Variable if !goes_on || *first == b"var" => Some((name, Reach::ByPlace)),
        _ => None,
    }
}

/// `name(parameters) {`, which only its body tells from a call.
fn method<'a>(tokens: &[&'a [u8]], onwards: &[u8]) -> Found<'a> {
    let ([b"get" | b"set" | b"*", name, b"(", ..] | [name, b"(", ..]) = tokens else { return None };
    if keyword(name).is_some() {
        return None;
    }
    let onwards = &onwards[..onwards.len().min(MAX_PARAMETERS)];
    let mut depth = 0;
    let close = onwards.iter().position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0 && byte == b')'
    })?;
    matches!(onwards[close + 1..].trim_ascii_start(), [b'{', ..] | [b':', b' ', ..])
        .then_some((name, Reach::Anywhere))
}

/// `name = value`, `name := value`, `self.name = value`, `pub name: Type`, `name: function`.
fn assignment<'a>(tokens: &[&'a [u8]], has_modifier: bool) -> Found<'a> {
    match tokens {
        [.., b"=", b"=" | b">" | b"~"]
        | [_, b"=", b"=" | b">" | b"~", ..]
        | [_, b":", b":", ..] => None,
        [name, b":" | b"=", b"function", ..] | [_, b".", name, b"=", b"function", ..] => {
            Some((name, Reach::Anywhere))
        }
        [_, b".", b"prototype" | b"exports", b".", name, b"=", ..]
        | [b"exports", b".", name, b"=", ..] => Some((name, Reach::Anywhere)),
        // With a comma at its end, it is a named argument.
        [_, b"=", .., b","] => None,
        [name, b"=", ..] | [name, b":", b"=", ..] => Some((name, Reach::ByPlace)),
        [name, b":", ..] if has_modifier => Some((name, Reach::ByPlace)),
        _ => None,
    }
}

/// A type and then a name, as in C and Java: `char *name(`, `List<T> name =`.
fn declaration<'a>(mut tokens: &[&'a [u8]]) -> Found<'a> {
    if let [b"}", name, b";"] = tokens {
        return Some((name, Reach::Anywhere));
    }
    let mut words = 0;
    loop {
        tokens = match tokens {
            [word, ..] if matches!(keyword(word), Some(Keyword::Statement | Keyword::Import)) => {
                return None;
            }
            [b"(", b"*", name, b")", b"(", ..] if words > 0 => {
                return Some((name, Reach::Anywhere));
            }
            [name, b"(", ..] if words > 0 && !tokens[1..].starts_with(&[b"(", b"*"]) => {
                return Some((name, Reach::Anywhere));
            }
            [name, b"=" | b";", ..] | [name, b"[", .., b";" | b"{"] if words > 0 => {
                return Some((name, Reach::ByPlace));
            }
            [word, b".", rest @ ..] if is_word(word) && words == 0 => rest,
            [word, b":", b":", rest @ ..] if is_word(word) => rest,
            [word, rest @ ..] if is_word(word) && words < 4 => {
                words += 1;
                rest
            }
            [b"<", ..] | [b"[", b"]", ..] => after_brackets(tokens)?,
            [b"*" | b"&" | b"?", rest @ ..] if words > 0 => rest,
            _ => return None,
        }
    }
}
