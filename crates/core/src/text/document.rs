//! A file's bytes seen as text, and a changed text stored as the file was.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use memchr::memchr;

use super::encoding::{Encoding, Offsets};
use super::splice::{Spliced, splice};
use super::{Extent, Refusal, Span, compare, endings, extent, lines};

/// How a change is made.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The file's encoding, if it has no BOM and is not UTF-8.
    pub encoding: Option<Encoding>,
    /// Take the new text as it is given, even with a NUL or a placeholder comment.
    pub verbatim: bool,
    /// A larger result is refused before it is allocated.
    pub max_len: usize,
}

impl Default for Options {
    fn default() -> Self {
        Options { encoding: None, verbatim: false, max_len: usize::MAX }
    }
}

/// A line number that the caller gave with an edit or a hunk. A merge has to check that it still
/// points to the same place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct GivenLine {
    pub number: usize,
    /// The line on which the old text was found.
    pub found_at: usize,
    /// Whether the number was needed to choose the place, as it is among several matches.
    pub decided: bool,
    pub old: Vec<u8>,
}

/// The outcome of a change to a file's bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edited {
    /// The new bytes.
    pub bytes: Vec<u8>,
    /// Where they differ from the bytes that were passed in.
    pub spans: Vec<Span>,
    /// What the caller should know about how the change was made.
    pub notices: Vec<String>,
    /// The lines that the edits or hunks matched, in order. A write has none.
    pub extents: Vec<Extent>,
    pub(super) given_lines: Vec<GivenLine>,
}

impl Edited {
    /// Describes the change from `old` to `bytes` by comparing them.
    pub(super) fn between(old: &[u8], bytes: Vec<u8>) -> Edited {
        Edited { spans: compare::spans(old, &bytes), bytes, ..Edited::default() }
    }

    /// Sets the notices. If there are many, it keeps the first few and counts the rest.
    pub(super) fn with_notices(self, mut notices: Vec<String>) -> Edited {
        const LISTED: usize = 10;
        if notices.len() > LISTED + 1 {
            let more = notices.drain(LISTED..).count();
            notices.push(format!("{more} more matches were not exact either."));
        }
        Edited { notices, ..self }
    }
}

/// The exact text of a file, with no BOM and with LF endings. Bytes that are not valid in the
/// encoding are refused rather than replaced.
pub fn decode(bytes: &[u8], encoding: Option<Encoding>) -> Result<String, Refusal> {
    let document = Document::open(bytes, encoding)?;
    String::from_utf8(endings::to_lf(document.text()).into_owned())
        .map_err(|_| not_valid_in(Encoding::UTF_8))
}

fn not_valid_in(encoding: Encoding) -> Refusal {
    Refusal::Encoding(format!(
        "The file is not valid {}. Pass its real `encoding`, or replace it with a `verbatim` write.",
        encoding.name()
    ))
}

/// A text file. Its text is borrowed from its bytes unless they have to be decoded.
pub(super) struct Document<'a> {
    bytes: &'a [u8],
    bom_len: usize,
    /// The encoding that the BOM or the caller names. Without one, valid UTF-8 is taken as UTF-8.
    encoding: Option<Encoding>,
    decoded: Option<Cow<'a, str>>,
    /// If CR is the file's only line ending, this is its text with each CR turned into LF.
    cr_as_lf: Option<Vec<u8>>,
    /// This is checked only on demand, because most changes do not depend on it.
    is_utf8: OnceCell<bool>,
}

impl<'a> Document<'a> {
    pub fn open(bytes: &'a [u8], named: Option<Encoding>) -> Result<Self, Refusal> {
        let mut document = Self::open_keeping_cr(bytes, named)?;
        let text = document.text();
        if memchr(b'\n', text).is_none() && memchr(b'\r', text).is_some() {
            document.cr_as_lf = Some(endings::swapped(text.to_vec(), b'\r', b'\n'));
        }
        Ok(document)
    }

    /// Opens a file without treating a lone CR as a line ending.
    pub fn open_keeping_cr(bytes: &'a [u8], named: Option<Encoding>) -> Result<Self, Refusal> {
        let (encoding, bom_len) = Encoding::of_file(bytes, named);
        Self::open_as(bytes, encoding, bom_len)
    }

