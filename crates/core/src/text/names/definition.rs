//! Finds the names that a line defines.

use std::ops::Range;

use super::blocks::{Block, Blocks};
use super::keywords::{Keyword, keyword, without_modifiers};
use super::tokens::{after_brackets, is_word, split};

/// How far a list of parameters is followed past its line.
const MAX_PARAMETERS: usize = 600;

pub(super) struct Definition<'a> {
    pub name: &'a [u8],
    pub is_local: bool,
    /// Whether the name is as short as `i`, or as `id` for a local. Such names are reused so often
    /// that two uses say nothing about each other.
    pub is_short: bool,
    /// Whether many files may define it, like Ruby's outermost `module`.
    pub is_namespace: bool,
}

/// What the shape of a definition says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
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
    lines.filter_map(move |line| on_line(text, line, &mut blocks)).flatten()
}

fn on_line<'a>(
    text: &'a [u8],
    line: Range<usize>,
    blocks: &mut Blocks,
) -> Option<impl Iterator<Item = Definition<'a>> + use<'a>> {
    let all = split(&text[line.clone()]);
    let tokens = without_modifiers(&all);
    if !tokens
        .first()
        .is_some_and(|&first| is_word(first) || matches!(first, b"}" | b"*" | b"<" | b"#"))
    {
        return None;
    }
    let ((block, has_brace), has_modifier) = (blocks.around(line.start), tokens.len() < all.len());
    let tokens = match tokens {
        // JavaScript marks private members with `#`. Anywhere else it starts a comment or a
        // directive.
        [b"#", rest @ ..] if block == Block::Members && rest.len() > 1 => rest,
        [b"#", ..] => return None,
        _ => tokens,
    };
    // Languages with braces or semicolons declare their variables, so there `name = 1` is a use.
    let must_declare = !has_modifier
        && matches!(block, Block::Function | Block::Other)
        && (has_brace || tokens.ends_with(&[b";"]));
    let is_name =
        |found: &(&[u8], Kind)| is_word(found.0) && !matches!(found.0, b"func" | b"function");
    let (name, kind) = after_keyword(tokens)
        .or_else(|| member(tokens, block).filter(|_| block == Block::Enum))
        .or_else(|| method(tokens, &text[line.start..]))
        .or_else(|| assignment(tokens, must_declare).filter(|_| block != Block::Arguments))
        .or_else(|| declaration(tokens, &text[line.end..]).filter(is_name))
        .or_else(|| member(tokens, block))
        .filter(is_name)?;
    let is_local = match (kind, block) {
        (Kind::Field, _) => false,
        // JavaScript often wraps a module in a function, which returns the functions inside it.
        (Kind::Item, Block::Function) => tokens[0] != b"function",
        (_, Block::Function) => true,
        (Kind::Variable, Block::Top) => tokens.contains(&&b"require"[..]),
        (Kind::Variable, Block::Other | Block::Arguments) => {
            !has_modifier && !name[0].is_ascii_uppercase()
        }
        _ => false,
    };
    let is_namespace = block == Block::Top && tokens[0] == b"module";
    let others = if kind == Kind::Item { Vec::new() } else { listed_after(name, tokens) };
    Some(std::iter::once(name).chain(others).map(move |name| {
        let is_short = match name {
            [_] | [_, _] if is_local => true,
            [letter] => kind != Kind::Item && !letter.is_ascii_uppercase(),
            _ => false,
        };
        Definition { name, is_local, is_short, is_namespace }
    }))
}

/// The other names of a list: `a, b = f()`, `int a = 1, *b;`, `attr_reader :a, :b`.
fn listed_after<'a>(first: &[u8], tokens: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let start = tokens.iter().position(|&it| std::ptr::eq(it, first)).unwrap_or(tokens.len());
    let (mut names, mut rest, mut in_value) = (Vec::new(), &tokens[start..], false);
    // The second name of an alias is the old one.
    while !rest.is_empty() && !tokens[0].starts_with(b"alias") {
        rest = match rest {
            [b"(" | b"[" | b"{", ..] => after_brackets(rest).unwrap_or_default(),
            [b"<", more @ ..] => after_brackets(rest).unwrap_or(more),
            [b")" | b";" | b"|", ..] => break,
            [b"=", more @ ..] => {
                in_value = true;
                more
            }
            [b",", b"*" | b":", name, more @ ..] | [b",", name, more @ ..] if is_word(name) => {
                // After a value, a comma may start another value, as in `a = b, c`.
                let is_declared = !in_value
                    || tokens.ends_with(&[b";"]) && matches!(more, [b"," | b";", ..])
                    || matches!(more, [b"=", next, ..] if !matches!(*next, b"=" | b">"));
                if is_declared && keyword(name).is_none() {
                    names.push(*name);
                }
                more
            }
            _ => &rest[1..],
        }
    }
    names
}

/// Finds a name after a keyword, as in `fn name`, `class Name`, `let name` or `func (r T) name`.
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
        // Go has `const name Type = 1`. C has the type first, and a semicolon or more lines.
        Keyword::Variable
            if matches!(after, [_, b"=", ..] | [_, b".", _, b"=", ..])
                && !matches!(after, [.., b";" | b"{" | b"=" | b","]) =>
        {
            Some((name, Kind::Variable))
        }
        _ => None,
    }
}

