//! Names the causes of a missed match that cannot be seen in the text.

use std::collections::BTreeSet;

use memchr::memmem;

use super::endings::to_lf;

/// How many characters one message names.
const LISTED: usize = 4;

/// A sentence that names the invisible characters which `old` has and the `closest` lines of the
/// file lack, and one for the reverse.
pub(super) fn characters(old: &[u8], closest: &[u8]) -> String {
    let (given, own) = (invisible_in(old), invisible_in(&to_lf(closest)));
    let sentence = |has: &str, lacks: &str, only: Vec<&char>| {
        let points = only.iter().take(LISTED).map(|it| format!("U+{:04X}", u32::from(**it)));
        match points.collect::<Vec<_>>().join(", ") {
            points if points.is_empty() => points,
            points => format!(" {has} has an invisible character that {lacks} lacks: {points}."),
        }
    };
    sentence("The file", "the old text", own.difference(&given).collect())
        + &sentence("The old text", "the file", given.difference(&own).collect())
}

/// Says if `old` spells out `\n` where `text` has a line break.
pub(super) fn escaped_newline(old: &[u8], text: &[u8]) -> &'static str {
    let Some(at) = memmem::find(old, b"\\n") else { return "" };
    let has = |parts: &[&[u8]]| memmem::find(text, &parts.concat()).is_some();
    let (before, after) = (&old[..at], &old[at + 2..]);
    let is_break = match before.strip_suffix(b"\\r").unwrap_or(before) {
        [] => has(&[b"\n", &after[..memmem::find(after, b"\\n").unwrap_or(after.len())]]),
        before => !has(&[&old[..at + 2]]) && (has(&[before, b"\n"]) || has(&[before, b"\r\n"])),
    };
    match is_break {
        true => " The old text has a backslash and an `n` where the file has a line break.",
        false => "",
    }
}

fn invisible_in(text: &[u8]) -> BTreeSet<char> {
    let characters = text.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
    characters.filter(|character| is_invisible(*character)).collect()
}

/// Controls, and the characters that Unicode tells a renderer to show as nothing.
fn is_invisible(character: char) -> bool {
    let is_ignorable = matches!(
        u32::from(character),
        0xAD | 0x34F | 0x61C | 0x115F | 0x180B..=0x180F | 0x200B..=0x200F | 0x2028..=0x202E
            | 0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0 | 0xE0000..=0xE0FFF
    );
    is_ignorable || (character.is_control() && !matches!(character, '\t' | '\n'))
}
