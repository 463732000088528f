//! Reading some lines of a file from a stream of its bytes.

use std::ops::Range;

use encoding_rs::{CoderResult, Decoder};
use memchr::memchr;

use super::encoding::MAX_BOM_LEN;
use super::{Encoding, Refusal, lines};

/// How much text is decoded at a time.
const PIECE_LEN: usize = 32 << 10;

/// Which part of a file to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageRequest {
    /// The first line, from 1.
    pub offset: u64,
    /// The character of that line to start at, from 1.
    pub column: u64,
    /// The most lines to return.
    pub limit: Option<u64>,
    /// The most bytes of content. The page stops before the line that would pass it, and cuts
    /// a line only when that line alone does.
    pub max_bytes: Option<usize>,
    /// The file's encoding, if it has no BOM and is not UTF-8.
    pub encoding: Option<Encoding>,
}

/// Some lines of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// The text, with no BOM and with LF endings.
    pub content: String,
    /// The numbers, from 1, of the lines that the page has up to their end. A line that was cut is
    /// not among them.
    pub seen: Range<u64>,
    /// Whether `content` is only part of one line, and the rest of that line did not fit.
    pub cut: bool,
    /// How many lines the file has.
    pub total_lines: u64,
    /// What the reader should know about the text.
    pub notices: Vec<String>,
}

impl Page {
    /// Shortens the page to the lines at its start that `shown` has too. Line endings and a BOM are
    /// ignored.
    pub fn keep_shown(&mut self, shown: &str) {
        // Some tools drop the last line's ending. `split` still yields that line, even if it is
        // empty.
        let shown = shown.strip_prefix('\u{feff}').unwrap_or(shown).split('\n');
        let pairs = self.content.split_inclusive('\n').zip(shown);
        let ends = ['\r', '\n'];
        let same = pairs.take_while(|(a, b)| a.trim_end_matches(ends) == b.trim_end_matches(ends));
        let (count, len) = same.fold((0, 0), |sum, (line, _)| (sum.0 + 1, sum.1 + line.len()));
        self.content.truncate(len);
        (self.seen.end, self.notices) = (self.seen.start + count, Vec::new());
    }

    /// Shortens the page until it takes at most `room` bytes in a JSON string, counting line
    /// numbers if it is to get them.
    pub fn fit(&mut self, mut room: usize, is_numbered: bool) {
        let mut end = 0;
        for (number, line) in (self.seen.start..).zip(self.content.split_inclusive('\n')) {
            let label = if is_numbered { json_len(&format!("{number}\t")) } else { 0 };
            let Some(left) = room.checked_sub(label + json_len(line)) else {
                if end == 0 {
                    // The page keeps at least one character, so that a reader always makes
                    // progress.
                    let fitting = json_prefix(line, room.saturating_sub(label)).len();
                    end = fitting.max(line.ceil_char_boundary(1));
                    if end == line.len() {
                        room = 0;
                        continue;
                    }
                }
                self.cut = number == self.seen.start;
                self.seen.end = number;
                break;
            };
            (room, end) = (left, end + line.len());
        }
        self.content.truncate(end);
    }

    /// The content, with its number and a tab before each line.
    pub fn numbered(&self) -> String {
        let lines = (self.seen.start..).zip(self.content.split_inclusive('\n'));
        lines.map(|(number, line)| format!("{number}\t{line}")).collect()
    }
}

/// How many bytes `text` takes inside a JSON string.
pub fn json_len(text: &str) -> usize {
    text.bytes().map(escaped_len).sum()
}

/// The longest start of `text` that takes at most `room` bytes inside a JSON string.
pub fn json_prefix(text: &str, room: usize) -> &str {
    let mut used = 0;
    let past = text.bytes().position(|byte| {
        used += escaped_len(byte);
        used > room
    });
    &text[..past.map_or(text.len(), |past| text.floor_char_boundary(past))]
}

fn escaped_len(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0C => 2,
        ..0x20 => 6,
        _ => 1,
    }
}

