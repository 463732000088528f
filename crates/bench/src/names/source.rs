//! The words in the code of a source file. Unlike the rules that are measured, this knows each
//! language by its extension, and follows comments and strings across lines.

use std::ops::Range;

/// The language of a source file, as ctags names it.
pub fn language(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1 {
        "c" | "h" => "C",
        "go" => "Go",
        "java" => "Java",
        "js" => "JavaScript",
        "py" => "Python",
        "rb" => "Ruby",
        "rs" => "Rust",
        "sh" => "Sh",
        "ts" => "TypeScript",
        _ => return None,
    })
}

/// Whether a word can be a name. Only the reserved words that ctags is known to tag are listed.
pub fn is_identifier(word: &str, language: &str) -> bool {
    let is_reserved = match language {
        "Java" | "JavaScript" | "TypeScript" => {
            matches!(word, "try" | "catch" | "finally" | "const" | "var" | "if" | "for" | "this")
        }
        "Ruby" => word == "self",
        _ => false,
    };
    !is_reserved && !word.starts_with(|first: char| first.is_ascii_digit())
}

fn word_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// Where the words outside comments and strings are.
pub fn words(text: &[u8], language: &str) -> Vec<Range<usize>> {
    let has_hash_comments = matches!(language, "Python" | "Ruby" | "Sh");
    let (mut words, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let rest = &text[at..];
        let past = |from: usize, end: &[u8]| {
            memchr::memmem::find(&rest[from..], end).map_or(rest.len(), |it| from + it + end.len())
        };
        at += match rest {
            [b'#', ..] if has_hash_comments => past(1, b"\n"),
            [b'/', b'/', ..] if !has_hash_comments => past(2, b"\n"),
            [b'/', b'*', ..] if !has_hash_comments => past(2, b"*/"),
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => past(3, &rest[..3]),
            [b'r', b'#', b'"', ..] if language == "Rust" => past(3, b"\"#"),
            [b'`', ..] => past(1, b"`"),
            [b'\'', _, next, ..] if language == "Rust" && *next != b'\'' && rest[1] != b'\\' => 1,
            [quote @ (b'"' | b'\''), ..] => {
                let is_end = |byte: u8| byte == *quote || byte == b'\n' && language != "Rust";
                let mut end = 1;
                while end < rest.len() && !is_end(rest[end]) {
                    end += if rest[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            _ => {
                let length = word_length(rest);
                words.extend((length > 0).then_some(at..at + length));
                length.max(1)
            }
        };
    }
    words
}