    /// Opens a file as git sees it, where a UTF-8 BOM and a lone CR are part of the text.
    pub fn open_like_git(bytes: &'a [u8], named: Option<Encoding>) -> Result<Self, Refusal> {
        let (encoding, bom_len) = Encoding::of_file(bytes, named);
        Self::open_as(bytes, encoding, if encoding == Some(Encoding::UTF_8) { 0 } else { bom_len })
    }

    fn open_as(
        bytes: &'a [u8],
        encoding: Option<Encoding>,
        bom_len: usize,
    ) -> Result<Self, Refusal> {
        let foreign = encoding.filter(|&encoding| encoding != Encoding::UTF_8);
        let (decoded, lossy) = foreign.map(|it| it.decode(&bytes[bom_len..])).unzip();
        let document = Document {
            bytes,
            bom_len,
            encoding,
            decoded,
            cr_as_lf: None,
            is_utf8: OnceCell::new(),
        };
        if memchr(0, document.text()).is_some() {
            return Err(Refusal::Binary);
        }
        match (foreign, lossy) {
            (Some(encoding), Some(true)) => Err(not_valid_in(encoding)),
            _ => Ok(document),
        }
    }

    /// The text with no BOM, and with its own line endings unless those are CR. It may hold bytes
    /// that are not UTF-8.
    pub fn text(&self) -> &[u8] {
        match (&self.cr_as_lf, &self.decoded) {
            (Some(text), _) => text,
            (_, Some(text)) => text.as_bytes(),
            _ => &self.bytes[self.bom_len..],
        }
    }