/// Makes a [`Page`] from a file's bytes, fed in chunks of any size. It holds only the page.
pub struct Pager {
    /// The first bytes, until there are enough to look for a BOM.
    head: Vec<u8>,
    decoder: Option<Decoder>,
    piece: String,
    lossy: bool,
    collector: Collector,
    /// A second page that takes CR as the line ending. It exists only while the file has had a CR
    /// and no LF.
    by_cr: Option<Collector>,
}

impl Pager {
    /// Starts reading at the file's first byte.
    pub fn new(request: PageRequest) -> Pager {
        Pager {
            head: Vec::new(),
            decoder: None,
            piece: String::new(),
            lossy: false,
            by_cr: None,
            collector: Collector {
                request,
                columns_to_skip: request.column.saturating_sub(1),
                content: String::new(),
                whole_len: 0,
                whole_lines: 0,
                full: request.limit == Some(0),
                cut: false,
                newlines: 0,
                unended: false,
                binary: false,
            },
        }
    }

    /// Takes the next bytes of the file.
    pub fn feed(&mut self, chunk: &[u8]) {
        let (head, rest) = chunk.split_at(chunk.len().min(MAX_BOM_LEN - self.head.len()));
        self.head.extend_from_slice(head);
        if !rest.is_empty() {
            self.decode(rest, false);
        }
    }

    /// Ends the file. A binary file is refused, and so is an offset past the last line.
    pub fn finish(mut self) -> Result<Page, Refusal> {
        self.decode(&[], true);
        let encoding = self.encoding().0;
        let mut page = self.by_cr.unwrap_or(self.collector).finish()?;
        if self.lossy {
            page.notices.push(format!(
                "The file is not valid {}: U+FFFD stands for the bytes that could not be read. \
                 Pass its `encoding`, such as \"windows-1252\", to see and edit them.",
                encoding.name()
            ));
        }
        Ok(page)
    }

    fn encoding(&self) -> (Encoding, usize) {
        let (encoding, bom_len) = Encoding::of_file(&self.head, self.collector.request.encoding);
        (encoding.unwrap_or(Encoding::UTF_8), bom_len)
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        self.piece.reserve(bytes.len().clamp(64, PIECE_LEN));
        let (encoding, bom_len) = self.encoding();
        let head = self.decoder.is_none().then(|| (&self.head[bom_len..], false));
        let decoder = self.decoder.get_or_insert_with(|| encoding.decoder());
        for (mut rest, last) in head.into_iter().chain([(bytes, last)]) {
            while !self.collector.binary {
                let (result, read, lossy) = decoder.decode_to_string(rest, &mut self.piece, last);
                self.lossy |= lossy;
                if self.collector.newlines > 0 || self.piece.contains('\n') {
                    self.by_cr = None;
                } else if self.by_cr.is_some() || self.piece.contains('\r') {
                    let by_cr = self.by_cr.get_or_insert_with(|| self.collector.clone());
                    by_cr.take(&self.piece.replace('\r', "\n"));
                }
                self.collector.take(&self.piece);
                self.piece.clear();
                rest = &rest[read..];
                if result == CoderResult::InputEmpty {
                    break;
                }
            }
        }
    }
}

/// Counts the lines of decoded text and keeps those that were asked for.
#[derive(Clone)]
struct Collector {
    request: PageRequest,
    columns_to_skip: u64,
    content: String,
    /// How many bytes and lines of `content` are whole lines.
    whole_len: usize,
    whole_lines: u64,
    full: bool,
    cut: bool,
    newlines: u64,
    /// Whether the text so far ends in the middle of a line.
    unended: bool,
    binary: bool,
}

