//! The rules of `edit` and `write`, one by one.

use fileward_core::text::{self, Against, Edit, Edited, Encoding, Options, Refusal};

fn run(file: impl AsRef<[u8]>, edits: &[Edit], against: Against) -> Result<Edited, Refusal> {
    text::edit(file.as_ref(), edits, against, Options::default())
}

fn try_one(file: impl AsRef<[u8]>, old: &str, new: &str) -> Result<Edited, Refusal> {
    run(file, &[Edit::new(old, new)], Against::Previous)
}

fn string(edited: Result<Edited, Refusal>) -> String {
    String::from_utf8(edited.unwrap().bytes).unwrap()
}

fn one(file: &str, old: &str, new: &str) -> String {
    string(try_one(file, old, new))
}

fn all(file: &str, old: &str, new: &str) -> String {
    string(run(file, &[Edit::all(old, new)], Against::Previous))
}

fn named(file: &[u8], label: &str, old: &str, new: &str) -> Result<Vec<u8>, Refusal> {
    let (edits, encoding) = ([Edit::new(old, new)], Encoding::for_label(label));
    text::edit(file, &edits, Against::Previous, Options { encoding, ..Options::default() })
        .map(|it| it.bytes)
}

fn write(file: impl AsRef<[u8]>, content: &str) -> Result<Edited, Refusal> {
    text::write(file.as_ref(), content, Options::default())
}

macro_rules! assert_refused {
    ($result:expr, $refusal:pat $(if $guard:expr)?) => {
        match $result {
            Err($refusal) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($refusal)),
        }
    };
}

#[test]
fn each_edit_sees_the_one_before() {
    let edits = [Edit::new("a", "c"), Edit::new("c\nb", "d")];
    assert_eq!(string(run("a\nb\n", &edits, Against::Previous)), "d\n");
}

#[test]
fn edits_against_the_original_swap_and_touch_but_do_not_overlap() {
    let swap = [Edit::new("b", "a"), Edit::all("a", "b")];
    assert_eq!(string(run("aba\n", &swap, Against::Original)), "bab\n");
    let overlapping = [Edit::new("bc", "y"), Edit::new("ab", "x")];
    assert_refused!(
        run("abc\n", &overlapping, Against::Original),
        Refusal::Overlap { edit: 2, .. }
    );
    let both_create = [Edit::new("", "x"), Edit::new("", "y")];
    assert_refused!(run("", &both_create, Against::Original), Refusal::Overlap { .. });
}

#[test]
fn ambiguity_names_the_edit_and_the_lines() {
    let edits = [Edit::new("a", "A"), Edit::new("x", "y")];
    assert_refused!(
        run("a\nx\nx\n", &edits, Against::Previous),
        Refusal::Ambiguous { edit: 2, lines, message } if lines == [2, 3] && message.contains("2, 3")
    );
    assert_refused!(
        try_one("x\n".repeat(5000), "x", "y"),
        Refusal::Ambiguous { lines, .. } if lines.len() == 10
    );
}

#[test]
fn overlapping_occurrences_count_but_are_replaced_one_after_another() {
    assert_refused!(try_one("aaa\n", "aa", "b"), Refusal::Ambiguous { .. });
    assert_refused!(try_one("a\r\na\r\na\r\n", "a\na", "b"), Refusal::Ambiguous { .. });
    assert_eq!(all("aaaaa", "aa", "b"), "bba");
    assert_eq!(all("x x\nx\n", "x", "xx"), "xx xx\nxx\n");
    assert_eq!(all(&"a\r\n".repeat(1001), "a\na\n", "b"), "b".repeat(500) + "a\r\n");
}

#[test]
fn new_text_is_literal() {
    assert_eq!(one("a\n", "a", "$&$$$1\\n\\0"), "$&$$$1\\n\\0\n");
}

