//! Finds the blocks of a text by their indentation. It knows no particular language, only habits
//! that most languages share. A block's *header* is the line that opens it, such as `fn main() {`.

use super::lines;

/// How many columns a line is indented.
pub(super) fn depth(line: &[u8]) -> usize {
    lines::indentation(line).iter().map(|&byte| if byte == b'\t' { 8 } else { 1 }).sum()
}

/// Whether a line has a word in it, unlike a blank line or a lone bracket.
pub(super) fn has_words(line: &[u8]) -> bool {
    line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

/// Whether a line can start or end a block. Comments and the last lines of a long signature
/// cannot, however they are indented.
pub(super) fn is_statement(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    has_words(text)
        && text != b"where"
        && !matches!(text, [b')' | b']' | b'}' | b'#', ..] | [b'/', b'/' | b'*', ..])
}

/// Whether a line is the `[name]` that heads a section of an INI or TOML file.
fn is_section(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end(), [b'[', .., b']'])
}

/// How deeply a line is nested. A section's name is at level 0, so that it is the header of the
/// unindented lines after it.
pub(super) fn level(line: &[u8]) -> usize {
    if is_section(line) { 0 } else { depth(line) + 1 }
}

/// Whether a line starts a function or a type, in the languages that have a keyword for that.
pub(super) fn is_definition(line: &[u8]) -> bool {
    let keywords: [&[u8]; 8] =
        [b"def", b"fn", b"func", b"function", b"fun", b"class", b"struct", b"enum"];
    let mut words = line.trim_ascii().split(|byte| *byte == b' ').take(4);
    is_statement(line) && words.any(|word| keywords.contains(&word))
}

/// Whether a line belongs to the item below it: a decorator, an attribute or a doc comment.
pub(super) fn is_decorator(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    let openers: [&[u8]; 4] = [b"@", b"#[", b"///", b"/**"];
    openers.iter().any(|opener| text.starts_with(opener)) || matches!(text, [b'[', .., b']'])
}

/// Whether a line continues the statement above it, as `else` does.
pub(super) fn continues_statement(line: &[u8]) -> bool {
    let starts: [&[u8]; 6] = [b"else", b"elif", b"except", b"catch", b"finally", b"}"];
    let mut words = line.trim_ascii().split(|byte| b" :({".contains(byte));
    words.next().is_some_and(|first| starts.contains(&first))
}

/// The end of the block whose header starts at `start`.
pub(super) fn end_of_block(text: &[u8], start: usize) -> usize {
    let mut rest = lines::split(&text[start..]);
    let header = rest.next().unwrap_or_default();
    let inside = rest.take_while(|line| !is_statement(line) || level(line) > level(header));
    start + header.len() + inside.map(<[u8]>::len).sum::<usize>()
}

/// A hash of the headers of the blocks around position `at`. It looks back only a limited distance.
pub(super) fn digest(text: &[u8], at: usize) -> [u8; 4] {
    const LOOKBACK_BYTES: usize = 16 << 10;
    let above = &text[at.saturating_sub(LOOKBACK_BYTES)..at];
    let (mut hasher, mut end, mut inner) =
        (blake3::Hasher::new(), lines::start_of(above, above.len()), usize::MAX);
    while end > 0 && inner > 1 {
        let line = &above[lines::start_of(above, end - 1)..end];
        end -= line.len();
        if level(line) < inner && is_statement(line) {
            inner = level(line);
            hasher.update(line.trim_ascii());
        }
    }
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// For each line, the headers of the blocks around it.
pub(super) struct Outline {
    /// For each line number, the last statement at or above it that could be a header, or 0.
    latest: Vec<u32>,
    /// For each statement's line number, its level and the line number of its header.
    parents: Vec<(u32, u32)>,
}

impl Outline {
    pub fn of(text: &[u8]) -> Outline {
        let mut outline = Outline { latest: vec![0], parents: vec![(0, 0)] };
        for (line, number) in lines::split(text).zip(1..) {
            let (mut latest, mut parent) = (outline.latest[number - 1], (0, 0));
            if is_statement(line) && !line.trim_ascii_end().ends_with(b";") {
                let header = outline.headers(number, level(line)).next();
                (latest, parent) =
                    (number as u32, (level(line) as u32, header.unwrap_or(0) as u32));
            }
            outline.latest.push(latest);
            outline.parents.push(parent);
        }
        outline
    }

    /// Supposes that a line of this `level` is inserted before line `number`, and gives the line
    /// numbers of its headers, innermost first.
    pub fn headers(&self, number: usize, level: usize) -> impl Iterator<Item = usize> {
        let latest = self.latest[number - 1] as usize;
        std::iter::successors(Some(latest), |line| Some(self.parents[*line].1 as usize))
            .take_while(|line| *line > 0)
            .skip_while(move |line| self.parents[*line].0 as usize >= level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_signature_and_a_comment_do_not_hide_the_function() {
        let text = b"impl A {\n    fn f<T>(\n        a: T,\n    ) -> T\n    where\n        T: X,\n    {\n// x\n        a\n    }\n    fn g() {}\n";
        assert_eq!(Vec::from_iter(Outline::of(text).headers(9, 9)), [2, 1]);
        assert_eq!(&text[end_of_block(text, 9)..], b"    fn g() {}\n");
    }

    #[test]
    fn a_section_heads_the_lines_below_it() {
        let outline = Outline::of(b"[a]\nx = 1\n[b]\nx = 1\n");
        assert_eq!(Vec::from_iter(outline.headers(4, 1)), [3]);
    }
}
