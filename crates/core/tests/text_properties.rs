//! What must hold for any text, line endings and encoding.

mod text_support;

use fileward_core::text::patch::{self, Action, Section};
use fileward_core::text::{self, Against, Edit, Edited, Encoding, Options, Refusal};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use text_support::{Form, check_change, seeded};

/// Few enough that texts repeat themselves, with something for each matching tier.
const PLAIN: &[&str] =
    &["a", "b", "ab", "\n", "\n", "\n", " ", "  ", "\t", "é", "è", "“", "\"", "\u{A0}", "😀"];
const ROUGH: &[&str] =
    &["a", "b", "\n", "\n", "\r\n", "\r\n", "\r", " ", "\t", "é", "’", "'", "\u{A0}", "\u{FEFF}"];
const JAPANESE: &[&str] = &["a", "\\", "\n", "表", "ソ", "あ", "日本"];

fn words(
    alphabet: &'static [&str],
    count: std::ops::Range<usize>,
) -> impl Strategy<Value = String> {
    prop::collection::vec(select(alphabet), count).prop_map(|words| words.concat())
}

fn form() -> impl Strategy<Value = Form> {
    select(&Form::ALL[..])
}

/// Up to `len` characters of `text`, and at least one.
fn piece(text: &str, at: Index, len: usize) -> String {
    text.chars().skip(at.index(text.chars().count())).take(len.max(1)).collect()
}

fn occurrences(text: &str, old: &str) -> usize {
    text.char_indices().filter(|(at, _)| text[*at..].starts_with(old)).count()
}