    /// The text with LF after every line, the last one too.
    pub fn lines_with_lf(&self) -> Cow<'_, [u8]> {
        endings::ended(endings::to_lf(self.text()))
    }

    /// The ending of the first line, if it has one.
    pub fn line_ending(&self) -> Option<&'static [u8]> {
        Some(match &self.text()[..memchr(b'\n', self.text())?] {
            _ if self.ends_lines_with_cr() => b"\r",
            [.., b'\r'] => b"\r\n",
            _ => b"\n",
        })
    }

    pub fn ends_lines_with_cr(&self) -> bool {
        self.cr_as_lf.is_some()
    }

    /// The caller's text, with each line ending that this file could have turned into LF.
    pub fn as_lf<'t>(&self, given: &'t str) -> Cow<'t, [u8]> {
        let text = endings::to_lf(given.as_bytes());
        match self.ends_lines_with_cr() {
            true => Cow::Owned(endings::swapped(text.into_owned(), b'\r', b'\n')),
            false => text,
        }
    }

    pub fn bom(&self) -> &[u8] {
        &self.bytes[..self.bom_len]
    }

    pub fn has_bom(&self) -> bool {
        self.bom_len > 0
    }

    fn is_utf8(&self) -> bool {
        let check = || encoding_rs::Encoding::utf8_valid_up_to(self.text()) == self.text().len();
        *self.is_utf8.get_or_init(check)
    }

    /// Whether the file is not UTF-8, and neither a BOM nor the caller names its encoding.
    pub fn has_unknown_encoding(&self) -> bool {
        self.encoding.is_none() && !self.is_utf8()
    }

    /// Refuses text from the caller that cannot be compared with this file or put into it.
    pub fn admit(&self, text: &str) -> Result<(), Refusal> {
        let problem = if text.is_ascii() || self.is_utf8() {
            return Ok(());
        } else if self.encoding.is_none() {
            "The file is not UTF-8, so only ASCII text can be matched or stored in it."
        } else if text.contains(char::REPLACEMENT_CHARACTER) {
            "The text holds U+FFFD, which only stands for bytes of the file that are not UTF-8."
        } else {
            return Ok(());
        };
        Err(needs_encoding(problem))
    }

    /// Refuses a match at `start` of `text` that may begin in the middle of a character.
    pub fn admit_match(&self, text: &[u8], start: usize) -> Result<(), Refusal> {
        if !text[..start].last().is_none_or(u8::is_ascii) && self.has_unknown_encoding() {
            return Err(needs_encoding(&format!(
                "The file is not UTF-8, and the match on line {} follows a byte outside ASCII, so \
                 it may start in the middle of a character.",
                lines::number_at(text, start)
            )));
        }
        Ok(())
    }

    /// The longest text that may still fit in `max_len` bytes once it is stored.
    pub fn max_text_len(&self, max_len: usize) -> usize {
        match self.decoded {
            // One byte of a legacy encoding is up to three of UTF-8.
            Some(_) => max_len.saturating_mul(3),
            None => max_len,
        }
    }

    /// Stores a changed text with this file's BOM and encoding. Only the spans are encoded, as
    /// some encodings have several forms of one character and the rest must keep its bytes.
    pub fn store(&self, mut changed: Spliced, max_len: usize) -> Result<Edited, Refusal> {
        if self.ends_lines_with_cr() {
            changed.text = endings::swapped(changed.text, b'\n', b'\r');
        }
        let stored = match self.encoding {
            Some(encoding) if self.decoded.is_some() => self.encode(encoding, &changed, max_len)?,
            _ => self.with_bom(changed),
        };
        Refusal::check_size(stored.text.len(), max_len)?;
        Ok(Edited { bytes: stored.text, spans: stored.spans, ..Edited::default() })
    }

    fn with_bom(&self, mut changed: Spliced) -> Spliced {
        if self.has_bom() {
            let bom = self.bom();
            let shift = |range: &Range<usize>| range.start + bom.len()..range.end + bom.len();
            changed.text.reserve_exact(bom.len());
            changed.text.splice(..0, bom.iter().copied());
            for span in &mut changed.spans {
                (span.old, span.new) = (shift(&span.old), shift(&span.new));
            }
        }
        changed
    }

    fn encode(
        &self,
        encoding: Encoding,
        changed: &Spliced,
        max_len: usize,
    ) -> Result<Spliced, Refusal> {
        let as_str = |text| str::from_utf8(text).map_err(|_| not_valid_in(encoding));
        let body = &self.bytes[self.bom_len..];
        let mut offsets = Offsets::new(encoding, body);
        let mut offset = |position| self.bom_len + offsets.of(position);
        let mut pieces = Vec::with_capacity(changed.spans.len());
        for span in &changed.spans {
            let new = encoding.encode(as_str(&changed.text[span.new.clone()])?)?;
            pieces.push((offset(span.old.start)..offset(span.old.end), new));
        }
        let stored = splice(self.bytes, max_len, |sink| {
            pieces.iter().for_each(|(at, new)| sink(at.clone(), new));
            Ok(())
        })?;
        if encoding.is_utf16() || encoding.decodes_to(&stored.text, &changed.text) {
            return Ok(stored);
        }
        // In ISO-2022-JP a piece changes the meaning of what follows it. Encoding everything is
        // safe when that reproduces the old bytes from the old text.
        let old = self.decoded.as_deref().map(|text| encoding.encode(text));
        if !old.is_some_and(|old| old.is_ok_and(|old| old == body)) {
            return Err(Refusal::Encoding(format!(
                "The change cannot be stored in {} without altering other bytes of the file. \
                 Replace whole lines, or use a `verbatim` write.",
                encoding.name()
            )));
        }
        let text = encoding.encode(as_str(&changed.text)?)?.into_owned();
        Ok(Spliced::between(self.bytes, text))
    }
}

fn needs_encoding(problem: &str) -> Refusal {
    Refusal::Encoding(format!(
        "{problem} Use `read` and then `edit` or `write` with the file's `encoding`, such as \
         \"windows-1252\" or \"shift_jis\"."
    ))
}

/// The runs of lines that differ between two files, whatever their line endings. `None` unless
/// both are text.
pub fn changed_lines(old: &[u8], new: &[u8], encoding: Option<Encoding>) -> Option<Vec<Extent>> {
    let (old, new) = (Document::open(old, encoding).ok()?, Document::open(new, encoding).ok()?);
    Some(extent::between(&old.lines_with_lf(), &new.lines_with_lf()))
}
