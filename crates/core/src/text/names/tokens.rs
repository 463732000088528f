//! Splits a line into words, strings and punctuation, and drops its comment.

/// The tokens of one line. A string is one token, with its quotes. So is each byte of punctuation.
pub(super) fn split(line: &[u8]) -> Vec<&[u8]> {
    let mut tokens = Vec::with_capacity(32);
    let mut at = if line.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    while let Some(&byte) = line.get(at) {
        if byte.is_ascii_whitespace() {
            at += 1;
            continue;
        }
        let (before, rest) = line.split_at(at);
        let length = match rest {
            [b'/', b'*', ..] if tokens.is_empty() || before.ends_with(b" ") => {
                let Some(end) = memchr::memmem::find(rest, b"*/") else { break };
                at += end + 2;
                continue;
            }
            [b'*', b' ' | b'\t' | b'/', ..] | [b'-', b'-', b' ' | b'-', ..] | [b';', b';', ..]
                if tokens.is_empty() =>
            {
                break;
            }
            [b'/', b'/', ..] | [b'#', b' ' | b'#' | b'!' | b':', ..] => break,
            // After these, an apostrophe starts a lifetime or is part of a word.
            [b'\'', ..] if matches!(before, [.., b'&' | b'<'] | [.., b'a'..=b'z', b'a'..=b'z']) => {
                1
            }
            [b'`', b'`', ..] => memchr::memmem::find(&rest[2..], b"``").map_or(2, |end| end + 4),
            [b'"' | b'\'' | b'`', ..] => string_length(rest).unwrap_or(1),
            _ => rest.iter().take_while(|&&byte| in_word(byte)).count().max(1),
        };
        tokens.push(&rest[..length]);
        at += length;
    }
    tokens
}

/// Whether a token can be a name.
pub(super) fn is_word(token: &[u8]) -> bool {
    in_word(token[0]) && !token[0].is_ascii_digit()
}

/// Whether a byte can be part of a name. All that is not ASCII counts as a letter.
pub(super) fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// The tokens after the bracket that closes the first one, if it closes on this line.
pub(super) fn after_brackets<'a, 'b>(tokens: &'a [&'b [u8]]) -> Option<&'a [&'b [u8]]> {
    let open = *tokens.first()?;
    let close: &[u8] = match open {
        b"(" => b")",
        b"[" => b"]",
        b"{" => b"}",
        b"<" => b">",
        _ => return None,
    };
    let mut depth = 0;
    let end = tokens.iter().position(|&token| {
        depth += i32::from(token == open) - i32::from(token == close);
        depth == 0
    })?;
    Some(&tokens[end + 1..])
}
