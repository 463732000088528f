//! Reads text from standard input or a file, up to the request limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use fileward::{Detail, Error, Result};

use crate::sys::stdio;

const STANDARD_INPUT: &str = "-";

/// A file's new content from standard input, exactly as given.
pub fn content(limit: usize) -> Result<String> {
    let source = Path::new(STANDARD_INPUT);
    String::from_utf8(bytes(source, limit)?).map_err(|_| not_utf8(source))
}

/// Reads a request or a patch. A BOM selects UTF-8 or UTF-16, and is dropped.
pub fn document(source: &Path, limit: usize) -> Result<String> {
    let bytes = bytes(source, limit)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(not_utf8(source)),
    }
}

/// The name of `source` in messages.
pub fn name(source: &Path) -> String {
    if source == STANDARD_INPUT { "standard input".into() } else { source.display().to_string() }
}

pub fn too_large(what: &str, limit: usize) -> Error {
    Error::TooLarge(Detail::new(format!(
        "Cannot accept {what}: it is larger than the request limit of {limit} bytes. \
         Send less at a time, or raise --max-request-size."
    )))
}

fn bytes(source: &Path, limit: usize) -> Result<Vec<u8>> {
    match read_up_to(source, limit as u64) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(too_large(&name(source), limit)),
        Err(cause) => {
            let detail = Detail::new(format!("Cannot read {}: {cause}.", name(source)));
            let missing = cause.kind() == io::ErrorKind::NotFound;
            Err(if missing { Error::NotFound(detail) } else { Error::Io(detail) })
        }
    }
}

fn read_up_to(source: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = match source == STANDARD_INPUT {
        true => stdio::input_file()?,
        false => File::open(source)?,
    };
    // A regular file can be refused by its size alone. A pipe has to be read to find its size.
    if file.metadata()?.len() > limit {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

fn not_utf8(source: &Path) -> Error {
    let message = format!(
        "Cannot read {}: it is not UTF-8. Convert it first, for example with iconv.",
        name(source)
    );
    Error::Encoding(Detail::new(message))
}
