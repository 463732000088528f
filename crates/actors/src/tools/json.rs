//! Parses untrusted JSON without letting a small text take a large amount of memory.

use serde::de::Error as _;
use serde_json::Value;

/// How many values any text may have, which is enough for the default limit of edits in one call.
/// The count is limited because a parsed value takes up to 600 bytes, however short its text is.
const FREE_VALUES: usize = 100_000;
const BYTES_PER_FURTHER_VALUE: usize = 64;

/// Parses JSON with a limit on memory, as [`call`](super::call) does when its arguments come as a
/// string.
///
/// # Errors
///
/// If the text has so many small values that they would take many times its size in memory, this
/// fails with an error for which `is_data` is true. Other errors are those of `serde_json`.
pub fn parse_json(text: &[u8]) -> serde_json::Result<Value> {
    let limit = FREE_VALUES + text.len() / BYTES_PER_FURTHER_VALUE;
    if text.len() > limit && count_values(text) > limit {
        let message = format!("it has more than {limit} values. Split it into smaller calls");
        return Err(serde_json::Error::custom(message));
    }
    serde_json::from_slice(text)
}

/// Estimates the number of values, as each but the first follows a comma or an opening bracket.
fn count_values(text: &[u8]) -> usize {
    let (mut count, mut in_string, mut escaped) = (0, false, false);
    for byte in text {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' => count += usize::from(!in_string),
            _ => {}
        }
    }
    count
}
