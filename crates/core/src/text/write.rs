//! Replacing a file's whole text while keeping the way it is stored.

use super::document::{Document, Edited, Options};
use super::endings::{Endings, has_crlf};
use super::splice::Spliced;
use super::{Refusal, encode, lines, placeholder};

/// If a file had at least this many lines and becomes one line, its line breaks were probably
/// escaped by mistake.
const MANY_LINES: usize = 3;

/// Replaces the text of `old` by `content`, keeping its BOM and encoding.
///
/// If `content` has no CRLF, unchanged lines keep their endings and new ones follow their
/// neighbours. Over an empty or binary file, and if it is verbatim, `content` is stored as given.
pub fn write(old: &[u8], content: &str, options: Options) -> Result<Edited, Refusal> {
    if options.verbatim {
        return write_as_given(old, content, options);
    }
    Refusal::check_no_nul(content)?;
    let open =
        if has_crlf(content.as_bytes()) { Document::open_keeping_cr } else { Document::open };
    let document = match open(old, options.encoding) {
        Ok(document) if !old.is_empty() => document,
        Ok(_) | Err(Refusal::Binary) => return write_as_given(old, content, options),
        Err(refusal) => return Err(refusal),
    };
    let bare = match content.strip_prefix('\u{FEFF}') {
        Some(rest) if document.has_bom() => rest,
        _ => content,
    };
    document.admit(bare)?;
    Refusal::check_size(bare.len(), document.max_text_len(options.max_len))?;
    let before = document.text();
    let text = match has_crlf(bare.as_bytes()) {
        true => bare.as_bytes().to_vec(),
        false => Endings::of(before).adapt(0..before.len(), &document.as_lf(bare)).into_owned(),
    };
    let changed = Spliced::between(before, text);
    placeholder::refuse(before, &changed.text, &changed.spans)?;
    let mut edited = document.store(changed, options.max_len)?;
    if edited.spans.is_empty() && encode(content, options.encoding).is_ok_and(|it| it != old) {
        edited.notices.push(
            "The content differs only in its line endings, BOM or encoding, and a write keeps the \
             file's. Set `verbatim` to change them."
                .into(),
        );
    }
    if !bare.trim_end().contains('\n')
        && bare.matches("\\n").nth(MANY_LINES - 2).is_some()
        && lines::count(before) >= MANY_LINES
    {
        edited.notices.push(format!(
            "The file had {} lines, and is now one line with many pairs of a backslash and an \
             `n`. If those were meant as line breaks, write it again.",
            lines::count(before)
        ));
    }
    Ok(edited)
}

fn write_as_given(old: &[u8], content: &str, options: Options) -> Result<Edited, Refusal> {
    if options.encoding.is_none() {
        Refusal::check_size(content.len(), options.max_len)?;
    }
    let bytes = encode(content, options.encoding)?;
    Refusal::check_size(bytes.len(), options.max_len)?;
    Ok(Edited::between(old, bytes))
}
