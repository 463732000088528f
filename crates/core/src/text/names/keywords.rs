//! Keywords of common languages, by the part that they play in a line.

use super::tokens::{after_brackets, is_word};

/// What a keyword says about the words after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keyword {
    /// It may stand before a definition.
    Modifier,
    /// A function's name follows.
    Function,
    /// A type's or a module's name follows.
    Type,
    /// A variable's name follows.
    Variable,
    /// The line brings in names that are defined elsewhere.
    Import,
    /// It starts or joins expressions, so the line declares nothing.
    Statement,
}

pub(super) fn keyword(word: &[u8]) -> Option<Keyword> {
    Some(match word {
        b"pub" | b"public" | b"private" | b"protected" | b"internal" | b"export" | b"default"
        | b"static" | b"final" | b"abstract" | b"async" | b"unsafe" | b"extern" | b"inline"
        | b"override" | b"virtual" | b"sealed" | b"declare" | b"readonly" | b"suspend" | b"mut"
        | b"typedef" => Keyword::Modifier,
        b"def" | b"defp" | b"defmacro" | b"fn" | b"fun" | b"func" | b"function" | b"sub"
        | b"proc" | b"macro_rules" | b"define" | b"defun" | b"defn" => Keyword::Function,
        b"class" | b"struct" | b"enum" | b"union" | b"trait" | b"interface" | b"type"
        | b"typealias" | b"protocol" | b"record" | b"object" | b"module" | b"mod" => Keyword::Type,
        b"let" | b"var" | b"val" | b"const" | b"local" | b"my" | b"our" => Keyword::Variable,
        b"import" | b"from" | b"use" | b"using" | b"require" | b"include" | b"package"
        | b"namespace" => Keyword::Import,
        b"if" | b"else" | b"elif" | b"elsif" | b"unless" | b"for" | b"foreach" | b"while"
        | b"until" | b"do" | b"switch" | b"match" | b"case" | b"when" | b"try" | b"catch"
        | b"except" | b"finally" | b"with" | b"return" | b"yield" | b"await" | b"throw"
        | b"throws" | b"raise" | b"assert" | b"new" | b"delete" | b"del" | b"go" | b"defer"
        | b"goto" | b"break" | b"continue" | b"in" | b"is" | b"as" | b"not" | b"and" | b"or"
        | b"impl" | b"dyn" | b"where" | b"extends" | b"implements" | b"instanceof" | b"typeof"
        | b"sizeof" | b"range" | b"lambda" | b"echo" | b"then" | b"self" | b"this" | b"super" => {
            Keyword::Statement
        }
        _ => return None,
    })
}

/// Skips modifiers such as `pub` and `static`, to reach the token that says what a line defines.
pub(super) fn without_modifiers<'a, 'b>(mut tokens: &'a [&'b [u8]]) -> &'a [&'b [u8]] {
    loop {
        tokens = match tokens {
            [b"pub", b"(", ..] => after_brackets(&tokens[1..]).unwrap_or_default(),
            [b"@", b"interface", ..] => &tokens[1..],
            [b"@", _, next, ..] if is_word(next) => &tokens[2..],
            [b"const", b"unsafe" | b"async", ..] => &tokens[1..],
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
