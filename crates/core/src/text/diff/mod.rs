//! Unified diffs that `git apply` accepts.

mod header;
mod hunks;

use std::borrow::Cow;

use memchr::memchr;

use super::{Encoding, Span, compare};
pub use header::DiffSide;
use header::Header;

/// The bits of a mode that tell a file from a link.
const FILE_TYPE: u32 = 0o170000;

/// A unified diff from `old` to `new`, made from the `spans` in which their bytes differ.
///
/// `None` is a file that is absent on that side (the spans are then not needed), and different
/// paths are a rename. For UTF-8 files `git apply` accepts the output, also when several diffs
/// are concatenated. Other encodings give a diff of the decoded text, binary files give one
/// line, and no change gives an empty string.
pub fn diff(
    old: Option<DiffSide>,
    new: Option<DiffSide>,
    spans: &[Span],
    encoding: Option<Encoding>,
) -> String {
    let both = old.zip(new);
    if both.is_some_and(|(old, new)| old.mode & FILE_TYPE != new.mode & FILE_TYPE) {
        return diff(old, None, &[], encoding) + &diff(None, new, &[], encoding);
    }
    let Some(header) = Header::new(old, new) else {
        return String::new();
    };
    let [old, new] = [old, new].map(|side| side.map_or(&[][..], |side| side.bytes));
    if old == new {
        return header.alone();
    }
    let (old_text, new_text) = (readable(old, encoding), readable(new, encoding));
    let spans = match (&old_text, &new_text) {
        (Cow::Borrowed(_), Cow::Borrowed(_)) if both.is_some() && !spans.is_empty() => {
            Cow::Borrowed(spans)
        }
        _ => Cow::Owned(compare::spans(&old_text, &new_text)),
    };
    // What lies between the spans is the same on both sides, so it is searched only once.
    let added = spans.iter().map(|span| &new_text[span.new.clone()]);
    if added.chain([&*old_text]).any(|it| memchr(0, it).is_some()) {
        return header.summary("Binary files", "differ");
    }
    let is_decoded = matches!(old_text, Cow::Owned(_)) || matches!(new_text, Cow::Owned(_));
    if is_decoded && old_text == new_text {
        return header.summary("Files", "differ only in their encoding");
    }
    let mut out = header.before_hunks().into_bytes();
    hunks::write(&mut out, &old_text, &new_text, &spans);
    String::from_utf8(out).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
}

/// The text to show in a diff. UTF-8 is left as it is, since git needs the BOM too. Other encodings
/// are decoded.
fn readable(bytes: &[u8], named: Option<Encoding>) -> Cow<'_, [u8]> {
    match Encoding::of_file(bytes, named) {
        (Some(encoding), bom_len) if encoding != Encoding::UTF_8 => {
            Cow::Owned(encoding.decode(&bytes[bom_len..]).0.into_owned().into_bytes())
        }
        _ => Cow::Borrowed(bytes),
    }
}
