//! What fileward reads back from the disk: journals, their markers, and the history's deltas.
//!
//! A form feed splits the input in two: a delta and a text, and also an old and a new text.

#![no_main]

use fileward_core::text::{delta, spans};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    fileward_core::test_hooks::parse_journal(input);
    if let Some(at) = input.iter().position(|&byte| byte == b'\x0c') {
        let (first, second) = (&input[..at], &input[at + 1..]);
        apply_untrusted(first, second);
        round_trip(first, second);
    }
});

/// The right checksum is added, as no mutation would get past it.
fn apply_untrusted(body: &[u8], text: &[u8]) {
    let sealed = [body, &blake3::hash(body).as_bytes()[..4]].concat();
    if let Some(new) = delta::forward(&sealed, text) {
        assert_eq!(delta::backward(&sealed, &new).as_deref(), Some(text));
    }
    if let Some(old) = delta::backward(&sealed, text) {
        assert_eq!(delta::forward(&sealed, &old).as_deref(), Some(text));
    }
    delta::revert_within(&sealed, text);
}

fn round_trip(old: &[u8], new: &[u8]) {
    let change = delta::encode(old, new, &spans(old, new), &[]);
    assert_eq!(delta::forward(&change, old).as_deref(), Some(new));
    assert_eq!(delta::backward(&change, new).as_deref(), Some(old));
    assert!(delta::revert_within(&change, new).is_none_or(|reverted| reverted == old));
}
