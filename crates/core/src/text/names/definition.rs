//! Finds the name that a line defines.

use std::ops::Range;

use super::blocks::{Block, Blocks};
use super::keywords::{Keyword, keyword, without_modifiers};
use super::tokens::{after_brackets, is_word, split};

/// How far a list of parameters is followed past its line.
const MAX_PARAMETERS: usize = 600;

pub(super) struct Definition<'a> {
    pub name: &'a [u8],
    pub is_local: bool,
    /// Names such as `i` and `id` are reused too often to mean the same thing twice.
    pub is_short: bool,
}

/// What the shape of a definition says that it is.
enum Kind {
    /// A function or a type.
    Item,
    /// A field that a method sets.
    Field,
    Variable,
}

type Found<'a> = Option<(&'a [u8], Kind)>;

/// What each of some lines of a text defines. The lines must be in order.
pub(super) fn on(
    text: &[u8],
    lines: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Definition<'_>> {
    let mut blocks = Blocks::new(text);
    lines.filter_map(move |line| {
        let all = split(&text[line.clone()]);
        let tokens = without_modifiers(&all);
        if !tokens
            .first()
            .is_some_and(|&first| is_word(first) || matches!(first, b"}" | b"*" | b"<"))
        {
            return None;
        }
        let (block, has_modifier) = (blocks.around(line.start), tokens.len() < all.len());
        let is_name =
            |found: &(&[u8], Kind)| is_word(found.0) && !matches!(found.0, b"func" | b"function");
        let (name, kind) = after_keyword(tokens)
            .or_else(|| member(tokens, block).filter(|_| block == Block::Enum))
            .or_else(|| method(tokens, &text[line.start..]))
            .or_else(|| assignment(tokens).filter(|_| block != Block::Arguments))
            .or_else(|| declaration(tokens).filter(is_name))
            .or_else(|| member(tokens, block))
            .filter(is_name)?;
        let is_local = match (kind, block) {
            (Kind::Field, _) => false,
            (_, Block::Function) => true,
            (Kind::Variable, Block::Top) => tokens.contains(&&b"require"[..]),
            (Kind::Variable, Block::Other | Block::Arguments) => {
                !has_modifier && !name[0].is_ascii_uppercase()
            }
            _ => false,
        };
        let shortest = if block == Block::Top { 2 } else { 3 };
        Some(Definition { name, is_local, is_short: name.len() < shortest })
    })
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
    let words = after.iter().take_while(|it| is_word(it));
    let is_sentence =
        words.filter(|it| matches!(keyword(it), None | Some(Keyword::Statement))).count() > 4;
    // `struct stat buffer` and `const char *name` are declarations.
    let goes_on = after.first().is_some_and(|&next| {
        next == b"*" || next == b"&" || is_word(next) && keyword(next).is_none()
    });
    match kind {
        // `type Name,` is a line of an import.
        _ if is_sentence || matches!(after, [b"." | b","]) => None,
        Keyword::Function if !goes_on || *first == b"define" => Some((name, Kind::Item)),
        // Go has `type Name struct {`.
        Keyword::Type
            if !goes_on
                || *first == b"type" && after.iter().take_while(|it| is_word(it)).count() == 1 =>
        {
            Some((name, Kind::Item))
        }
        Keyword::Variable if after.starts_with(&[b"("]) || after.starts_with(&[b":", b":"]) => None,
        Keyword::Variable if !goes_on || *first == b"var" => Some((name, Kind::Variable)),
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
    // Ruby's blocks look the same, but go on after the brace.
    let after = &onwards[close + 1..];
    let has_body = matches!(after.trim_ascii_start(), [b'{', b'\r' | b'\n' | b'}', ..] | [b'{'])
        || after.starts_with(b": ")
        || onwards[..close].ends_with(b"(") && after.trim_ascii_start().starts_with(b"{");
    has_body.then_some((name, Kind::Item))
}

/// `name = value`, `NAME: Type = value`, `self.name = value`, `name: function`.
fn assignment<'a>(tokens: &[&'a [u8]]) -> Found<'a> {
    match tokens {
        [_, b"=", b"=" | b">" | b"~", ..] | [_, b".", _, b"=", b"=", ..] | [_, b":", b":", ..] => {
            None
        }
        [name, b":" | b"=", b"function", ..] => Some((name, Kind::Item)),
        [_, b".", name, b"=", b"function", ..]
        | [_, b".", b"prototype" | b"exports", b".", name, b"=", ..]
        | [b"exports" | b"self" | b"this", b".", name, b"=" | b":", ..]
        | [b"attr_reader" | b"attr_writer" | b"attr_accessor" | b"alias_method", b":", name, ..]
        | [b"alias", b":", name, ..]
        | [b"alias", name, ..] => Some((name, Kind::Field)),
        [name, b"=", ..] | [name, b":", b"=", ..] => Some((name, Kind::Variable)),
        [name, b":", rest @ ..] if rest.contains(&&b"="[..]) && !rest.contains(&&b"("[..]) => {
            Some((name, Kind::Variable))
        }
        _ => None,
    }
}

/// A field, a variant or a method without a body, which only its block tells from other code.
fn member<'a>(tokens: &[&'a [u8]], block: Block) -> Found<'a> {
    let is_member = match (block, tokens) {
        (_, [_, b"." | b"!", ..] | [_, b":", b":", ..]) => false,
        (Block::Members, [_] | [_, b","]) => false,
        (Block::Enum | Block::Members, _) => true,
        (Block::Class, [name, b":", _, ..]) => !name[0].is_ascii_uppercase(),
        _ => false,
    };
    (is_member && keyword(tokens[0]).is_none()).then(|| (tokens[0], Kind::Variable))
}

/// Whether brackets are followed by more of a sentence, and not by what follows parameters.
fn is_aside(tokens: &[&[u8]]) -> bool {
    match after_brackets(tokens) {
        Some([b"," | b".", ..]) => true,
        Some([b"noexcept", ..]) | None => false,
        Some(after) => after
            .first()
            .is_some_and(|next| next[0].is_ascii_lowercase() && keyword(next).is_none()),
    }
}

/// A type and then a name, as in C and Java: `char *name(`, `List<T> name =`.
fn declaration<'a>(mut tokens: &[&'a [u8]]) -> Found<'a> {
    if let [b"}", name, b";"] = tokens {
        return Some((name, Kind::Item));
    }
    let mut words = 0;
    loop {
        tokens = match tokens {
            [word, ..] if matches!(keyword(word), Some(Keyword::Statement | Keyword::Import)) => {
                return None;
            }
            [b"(", b"*", name, b")", b"(", ..] if words > 0 => {
                return Some((name, Kind::Item));
            }
            [name, b"(", ..] if words > 0 && !tokens[1..].starts_with(&[b"(", b"*"]) => {
                if is_aside(&tokens[1..]) {
                    return None;
                }
                return Some((name, Kind::Item));
            }
            [name, b"=" | b";", ..] | [name, b"[", .., b";" | b"{"] if words > 0 => {
                return Some((name, Kind::Variable));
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