/// Finds a method of the form `name(parameters) {`. Only its body distinguishes it from a call.
fn method<'a>(tokens: &[&'a [u8]], onwards: &[u8]) -> Found<'a> {
    let ([b"get" | b"set" | b"*", name, b"(", ..] | [name, b"(", ..]) = tokens else { return None };
    // C has loops that are macros, such as `LIST_FOREACH(item, list) {`.
    let is_macro = name.contains(&b'_') && !name.iter().any(u8::is_ascii_lowercase);
    if is_macro || keyword(name).is_some() {
        return None;
    }
    let onwards = &onwards[..onwards.len().min(MAX_PARAMETERS)];
    let mut depth = 0;
    let close = onwards.iter().position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0 && byte == b')'
    })?;
    // A Ruby call with a block looks the same, but its line continues after the brace.
    let after = &onwards[close + 1..];
    let has_body = matches!(after.trim_ascii_start(), [b'{', b'\r' | b'\n' | b'}', ..] | [b'{'])
        || after.starts_with(b": ")
        || onwards[..close].ends_with(b"(") && after.trim_ascii_start().starts_with(b"{");
    has_body.then_some((name, Kind::Item))
}

/// Finds a name that is assigned to, as in `name = value`, `NAME: Type = value`, `self.name =
/// value` or `name: function`.
fn assignment<'a>(tokens: &[&'a [u8]], must_declare: bool) -> Found<'a> {
    match tokens {
        [_, b"=", b"=" | b">" | b"~", ..] | [_, b".", _, b"=", b"=", ..] | [_, b":", b":", ..] => {
            None
        }
        [name, b":" | b"=", b"function", ..] => Some((name, Kind::Item)),
        [_, b".", b"prototype" | b"exports", b".", name, b"=", ..]
        | [b"exports" | b"self" | b"this", b".", name, b"=" | b":", ..]
        | [b"attr_reader" | b"attr_writer" | b"attr_accessor" | b"alias_method", b":", name, ..]
        | [b"alias", b":", name, ..]
        | [b"alias", name, ..] => Some((name, Kind::Field)),
        [_, b"." | b"," | b":" | b"=", ..] => {
            let (target, value) = tokens.split_at(tokens.iter().position(|&it| it == b"=")?);
            let is_list = |tokens: &[&[u8]]| {
                tokens.chunks(2).all(|it| matches!(it, [word] | [word, b","] if is_word(word)))
            };
            let is_variable = match (target, &value[1..]) {
                (_, [b"=" | b">" | b"~", ..]) | ([.., b"!" | b"<"], _) => false,
                ([.., b".", name], [b"function" | b"class" | b"async", ..]) => {
                    return Some((name, Kind::Field));
                }
                ([list @ .., b":"], _) => is_list(list),
                ([b"else" | b"try" | b"finally", ..], _) => false,
                ([_, b":", annotation @ ..], _) => !annotation.contains(&&b"("[..]),
                _ => !must_declare && is_list(target),
            };
            is_variable.then(|| (tokens[0], Kind::Variable))
        }
        _ => None,
    }
}

/// Finds a field, a variant or a method without a body. Only the block around it distinguishes it
/// from other code.
fn member<'a>(tokens: &[&'a [u8]], block: Block) -> Found<'a> {
    let is_member = match (block, tokens) {
        (_, [_, b"." | b"!", ..] | [_, b":", b":", ..]) => false,
        // One language's keyword is another's field or method, like `type` and `delete`.
        (Block::Members, [name, b":" | b"?" | b"(", _, ..])
            if !matches!(*name, b"super" | b"this") =>
        {
            return Some((name, Kind::Variable));
        }
        (Block::Members, [_] | [_, b","]) => false,
        (Block::Enum | Block::Members, _) => true,
        (Block::Class, [name, b":", _, ..]) => !name[0].is_ascii_uppercase(),
        _ => false,
    };
    (is_member && keyword(tokens[0]).is_none()).then(|| (tokens[0], Kind::Variable))
}

/// Whether brackets hold a remark in a sentence or the arguments of a call, as in Ruby's `puts
/// name(1)`, and not parameters. `below` is the text after their line.
fn is_aside(tokens: &[&[u8]], below: &[u8]) -> bool {
    match after_brackets(tokens) {
        Some([b"," | b"." | b"do" | b"if" | b"unless", ..]) => true,
        Some([]) => {
            let next = below.trim_ascii_start();
            !next.starts_with(b"{") && !next.starts_with(b"throws")
        }
        Some([b"noexcept", ..]) | None => false,
        Some(after) => after
            .first()
            .is_some_and(|next| next[0].is_ascii_lowercase() && keyword(next).is_none()),
    }
}

/// A type and then a name, as in C and Java: `char *name(`, `List<T> name =`.
fn declaration<'a>(mut tokens: &[&'a [u8]], below: &[u8]) -> Found<'a> {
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
                if is_aside(&tokens[1..], below) {
                    return None;
                }
                return Some((name, Kind::Item));
            }
            [name, b"=" | b";", ..] | [name, b"[", .., b";" | b"{"] if words > 0 => {
                return Some((name, Kind::Variable));
            }
            // With a closing bracket, this is the end of a list of parameters.
            [name, b",", .., b";"] if words > 0 && !tokens.contains(&&b")"[..]) => {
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
