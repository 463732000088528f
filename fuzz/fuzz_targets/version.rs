//! A version has one spelling: whatever parses is printed as it came.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if let Some(printed) = fileward_core::test_hooks::parse_version(&text) {
        assert_eq!(printed, text);
    }
});
