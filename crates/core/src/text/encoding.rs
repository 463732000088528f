//! Character encodings: strict conversion between them and UTF-8.

use std::borrow::Cow;

use encoding_rs::{Decoder, EncoderResult, UTF_8, UTF_16BE, UTF_16LE};

use super::Refusal;

pub(super) const MAX_BOM_LEN: usize = 3;

/// An encoding that the caller named. A BOM in the file always wins over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Encoding {
    pub(super) const UTF_8: Encoding = Encoding(UTF_8);

    /// The encoding with this WHATWG label, such as `windows-1252`, `shift_jis` or `utf-16le`.
    pub fn for_label(label: &str) -> Option<Encoding> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding)
    }

    /// The encoding of a file that starts with `bytes`, if it is known, and its BOM's length.
    pub(super) fn of_file(bytes: &[u8], named: Option<Encoding>) -> (Option<Encoding>, usize) {
        match encoding_rs::Encoding::for_bom(bytes) {
            Some((encoding, bom_len)) => (Some(Encoding(encoding)), bom_len),
            None => (named, 0),
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.0.name()
    }

    pub(super) fn is_utf16(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    pub(super) fn decoder(self) -> Decoder {
        self.0.new_decoder_without_bom_handling()
    }

    /// The text, and whether replacement characters stand for bytes that are not valid.
    pub(super) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.0.decode_without_bom_handling(bytes)
    }

    pub(super) fn decodes_to(self, bytes: &[u8], text: &[u8]) -> bool {
        let (decoded, lossy) = self.decode(bytes);
        !lossy && decoded.as_bytes() == text
    }

    /// Encodes `text` so that it decodes to the same text again, or refuses.
    pub(super) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, Refusal> {
        if self.0 == UTF_8 || (self.0.is_ascii_compatible() && text.is_ascii()) {
            return Ok(Cow::Borrowed(text.as_bytes()));
        }
        if self.is_utf16() {
            let little_endian = self.0 == UTF_16LE;
            let units = text.encode_utf16().flat_map(|unit| match little_endian {
                true => unit.to_le_bytes(),
                false => unit.to_be_bytes(),
            });
            return Ok(Cow::Owned(units.collect()));
        }
        let mut encoder = self.0.new_encoder();
        let (mut bytes, mut rest) = (Vec::new(), text);
        loop {
            bytes.reserve(rest.len() + 16);
            let (result, read) =
                encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut bytes, true);
            rest = &rest[read..];
            match result {
                EncoderResult::InputEmpty => break,
                EncoderResult::OutputFull => {}
                EncoderResult::Unmappable(character) => return Err(self.cannot_store(character)),
            }
        }
        // Some encoders write a look-alike: Shift_JIS stores a yen sign as a backslash.
        let (decoded, _) = self.decode(&bytes);
        match text.chars().zip(decoded.chars()).find(|(a, b)| a != b) {
            Some((character, _)) => Err(self.cannot_store(character)),
            None => Ok(Cow::Owned(bytes)),
        }
    }

    fn cannot_store(self, character: char) -> Refusal {
        Refusal::Encoding(format!(
            "{} cannot store the character {character:?} (U+{:04X}). Use another character or an \
             escape, or convert the file with a `verbatim` write.",
            self.name(),
            u32::from(character)
        ))
    }
}

/// The bytes of a verbatim write: exactly `content`, in `encoding` or else UTF-8. No BOM is added.
pub fn encode(content: &str, encoding: Option<Encoding>) -> Result<Vec<u8>, Refusal> {
    let encoding = encoding.unwrap_or(Encoding::UTF_8);
    encoding.encode(content).map(Cow::into_owned)
}

/// Maps positions in decoded text to positions in the encoded bytes. They must be asked for in
/// increasing order.
pub(super) struct Offsets<'a> {
    decoder: Decoder,
    bytes: &'a [u8],
    read: usize,
    decoded: usize,
    scratch: Vec<u8>,
}

impl<'a> Offsets<'a> {
    const STEP: usize = 4096;
    /// Reading one more byte never adds more than this to the decoded text, even if it completes a
    /// character.
    const MAX_GROWTH: usize = 8;

    pub fn new(encoding: Encoding, bytes: &'a [u8]) -> Self {
        Offsets {
            decoder: encoding.decoder(),
            bytes,
            read: 0,
            decoded: 0,
            scratch: vec![0; Self::STEP * Self::MAX_GROWTH],
        }
    }

    /// How many bytes it takes to decode the text up to `position`.
    pub fn of(&mut self, position: usize) -> usize {
        while self.decoded < position && self.read < self.bytes.len() {
            let step = ((position - self.decoded) / Self::MAX_GROWTH).clamp(1, Self::STEP);
            let input = &self.bytes[self.read..self.bytes.len().min(self.read + step)];
            let (_, read, written, _) =
                self.decoder.decode_to_utf8(input, &mut self.scratch, false);
            self.read += read;
            self.decoded += written;
        }
        self.read
    }
}
