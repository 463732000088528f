//! Parses JSON from outside, in memory that follows its size.

use serde::de::Error as _;
use serde_json::Value;

/// A parsed value takes up to 600 bytes, however short it is. This many are free, which is enough
/// for the most edits that a call may have by default.
const FREE_VALUES: usize = 100_000;
const BYTES_PER_FURTHER_VALUE: usize = 64;

/// Parses JSON as [`call`](super::call) does arguments that come as a string.
///
/// # Errors
///
/// One for which `is_data` is true, if the text has so many small values that they would take many
/// times its size in memory. Otherwise those of `serde_json`.
pub fn parse_json(text: &[u8]) -> serde_json::Result<Value> {
    let limit = FREE_VALUES + text.len() / BYTES_PER_FURTHER_VALUE;
    if text.len() > limit && count_values(text) > limit {
        let message = format!("it has more than {limit} values. Split it into smaller calls");
        return Err(serde_json::Error::custom(message));
    }
    serde_json::from_slice(text)
}

/// Each value but the first follows a comma or an opening bracket.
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