impl Collector {
    fn take(&mut self, text: &str) {
        let bytes = text.as_bytes();
        if bytes.is_empty() {
            return;
        }
        self.binary |= memchr(0, bytes).is_some();
        self.unended = !text.ends_with('\n');
        let to_skip = self.request.offset.saturating_sub(self.newlines + 1);
        let newlines = lines::newlines(bytes) as u64;
        self.newlines += newlines;
        if self.full || to_skip > newlines {
            return;
        }
        let mut at = lines::forward(bytes, 0, to_skip as usize);
        at += self.skip_columns(&text[at..]);
        if self.full {
            return;
        }
        at += self.append_at_once(&text[at..], newlines - to_skip);
        while at < text.len() && !self.full {
            let end = lines::end_of(bytes, at);
            self.append(&text[at..end]);
            at = end;
        }
    }

    /// Passes over what precedes the first column, and returns how many bytes that is.
    fn skip_columns(&mut self, text: &str) -> usize {
        for (at, character) in text.char_indices() {
            if self.columns_to_skip == 0 || character == '\n' {
                self.full = self.columns_to_skip > 0;
                return at;
            }
            self.columns_to_skip -= 1;
        }
        text.len()
    }

    /// Adds the `count` whole lines of `text` in one step, if they all fit and have no CR. Returns
    /// how many bytes it added.
    fn append_at_once(&mut self, text: &str, count: u64) -> usize {
        let whole = &text[..lines::start_of(text.as_bytes(), text.len())];
        let fits = self.content.len() + whole.len() <= self.max_bytes()
            && self.whole_lines + count <= self.request.limit.unwrap_or(u64::MAX);
        let has_cr = || self.content.ends_with('\r') || memchr(b'\r', whole.as_bytes()).is_some();
        if count == 0 || !fits || has_cr() {
            return 0;
        }
        self.content.push_str(whole);
        self.end_lines(count);
        whole.len()
    }

    /// Adds a line or a part of one.
    fn append(&mut self, part: &str) {
        let body = part.strip_suffix('\n');
        let text = body.unwrap_or(part);
        // A line that is one byte too long may end in a CR, which is dropped. So this keeps two
        // more bytes, to tell the cases apart.
        let room = (self.max_bytes().saturating_add(2)).saturating_sub(self.content.len());
        self.content.push_str(&text[..text.ceil_char_boundary(room)]);
        if text.len() >= room {
            self.overflow();
        } else if body.is_some() {
            if self.content.ends_with('\r') {
                self.content.pop();
            }
            self.content.push('\n');
            self.end_lines(1);
        }
    }

    fn max_bytes(&self) -> usize {
        self.request.max_bytes.unwrap_or(usize::MAX)
    }

    fn end_lines(&mut self, count: u64) {
        if self.content.len() > self.max_bytes() {
            return self.overflow();
        }
        self.whole_len = self.content.len();
        self.whole_lines += count;
        self.full = Some(self.whole_lines) == self.request.limit;
    }

    /// Ends the page at a line that does not fit.
    fn overflow(&mut self) {
        self.full = true;
        self.cut = self.whole_lines == 0;
        self.content.truncate(match self.cut {
            true => self.content.floor_char_boundary(self.max_bytes()),
            false => self.whole_len,
        });
    }

    fn finish(mut self) -> Result<Page, Refusal> {
        if self.binary {
            return Err(Refusal::Binary);
        }
        if !self.full && self.content.len() > self.whole_len {
            self.end_lines(1);
        }
        let offset = self.request.offset;
        let total_lines = self.newlines + u64::from(self.unended);
        if !(1..=total_lines.max(1)).contains(&offset) {
            return Err(Refusal::Invalid(format!(
                "`offset` is {offset}, but the file has {total_lines} lines. Give one from 1 to {}.",
                total_lines.max(1)
            )));
        }
        let column = self.request.column;
        if column > 1 && self.content.is_empty() && !self.cut {
            return Err(Refusal::Invalid(format!(
                "Column {column} is past the end of line {offset}. Give an earlier one."
            )));
        }
        Ok(Page {
            content: self.content,
            seen: offset..offset + self.whole_lines,
            cut: self.cut,
            total_lines,
            notices: Vec::new(),
        })
    }
}