#[test]
fn new_lines_take_the_ending_of_those_they_replace_or_follow() {
    assert_eq!(one("a\r\nb\r\n", "a\nb", "a\nx\nb"), "a\r\nx\r\nb\r\n");
    assert_eq!(one("a\nb\n", "a\r\nb", "x\r\ny"), "x\ny\n");
    assert_eq!(one("p\nq\r\nr\n", "q", "q\nx"), "p\nq\r\nx\r\nr\n");
    assert_eq!(one("p\nq\r\nr\n", "p\nq\nr\n", "p\nx\nq\ny\nr\n"), "p\nx\nq\r\ny\r\nr\n");
    assert_eq!(one("a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
    assert_eq!(one("a\r\nb\r\n", "\nb", ""), "a\r\n");
    assert_eq!(one("a", "a", "a\r\nb\n"), "a\r\nb\n");
}

#[test]
fn a_missing_final_newline_is_not_matched() {
    assert_refused!(try_one("x \nab", "x\nab\n", "y\n"), Refusal::NoMatch { message, .. } if message.contains("no newline"));
}

#[test]
fn trailing_whitespace_is_forgiven_in_the_match_only() {
    let edited = try_one("“k” \nx \ny \n", "x\ny", "z").unwrap();
    assert_eq!(edited.bytes, "“k” \nz \n".as_bytes());
    assert!(edited.notices[0].contains("trailing whitespace"));
    assert_eq!(one("x\ny\n", "x  \ny\t", "z"), "z\n");
    assert_eq!(one("a \nb = 1\n", "a\nb = ", "c = "), "c = 1\n");
}

#[test]
fn a_space_in_the_middle_of_a_line_is_not_trailing() {
    assert_refused!(try_one("foobar\n", "foo ", "x"), Refusal::NoMatch { .. });
    assert_refused!(try_one("a\nb\n", " \n", "x"), Refusal::NoMatch { .. });
}

#[test]
fn typographic_characters_equal_ascii_both_ways() {
    let edited = try_one("“hi” x²\n", "\"hi\"", "f(\"x\")").unwrap();
    assert_eq!(edited.bytes, "f(\"x\") x²\n".as_bytes());
    assert!(edited.notices[0].contains("typographic"));
    assert_eq!(one("<a - b's>\n", "a\u{A0}— b’s", "c"), "<c>\n");
    assert_refused!(try_one("x²\n", "x2", "y"), Refusal::NoMatch { .. });
}

#[test]
fn the_first_tier_with_any_match_decides() {
    let edited = try_one("say \"a\"\nsay “a”\n", "say \"a\"", "b").unwrap();
    assert_eq!(edited.bytes, "b\nsay “a”\n".as_bytes());
    assert!(edited.notices.is_empty());
    assert_refused!(try_one("x \ny\nx\t\ny\n", "x\ny", "z"), Refusal::Ambiguous { .. });
}

#[test]
fn new_text_takes_the_files_indentation() {
    let cases = [
        ("f {\n\tx\n\ty\n}\n", "    x\n    y", "    x\n        z", "f {\n\tx\n\t\tz\n}\n"),
        ("\t\tx\n", "    x", "    x\n        y", "\t\tx\n\t\t\ty\n"),
        ("f\n  g\n    x\n", "\t\tx\n", "\t\tx\n\t\t\ty\n", "f\n  g\n    x\n      y\n"),
        ("  a\r\n\r\n   b\r\n", "a\n\n b", "a\n\nc\n  d", "  a\r\n\r\n  c\r\n    d\r\n"),
        ("a\n  b\n", "    a\n      b\n", "    a\n        c\n", "a\n    c\n"),
        ("\tf(a,\n\t  b)\n", "    f(a,\n      b)", "    f(a,\n      c)", "\tf(a,\n\t  c)\n"),
    ];
    for (file, old, new, expected) in cases {
        let edited = try_one(file, old, new).unwrap();
        assert_eq!(String::from_utf8_lossy(&edited.bytes), expected);
        assert!(edited.notices[0].contains("indentation"));
    }
    assert_eq!(all("  a\n  b\n\ta\n\tb\n", "a\nb\n", "c\n"), "  c\n\tc\n");
}

#[test]
fn other_structure_is_not_other_indentation() {
    let file = "  if a:\n      b()\n  c()\n";
    assert_refused!(try_one(file, "if a:\n    b()\n    c()", "x"), Refusal::NoMatch { .. });
    assert_refused!(try_one("\tx = 1; y\n", "    x = 1;", "z"), Refusal::NoMatch { .. });
    assert_refused!(try_one("a\nb\n", "    a\n    b", "    a\nb"), Refusal::NoMatch { .. });
}

#[test]
fn a_near_miss_shows_the_closest_lines() {
    assert_refused!(
        try_one("use x;\n\nf {\nreal()\n}\nend\n", "f {\nbogus()\n}", "x"),
        Refusal::NoMatch { lines, message, edit: 1 } if lines == [3, 4, 5] && message.contains("4: real()")
    );
    assert_refused!(
        try_one("let a = 1;\nlet total = sum(items);\nreturn;\n", "total = sum(item);", "x"),
        Refusal::NoMatch { lines, .. } if lines == [2]
    );
}

#[test]
fn a_near_miss_in_a_long_text_shows_where_it_differs_and_stays_short() {
    let file: String = (1..=500).map(|n| format!("line {n}\n")).collect();
    assert_refused!(
        try_one(&file, &file.replace("line 300\n", "line 3OO\n"), "x"),
        Refusal::NoMatch { lines, .. } if lines.contains(&300) && lines.len() <= 12
    );
    let line = "é".repeat(50_000) + "needle in here" + &"é".repeat(50_000);
    let message = try_one(line, "needle in there", "x").unwrap_err().to_string();
    assert!(message.contains("needle in here") && message.len() < 1000);
}

#[test]
fn empty_old_text_only_fills_an_empty_file() {
    assert_eq!(one("", "", "c\r\n"), "c\r\n");
    assert_eq!(one("\u{FEFF}", "", "c"), "\u{FEFF}c");
    assert_refused!(try_one("a", "", "c"), Refusal::Invalid(_));
    assert_refused!(run("a", &[], Against::Original), Refusal::Invalid(_));
}

#[test]
fn a_bom_selects_the_encoding_and_stays() {
    assert_eq!(one("\u{FEFF}a\né\n", "a", "A"), "\u{FEFF}A\né\n");
    let edited = named(b"\xFF\xFEa\0\r\0\n\0", "latin1", "a", "é\n😀").unwrap();
    assert_eq!(edited, b"\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x00\xDE\r\0\n\0");
    assert_eq!(try_one(b"\xFE\xFF\0a", "a", "b").unwrap().bytes, b"\xFE\xFF\0b");
    assert_refused!(try_one(b"\xFF\xFEa\0\x00\xD8", "a", "b"), Refusal::Encoding(_));
}

#[test]
fn an_unknown_encoding_takes_only_ascii() {
    let file = b"\xFC\nn=1\n\x83A\n";
    assert_eq!(try_one(file, "n=1", "n=2").unwrap().bytes, b"\xFC\nn=2\n\x83A\n");
    assert_refused!(try_one(file, "n=1", "n=é"), Refusal::Encoding(_));
    assert_refused!(try_one(file, "\u{FFFD}", "u"), Refusal::Encoding(_));
    assert_refused!(try_one(file, "A", "B"), Refusal::Encoding(_));
    assert_refused!(write(file, "\u{FFFD}\nn=2\n"), Refusal::Encoding(_));
    assert_refused!(text::decode(file, None), Refusal::Encoding(_));
}

#[test]
fn a_named_encoding_is_used_strictly() {
    assert_eq!(named(b"\xFC=1", "windows-1252", "ü=1", "é").unwrap(), b"\xE9");
    assert_eq!(named(b"a\0", "utf-16le", "a", "b").unwrap(), b"b\0");
    assert_eq!(named(b"\xFF a", "utf-8", "a", "é").unwrap(), b"\xFF \xC3\xA9");
    assert_refused!(named(b"a", "windows-1252", "a", "日"), Refusal::Encoding(_));
    assert_refused!(named(b"a", "shift_jis", "a", "¥"), Refusal::Encoding(_));
    assert_refused!(named(b"\x83A", "shift_jis", "A", "B"), Refusal::NoMatch { .. });
    assert_refused!(named(b"a\x83", "shift_jis", "a", "b"), Refusal::Encoding(_));
    assert_eq!(Encoding::for_label("iso-2022-kr"), None);
}

#[test]
fn a_character_with_two_encoded_forms_keeps_the_one_it_has() {
    let edited = named(b"\x87\x90a\x81\xE0", "shift_jis", "a", "あ").unwrap();
    assert_eq!(edited, b"\x87\x90\x82\xA0\x81\xE0");
}

#[test]
fn a_stateful_encoding_stays_readable() {
    let encoding = Encoding::for_label("iso-2022-jp");
    let file = text::encode("a日本語b\n", encoding).unwrap();
    let edited = named(&file, "iso-2022-jp", "本", "x").unwrap();
    assert_eq!(text::decode(&edited, encoding).unwrap(), "a日x語b\n");
}

#[test]
fn binary_files_are_replaced_but_not_edited() {
    assert_refused!(try_one(b"a\0", "a", "b"), Refusal::Binary);
    assert_refused!(try_one(b"\xFF\xFE\0\0a\0\0\0", "a", "b"), Refusal::Binary);
    assert_eq!(string(write(b"a\r\n\0", "b\n")), "b\n");
}

#[test]
fn a_result_over_the_limit_is_refused_with_its_size() {
    let edits = [Edit::all("x", "y".repeat(1 << 20))];
    assert_refused!(
        text::edit(&vec![b'x'; 1 << 15], &edits, Against::Previous, Options { max_len: 1 << 20, ..Options::default() }),
        Refusal::TooLarge { size } if size == 1 << 35
    );
    assert!(text::write(b"a\r\n", "b\nc\n", Options { max_len: 6, ..Options::default() }).is_ok());
    assert_refused!(
        text::write(b"a\r\n", "b\nc\n", Options { max_len: 5, ..Options::default() }),
        Refusal::TooLarge { size: 6 }
    );
}

#[test]
fn a_write_keeps_the_bom_the_encoding_and_the_endings() {
    assert_eq!(string(write("\u{FEFF}a\r\nb\r\n", "x\ny\n")), "\u{FEFF}x\r\ny\r\n");
    assert_eq!(string(write("\u{FEFF}a", "\u{FEFF}b")), "\u{FEFF}b");
    assert_eq!(write(b"\xFF\xFEa\0", "é").unwrap().bytes, b"\xFF\xFE\xE9\0");
    assert_eq!(string(write("a\nb\r\nc\n", "x\na\nb\ny\nc\n")), "x\na\nb\r\ny\r\nc\n");
    assert_eq!(string(write("a\nb\n", "a\r\nb\n")), "a\r\nb\n");
    assert_eq!(string(write("a\r\n", "")), "");
}

#[test]
fn a_line_that_ends_in_a_cr_of_its_own_survives_a_round_trip() {
    let file = "a\r\r\nb\r\n";
    assert_eq!(one(file, "b", "c"), "a\r\r\nc\r\n");
    assert_eq!(one(file, "a\r\nb", "x\ny"), "x\r\ny\r\n");
}

#[test]
fn a_search_that_gives_up_does_not_take_a_match_for_the_only_one() {
    let block = "\tx\n".repeat(400) + "\t\tx\n";
    let file = [&block, "\n", &"x\n".repeat(20_000), "\n", &block].concat();
    let old = "x\n".repeat(400) + "\tx\n";
    for edit in [Edit::new(&old, "y"), Edit::all(&old, "y")] {
        assert_refused!(run(&file, &[edit], Against::Previous), Refusal::NoMatch { .. });
    }
}

#[test]
fn notices_stay_few() {
    let file: String = (0..50).map(|n| format!("<{n}> \n")).collect();
    let edits: Vec<_> = (0..50).map(|n| Edit::new(format!("<{n}>\n"), "")).collect();
    let notices = run(file, &edits, Against::Original).unwrap().notices;
    assert!(notices.len() == 11 && notices[10].starts_with("40 more"));
}

#[test]
fn a_loose_match_changes_only_what_differs() {
    assert_eq!(
        one("a = 1  \nb\u{A0}= 2\n", "a = 1\nb = 2", "a = 5\nb = 2"),
        "a = 5  \nb\u{A0}= 2\n"
    );
    assert_eq!(
        one("\tif “a”:\n\t\tb\n", "if \"a\":\n    b\n", "if \"a\":\n    c\n    b\n"),
        "\tif “a”:\n\t\tc\n\t\tb\n"
    );
    assert_eq!(one("x – y z – w\n", "x - y z - w", "x - y\nz - w"), "x – y\nz – w\n");
    assert_eq!(one("it’s a\n", "it's a", "new\nit's b"), "new\nit’s b\n");
    assert_eq!(one("f(  \n  x);\n", "f(\n  x)", "f(x)"), "f(x);\n");
}

#[test]
fn a_pair_of_quotes_is_kept_or_replaced_together() {
    assert_eq!(one("f(“a”)\n", "f(\"a\")", "f(\"b\")"), "f(“b”)\n");
    assert_eq!(one("f(“a”, 1)\n", "f(\"a\", 1)", "f(\"b\", 2)"), "f(\"b\", 2)\n");
    assert_eq!(one("f(“a”)\n", "f(\"a\")", "f(\"x\", \"a\")"), "f(\"x\", \"a\")\n");
    assert_eq!(one("– ‘a’ b\n", "- 'a' b", "- 'c' d"), "– 'c' d\n");
    assert_eq!(one("said “go home”\n", "said \"go", "cried \"run"), "cried “run home”\n");
}

#[test]
fn equivalent_unicode_matches_whole_characters_and_keeps_its_form() {
    assert_eq!(one("cafe\u{301} au lait\n", "café au lait", "café noir"), "cafe\u{301} noir\n");
    assert_eq!(one("é = 1\n", "e\u{301} = 1", "e\u{301} = 2"), "é = 2\n");
    assert_eq!(one("\u{1112}\u{1161}\u{11AB} x\n", "한 x", "y"), "y\n");
    assert_refused!(try_one("ü é\n", "u\u{308} e", "x"), Refusal::NoMatch { .. });
    assert_refused!(try_one("é\u{2000}\u{301}\n", "e\u{301} ", "x"), Refusal::NoMatch { .. });
    assert_refused!(try_one("한\n", "하", "x"), Refusal::NoMatch { .. });
}

#[test]
fn a_line_keeps_its_ending_when_the_one_after_it_goes() {
    assert_eq!(one("a\r\nb\nc\n", "a\nb", "a"), "a\r\nc\n");
}

#[test]
fn cr_is_the_line_ending_of_a_file_that_has_no_other() {
    assert_eq!(one("a\rb\r", "a\nb", "a\nx\nb"), "a\rx\rb\r");
    assert_eq!(one("a\rb\r", "a\rb", "b\ra"), "b\ra\r");
    assert_eq!(string(write("a\rb\r", "a\nc\n")), "a\rc\r");
    assert_eq!(string(write("a\rb\r", "a\r\nb\r\n")), "a\r\nb\r\n");
    assert_eq!(one("a\rb\n", "b", "b\nc"), "a\rb\nc\n");
}

#[test]
fn a_line_number_picks_a_match_only_if_it_is_clear() {
    let (file, x) = ("x\na\nx\nb\nx\n", || Edit::new("x", "y"));
    assert_eq!(string(run(file, &[x().line(5)], Against::Previous)), "x\na\nx\nb\ny\n");
    for line in [0, 2, 99, usize::MAX] {
        assert_refused!(run(file, &[x().line(line)], Against::Previous), Refusal::Ambiguous { .. });
    }
    let after = |added: &str| run(file, &[Edit::new("a\n", added), x().line(3)], Against::Previous);
    assert_eq!(string(after("a\nc\n")), "x\na\nc\ny\nb\nx\n");
    // Line 3 is one match as the file was, and another after the first edit.
    assert_refused!(after("a\nx\n"), Refusal::Ambiguous { .. });
}

#[test]
fn verbatim_stores_what_is_otherwise_refused_or_kept() {
    let verbatim = |file: &str, old: &str, new: &str| {
        let options = Options { verbatim: true, ..Options::default() };
        string(text::edit(file.as_bytes(), &[Edit::new(old, new)], Against::Previous, options))
    };
    let stub = "// ... existing code ...\n";
    assert_refused!(try_one("a\nb\n", "a\nb\n", stub), Refusal::Invalid(_));
    assert_eq!(verbatim("a\nb\n", "a\nb\n", stub), stub);
    assert_eq!(one("a\n", "a\n", &format!("a\n{stub}")), format!("a\n{stub}"));
    assert_refused!(write("", "\0"), Refusal::Nul);
    assert_eq!(verbatim("a", "a", "\0"), "\0");
    assert_eq!(verbatim("a\r\nb\r\n", "a\r\n", "a\n"), "a\nb\r\n");
    assert_eq!(verbatim("a\r\n", "a", "a\nb"), "a\r\nb\r\n");
    assert_eq!(verbatim("“a”", "\"a\"", "\"a\""), "\"a\"");
    assert!(try_one("“a”", "\"a\"", "\"a\"").unwrap().notices.concat().contains("`verbatim`"));
}

#[test]
fn invisible_causes_are_named() {
    let miss = |file: &str, old: &str| try_one(file, old, "x").unwrap_err().to_string();
    assert!(
        miss("let a = 1;\n", "let\u{FEFF} a = 1;")
            .contains("old text has an invisible character that the file lacks: U+FEFF")
    );
    assert!(miss("a = 1\r\nb = 2\r\n", "a = 1\\nb = 2").contains("backslash"));
    assert!(!miss("s = 'a\\nb'\n", "s = 'a\\nc'").contains("backslash"));
    assert!(write("a\nb\nc\n", "a\\nb\\nc\\n").unwrap().notices[0].contains("backslash"));
}

#[test]
fn a_line_keeps_its_own_bytes_when_it_is_moved_copied_or_wrapped() {
    let (file, old) = ("a = 'it’s' \nb = “x”\n", "a = 'it's'\nb = \"x\"\n");
    for (new, expected) in [
        ("b = \"x\"\na = 'it's'\n", "b = “x”\na = 'it’s' \n"),
        ("a = 'it's'\nb = \"x\"\nb = \"x\"\n", "a = 'it’s' \nb = “x”\nb = “x”\n"),
        ("if c:\n  a = 'it's'\n", "if c:\n  a = 'it’s' \n"),
        ("# c\na = 'it's' + s\n", "# c\na = 'it’s' + s \n"),
        ("c = f('it's')\nb = \"x\"\n", "c = f('it’s')\nb = “x”\n"),
    ] {
        assert_eq!(one(file, old, new), expected);
    }
}
