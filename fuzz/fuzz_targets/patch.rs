//! The input is a patch, a form feed, and the bytes of the file that it is applied to.

#![no_main]

use fileward_core::text::patch::{self, Action};
use fileward_core::text::{Options, Edited, Refusal};

const MAX_LEN: usize = 2048;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'\x0c');
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let old = parts.next().unwrap_or_default();
    let sections = match patch::parse(&text) {
        Ok(patch) => patch.sections,
        Err(refusal) => return assert!(matches!(refusal, Refusal::Invalid(_)), "{refusal}"),
    };
    assert!(!sections.is_empty());
    // Only a unified diff's hunks note how their lines end.
    if !text.contains('\r') && !text.contains("+++ ") && !text.contains("diff --git ") {
        assert_eq!(patch::parse(&text.replace('\n', "\r\n")).unwrap().sections, sections);
    }
    for section in sections {
        if let Action::Update { hunks, .. } = section.action
            && let Ok(edited) = patch::apply(old, &hunks, Options { max_len: MAX_LEN, ..Options::default() })
        {
            check(old, &edited);
        }
    }
});

/// Bytes outside the reported spans are untouched, and a valid text stays valid.
fn check(old: &[u8], Edited { bytes: new, spans, .. }: &Edited) {
    assert!(new.len() <= MAX_LEN);
    let (mut old_at, mut new_at) = (0, 0);
    for span in spans {
        assert_eq!(old[old_at..span.old.start], new[new_at..span.new.start]);
        (old_at, new_at) = (span.old.end, span.new.end);
    }
    assert_eq!(old[old_at..], new[new_at..]);
    assert!(str::from_utf8(old).is_err() || str::from_utf8(new).is_ok());
}