fn run(file: &[u8], edits: &[Edit], against: Against) -> Result<Edited, Refusal> {
    let edited = text::edit(file, edits, against, Options::default())?;
    check_change(file, &edited.bytes, &edited.spans, None);
    Ok(edited)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_exact_edit_is_a_plain_replacement_in_every_form(
        text in words(PLAIN, 0..900), at: Index, len in 1..12usize,
        new in words(PLAIN, 0..5), replace_all: bool, form in form(),
    ) {
        let text = format!("\n{text}");
        let old = piece(&text, at, len);
        let edit = Edit { replace_all, ..Edit::new(&old, &new) };
        let result = run(&form.store(&text), &[edit], Against::Previous);
        if replace_all || occurrences(&text, &old) == 1 {
            prop_assert_eq!(result.unwrap().bytes, form.store(&text.replace(&old, &new)));
        } else {
            let Err(Refusal::Ambiguous { lines, .. }) = result else { panic!("{result:?}") };
            prop_assert_eq!(lines.len(), occurrences(&text, &old).min(10));
        }
    }

    #[test]
    fn a_call_equals_its_edits_made_one_by_one(
        text in words(PLAIN, 1..200), form in form(),
        steps in prop::collection::vec((any::<Index>(), 1..5usize, words(PLAIN, 0..4)), 1..6),
    ) {
        let file = form.store(&format!("{text}#\n"));
        let (mut text, mut edits) = (format!("{text}#"), Vec::new());
        for (at, len, new) in steps {
            let old = piece(&text, at, len);
            if !old.contains('#') && !old.starts_with('\n') {
                let replace_all = occurrences(&format!("{text}\n"), &old) > 1;
text = text.replace(&old, &new);
edits.push(Edit { replace_all, ..Edit::new(old, new) });
            }
        }
        edits.push(Edit::new("#", "#"));
        let edited = run(&file, &edits, Against::Previous).unwrap();
        prop_assert_eq!(edited.bytes, form.store(&format!("{text}\n")));
    }

    #[test]
    fn a_loose_match_leaves_the_bytes_around_it(
        before in words(ROUGH, 0..400), after in words(ROUGH, 0..400),
        indent in select(&["", "  ", "\t"][..]), trailing in select(&["", " ", "\t\u{A0}"][..]),
        quote in select(&["'", "’"][..]), ending in select(&["\n", "\r\n"][..]),
    ) {
        let block = format!("{indent}x{quote}{trailing}{ending}{indent}y{ending}");
        let file = format!("{before}\n{block}{after}");
        let edited = run(file.as_bytes(), &[Edit::new("x'\ny\n", "z\n")], Against::Original);
        let expected = format!("{before}\n{indent}z{ending}{after}");
        prop_assert_eq!(edited.unwrap().bytes, expected.as_bytes());
    }

    #[test]
    fn any_edits_give_a_consistent_change_or_a_short_refusal(
        text in words(ROUGH, 0..60), stray in prop::option::of(any::<u8>()), original: bool,
        edits in prop::collection::vec((words(ROUGH, 0..4), words(ROUGH, 0..4), any::<bool>()), 1..3),
    ) {
        let file: Vec<u8> = text.bytes().chain(stray).collect();
        let edits = edits.into_iter().map(|(old, new, replace_all)| Edit { replace_all, ..Edit::new(old, new) });
        let against = if original { Against::Original } else { Against::Previous };
        match run(&file, &edits.collect::<Vec<_>>(), against) {
            Ok(edited) => prop_assert!(str::from_utf8(&edited.bytes).is_ok() || str::from_utf8(&file).is_err()),
            Err(refusal) => prop_assert!(refusal.to_string().len() < 4000),
        }
    }

    #[test]
    fn any_hunk_gives_a_consistent_change_or_a_refusal(
        text in words(ROUGH, 0..30),
        lines in prop::collection::vec((select(&[" ", "-", "+", "+", "@@ ", "@@\n+"][..]), words(&["a", "b", " ", "'"], 0..2)), 1..4),
    ) {
        let body: String = lines.iter().map(|(marker, line)| format!("{marker}{line}\n")).collect();
        let sections = patch::parse(&format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch"));
        if let Ok([Section { action: Action::Update { hunks, .. }, .. }]) = sections.as_ref().map(|it| &it.sections[..])
            && let Ok(edited) = patch::apply(text.as_bytes(), hunks, Options::default())
        {
            check_change(text.as_bytes(), &edited.bytes, &edited.spans, None);
        }
    }

    #[test]
    fn legacy_encodings_are_edited_by_characters(
        text in words(JAPANESE, 1..300), at: Index, new in words(JAPANESE, 0..4),
        label in select(&["shift_jis", "euc-jp", "iso-2022-jp", "gb18030", "utf-16be"][..]),
    ) {
        let encoding = Encoding::for_label(label);
        let (file, old) = (text::encode(&text, encoding).unwrap(), piece(&text, at, 3));
        let edits = [Edit::all(&old, &new)];
        let edited = text::edit(&file, &edits, Against::Previous, Options { encoding, ..Options::default() }).unwrap();
        prop_assert_eq!(text::decode(&edited.bytes, encoding).unwrap(), text.replace(&old, &new));
        check_change(&file, &edited.bytes, &edited.spans, encoding);
    }

    #[test]
    fn a_write_stores_its_text_in_the_files_form(
        old in words(PLAIN, 0..80), new in words(PLAIN, 0..80), form in form(),
    ) {
        let file = form.store(&format!("{old}\n"));
        let written = text::write(&file, &new, Options::default()).unwrap();
        prop_assert_eq!(&written.bytes, &form.store(&new));
        prop_assert_eq!(text::decode(&written.bytes, None).unwrap(), new);
        check_change(&file, &written.bytes, &written.spans, None);
    }

    #[test]
    fn writing_back_what_was_read_changes_nothing(file in words(&["a", "b", "\n", "\r\n"], 0..60)) {
        let content = text::decode(file.as_bytes(), None).unwrap();
        let written = text::write(file.as_bytes(), &content, Options::default()).unwrap();
        prop_assert_eq!(written.bytes, file.as_bytes());
        prop_assert!(written.spans.is_empty());
    }

    #[test]
    fn spans_describe_any_two_texts(old in words(ROUGH, 0..120), new in words(ROUGH, 0..120)) {
        let (old, new) = (old.as_bytes(), new.as_bytes());
        check_change(old, new, &text::spans(old, new), None);
    }

    #[test]
    fn spans_describe_any_two_byte_strings(
        [old, new] in prop::array::uniform2(prop::collection::vec(select(&[0u8, 10, 0x80, 0xC3, 0xFF][..]), 0..40)),
    ) {
        check_change(&old, &new, &text::spans(&old, &new), None);
    }
}
