//! A hunk, and how it is read in either format.

use super::reader::Reader;
use crate::text::Refusal;

pub(super) const END: &str = "*** End Patch";
pub(super) const END_OF_FILE: &str = "*** End of File";
pub(super) const ADD: &str = "*** Add File:";
pub(super) const DELETE: &str = "*** Delete File:";
pub(super) const UPDATE: &str = "*** Update File:";

/// One run of context, removed and added lines, with the anchors or the line number that place it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hunk {
    pub(super) anchors: Vec<String>,
    /// Each line has its LF, or its CRLF if the endings are exact.
    pub(super) lines: Vec<(Role, String)>,
    /// Where a numbered `@@` line puts the hunk's first line in the old text, from 1.
    pub(super) line: Option<usize>,
    /// Whether the lines have the same endings as in the file, as they do in a diff that git has
    /// printed.
    pub(super) exact_endings: bool,
    pub(super) at_end_of_file: bool,
    /// Whether the hunk has to list every line of the file, as it does when the file is deleted.
    pub(super) is_whole_file: bool,
    /// Whether the file ends with a newline afterwards, if the hunk says.
    pub(super) final_newline: Option<bool>,
    /// Whether the last added line has no newline but ends in a CR, which is then part of its text.
    pub(super) final_cr: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Context,
    Removed,
    Added,
}

/// The text of one side of a hunk: all lines but those in the role `without`.
pub(super) fn side(lines: &[(Role, String)], without: Role) -> String {
    lines.iter().filter(|line| line.0 != without).map(|line| &*line.1).collect()
}

pub(super) fn only_adds(lines: &[(Role, String)]) -> bool {
    lines.iter().all(|line| line.0 == Role::Added)
}

impl Hunk {
    /// The context and removed lines.
    pub(in crate::text) fn old_text(&self) -> String {
        side(&self.lines, Role::Added)
    }

    /// Reads the next hunk, if one follows.
    pub(super) fn read(reader: &mut Reader, exact_endings: bool) -> Result<Option<Hunk>, Refusal> {
        let mut hunk = Hunk { exact_endings, ..Hunk::default() };
        if reader.filled().next().is_some_and(|line| line.starts_with("@@")) {
            reader.skip_blank_lines();
        }
        let (mut opened, mut counts) = (false, None);
        while let Some(header) = reader.take_after("@@") {
            let (ranges, anchor) = split_header(header);
            if let Some([(start, old_count), (_, new_count)]) = ranges {
                // An empty range names the line before it.
                hunk.line = Some(start.saturating_add(usize::from(old_count == 0)).max(1));
                counts = Some((old_count, new_count));
            }
            hunk.anchors.extend(anchor.map(str::to_owned));
            opened = true;
        }
        let bare_blanks = hunk.read_lines(reader, counts);
        // If a hunk only adds lines, empty lines after it just separate it from what follows. Taken
        // as context, they would move the addition to the next blank line of the file.
        let filled = hunk.lines.len() - bare_blanks;
        if only_adds(&hunk.lines[..filled]) || counts.is_some() {
            hunk.lines.truncate(filled);
        }
        if hunk.lines.is_empty() {
            return match opened {
                true => Err(reader.expected("the lines of a hunk after `@@`")),
                false => Ok(None),
            };
        }
        hunk.at_end_of_file |= reader.take_marker(END_OF_FILE);
        Ok(Some(hunk))
    }

    /// Reads the hunk's lines, and returns how many completely empty lines it ends with.
    ///
    /// Models often miscount lines, so the header's `counts` are used only where a line could be
    /// read in two ways.
    fn read_lines(&mut self, reader: &mut Reader, counts: Option<(usize, usize)>) -> usize {
        let (mut bare_blanks, mut read) = (0, (0, 0));
        while let Some(line) = reader.peek() {
            let is_signature = line == "-- " && counts == Some(read);
            let names_file = reader.is_at_file_names()
                && (counts != Some((read.0 + 1, read.1 + 1))
                    || line.starts_with("--- a/")
                    || line.starts_with("--- /dev/null"));
            let role = match line.bytes().next() {
                _ if is_signature || names_file || is_indented_marker(reader) => break,
                None | Some(b' ') => Role::Context,
                Some(b'-') => Role::Removed,
                Some(b'+') => Role::Added,
                // `\ No newline at end of file`, which git may translate.
                Some(b'\\') if line.starts_with("\\ ") && !self.lines.is_empty() => {
                    let about_old = self.lines.last().is_some_and(|it| it.0 == Role::Removed);
                    self.final_newline = Some(about_old && self.final_newline != Some(false));
                    self.final_cr = matches!(self.lines.last(), Some((Role::Added, line)) if line.ends_with("\r\n"));
                    (self.at_end_of_file, bare_blanks) = (true, 0);
                    reader.advance();
                    continue;
                }
                _ => break,
            };
            bare_blanks = if line.is_empty() { bare_blanks + 1 } else { 0 };
            read.0 += usize::from(role != Role::Added);
            read.1 += usize::from(role != Role::Removed);
            let ending = if self.exact_endings && reader.has_cr() { "\r\n" } else { "\n" };
            self.lines.push((role, [line.get(1..).unwrap_or(""), ending].concat()));
            reader.advance();
        }
        bare_blanks
    }
}

/// Whether the next line is a `***` marker that was indented by mistake. It could also be a context
/// line, if the file itself contains a patch.
fn is_indented_marker(reader: &Reader) -> bool {
    let Some(line) = reader.peek().filter(|line| line.starts_with(' ')).map(str::trim) else {
        return false;
    };
    let next = || reader.filled().nth(1);
    let is_marker = |line: &str| line.trim_start().starts_with("*** ");
    match line {
        END => next().is_none(),
        END_OF_FILE => next().is_some_and(|next| next.starts_with("@@") || is_marker(next)),
        _ if line.starts_with(ADD) => next().is_some_and(|next| next.starts_with('+')),
        _ if line.starts_with(UPDATE) || line.starts_with(DELETE) => {
            next().is_some_and(|next| next.starts_with("@@") || is_marker(next))
        }
        _ => false,
    }
}

/// A first line and a count of lines.
type LineRange = (usize, usize);

/// The old and new ranges, and the anchor, in what follows `@@`.
fn split_header(header: &str) -> (Option<[LineRange; 2]>, Option<&str>) {
    let number = |text: &str| {
        let is_digits = !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        is_digits.then(|| text.parse().unwrap_or(usize::MAX))
    };
    let range = |text: &str, sign: char| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((number(start.strip_prefix(sign)?)?, number(count)?))
    };
    let ranges = |text: &str| {
        let (old, new) = text.trim().split_once(' ')?;
        Some([range(old, '-')?, range(new.trim(), '+')?])
    };
    let is_filler = |text: &str| text.chars().all(|it| "0123456789,+-. ".contains(it));
    let (ranges, text) = match header.split_once("@@") {
        Some((numbers, rest)) if is_filler(numbers) => {
            // The old range alone says where the hunk is.
            let old = || range(numbers.split_whitespace().next()?, '-');
            (ranges(numbers).or_else(|| Some([old()?; 2])), rest)
        }
        _ => ranges(header).map_or((None, header), |ranges| (Some(ranges), "")),
    };
    let text = text.strip_prefix(' ').unwrap_or(text);
    (ranges, (!text.trim().is_empty()).then_some(text))
}
