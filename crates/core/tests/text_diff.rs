//! Diffs, checked by git itself, and deltas.

mod text_support;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use fileward_core::text::{self, Against, DiffSide, Edit, Encoding, Extent, Options, delta};
use text_support::{Form, check_change, git_apply, side};

const LINK: u32 = 0o120000;
const EXECUTABLE: u32 = 0o100755;

type Side<'a> = Option<DiffSide<'a>>;

fn diff(old: Side, new: Side) -> String {
    let [a, b] = [old, new].map(|side| side.map_or(&[][..], |side| side.bytes));
    text::diff(old, new, &text::spans(a, b), None)
}

fn with_mode(side: Side, mode: u32) -> Side {
    side.map(|side| DiffSide { mode, ..side })
}

/// Has git apply the diffs of all `changes` as one patch, and compares the outcome.
fn check_with_git(changes: &[(Side, Side)]) {
    let dir = tempfile::tempdir().unwrap();
    let path = |side: &DiffSide| dir.path().join(OsStr::from_bytes(side.path));
    for old in changes.iter().filter_map(|change| change.0) {
        if old.mode == LINK {
            symlink(OsStr::from_bytes(old.bytes), path(&old)).unwrap();
        } else {
            fs::write(path(&old), old.bytes).unwrap();
            fs::set_permissions(path(&old), fs::Permissions::from_mode(old.mode)).unwrap();
        }
    }
    let patch: String = changes.iter().map(|&(old, new)| diff(old, new)).collect();
    git_apply(dir.path(), &patch);
    let expected: Vec<_> = changes.iter().filter_map(|change| change.1).collect();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), expected.len(), "{patch}");
    for new in expected {
        let bytes = match new.mode {
            LINK => fs::read_link(path(&new)).unwrap().as_os_str().as_bytes().to_vec(),
            _ => fs::read(path(&new)).unwrap(),
        };
        assert_eq!(bytes, new.bytes, "{patch}");
        let mode = fs::symlink_metadata(path(&new)).unwrap().permissions().mode();
        assert!(new.mode == LINK || mode & 0o100 == new.mode & 0o100, "{patch}");
    }
}

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("line {n}\n")).collect()
}

#[test]
fn a_plain_update_has_a_minimal_header_and_three_lines_of_context() {
    let old = numbered(9);
    let new = old.replace("line 5", "five");
    assert_eq!(
        diff(side("f", old.as_bytes()), side("f", new.as_bytes())),
        "--- a/f\n+++ b/f\n@@ -2,7 +2,7 @@\n line 2\n line 3\n line 4\n-line 5\n+five\n line 6\n line 7\n line 8\n"
    );
    assert_eq!(diff(side("f", b"a"), side("f", b"a")), "");
    assert_eq!(diff(None, None), "");
}

#[test]
fn git_applies_every_kind_of_change_next_to_every_other() {
    let kinds = |[a, b]: [&'static str; 2]| {
        [
            (side(a, b"a\r\nb"), side(a, b"a\r\nc\r\n")),
            (side(a, b"a\n"), side(a, b"")),
            (side(a, b""), side(a, b"a")),
            (None, side(a, b"")),
            (None, with_mode(side(a, b"a\r\n"), EXECUTABLE)),
            (side(a, b""), None),
            (side(a, b"a\n"), None),
            (side(a, b"a\0"), side(b, b"a\0")),
            (side(a, b"a\n"), side(b, b"b\n")),
            (side(a, b"a\n"), with_mode(side(a, b"a\n"), EXECUTABLE)),
            (None, with_mode(side(a, b"target"), LINK)),
            (with_mode(side(a, b"target"), LINK), None),
            (with_mode(side(a, b"target"), LINK), with_mode(side(b, b"target"), LINK)),
            (with_mode(side(a, b"target"), LINK), with_mode(side(a, b"other"), LINK)),
            (with_mode(side(a, b"target"), LINK), side(a, b"a\n")),
        ]
    };
    for first in kinds(["a", "b"]) {
        for second in kinds(["c", "d"]) {
            check_with_git(&[first, second]);
        }
    }
}

#[test]
fn git_understands_odd_names() {
    let mut names: Vec<&[u8]> =
        vec![b"a b", b" a ", b"q\"\\", b"t\tn\n\x1B", "é 日".as_bytes(), b"a 2020-01-01", b"-"];
    if cfg!(target_os = "linux") {
        names.push(b"\xFF");
    }
    for path in names {
        let odd = |bytes| Some(DiffSide { path, bytes, mode: 0o100644, from_top: false });
        check_with_git(&[(odd(b"a\n"), odd(b"b\n"))]);
        check_with_git(&[(None, odd(b""))]);
        check_with_git(&[(odd(b"a\n"), None)]);
        check_with_git(&[(odd(b"a\n"), side("x y", b"a\n"))]);
        check_with_git(&[(side("x", b"a\n"), odd(b"b\n"))]);
    }
}

#[test]
fn git_applies_the_diffs_of_random_texts() {
    let mut rng = fastrand::Rng::with_seed(2);
    let words = ["a", "-- b", "++ c", "\\", "\n", "\n", "\r\n", "\r\n", "\r", " ", "é", "\u{FEFF}"];
    let files: Vec<_> = (0..400)
        .map(|number| {
            let mut text: Vec<_> =
                (0..rng.usize(..80)).map(|_| words[rng.usize(..words.len())]).collect();
            let old = text.concat();
            for _ in 0..3 {
                let at = rng.usize(..=text.len());
                text.splice(at..text.len().min(at + rng.usize(..3)), rng.choice(words));
            }
            (format!("f{number}"), old, text.concat())
        })
        .collect();
    let sides = files
        .iter()
        .map(|(name, old, new)| (side(name, old.as_bytes()), side(name, new.as_bytes())));
    check_with_git(&sides.collect::<Vec<_>>());
}

#[test]
fn other_encodings_are_shown_decoded_and_binary_files_in_one_line() {
    let (old, new) = (Form::Utf16Be.store("a\n"), Form::Utf16Be.store("é\n"));
    assert!(diff(side("f", &old), side("f", &new)).ends_with("-a\n+é\n"));
    assert!(diff(side("f", &old), side("f", b"a\n")).contains("only in their encoding"));
    let (spans, latin1) = (text::spans(b"a\n", b"\xE9\n"), Encoding::for_label("latin1"));
    assert!(text::diff(side("f", b"a\n"), side("f", b"\xE9\n"), &spans, latin1).ends_with("+é\n"));
    assert_eq!(diff(side("f", b"a"), side("f", b"\0")), "Binary files a/f and b/f differ\n");
}

#[test]
fn scattered_changes_to_a_large_file_stay_small() {
    let old = numbered(40_000);
    let new = old.replace("000\n", "000!\n").replace("line 20500\n", &"new\n".repeat(500));
    let spans = text::spans(old.as_bytes(), new.as_bytes());
    assert_eq!(spans.len(), 41);
    check_change(old.as_bytes(), new.as_bytes(), &spans, None);
}

#[test]
fn very_many_replacements_are_described_by_few_spans() {
    let old = "x, ".repeat(300_000).into_bytes();
    let edited =
        text::edit(&old, &[Edit::all("x", "yy")], Against::Previous, Options::default()).unwrap();
    assert_eq!(edited.bytes, "yy, ".repeat(300_000).as_bytes());
    assert!(edited.spans.len() < 150_000);
    check_change(&old, &edited.bytes, &edited.spans, None);
}

fn record(old: &str, new: &str) -> Vec<u8> {
    let (old, new) = (old.as_bytes(), new.as_bytes());
    delta::encode(old, new, &text::spans(old, new), &[])
}

fn revert(old: &str, new: &str, current: &str) -> Option<String> {
    let reverted = delta::revert_within(&record(old, new), current.as_bytes())?;
    Some(String::from_utf8(reverted).unwrap())
}

#[test]
fn the_delta_format_is_stable() {
    let (old, new) = (b"a\nb\nc\n", b"a\nXY\nc\n");
    let sealed = |body: &[u8]| [body, &blake3::hash(body).as_bytes()[..4]].concat();
    let matched = [Extent { old: 1..3, new: 1..3 }];
    let record = delta::encode(old, new, &text::spans(old, new), &matched);
    let body = b"\x02\x01\x06\x01\x01\x02\x01\x02\x02\x01b\x02XY\x02a\n\x03\nc\n\x04";
    assert_eq!(record, sealed(&[body, &blake3::hash(b"a").as_bytes()[..4]].concat()));
    assert_eq!(delta::matched(&record), matched);

    let first_version = sealed(b"\x01\x01\x06\x02\x01b\x02XY\x02a\n\x03\nc\n");
    assert_eq!(delta::forward(&first_version, old).unwrap(), new);
    assert_eq!(delta::revert_within(&first_version, b"0\na\nXY\nc\n").unwrap(), b"0\na\nb\nc\n");
}

#[test]
fn a_change_is_not_taken_back_in_another_function_that_has_come_to_look_the_same() {
    let function =
        |name: &str, value: u8| format!("def {name}():\n  a\n  b\n  x = {value}\n  c\n  d\n");
    let (old, new) = (function("f", 1) + "end\n", function("f", 2) + "end\n");
    assert_eq!(revert(&old, &new, &(function("g", 2) + "end\n" + &function("f", 3))), None);
    assert_eq!(revert(&old, &new, &(function("g", 3) + &new)), Some(function("g", 3) + &old));
}

#[test]
fn a_delta_is_about_the_size_of_the_change() {
    let old = numbered(20_000);
    assert!(record(&old, &old.replace("line 777\n", "changed\n")).len() < 100);
}

#[test]
fn a_damaged_or_misapplied_delta_gives_nothing() {
    let record = record("a\nb\n", "a\nB\n");
    assert_eq!(delta::forward(&record, b"a\nc\n"), None);
    assert_eq!(delta::backward(&record, b"a\nB\nc\n"), None);
    for at in 0..record.len() {
        let mut damaged = record.clone();
        damaged[at] ^= 0x81;
        assert_eq!(delta::forward(&damaged, b"a\nb\n"), None);
        assert_eq!(delta::revert_within(&record[..at], b"a\nB\n"), None);
    }
    let absurd = b"\x01\x00\x04\x00\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
    let sealed = [&absurd[..], &blake3::hash(absurd).as_bytes()[..4]].concat();
    assert_eq!(delta::forward(&sealed, b"a\nb\n"), None);
}

#[test]
fn a_change_is_taken_back_by_its_context() {
    let old = numbered(30);
    let new =
        old.replace("line 1\n", "one\n").replace("line 10\n", "").replace("line 12", "twelve");
    let later = |text: &str| format!("first\n{}last\n", text.replace("line 20", "twenty"));
    let inner = |text: &str| text.replace("line 20", "twenty\nmore");
    assert_eq!(revert(&old, &new, &inner(&new)), Some(inner(&old)));
    let middle = old.replace("line 10", "ten");
    assert_eq!(revert(&old, &middle, &later(&middle)), Some(later(&old)));
}

#[test]
fn a_change_is_not_taken_back_where_its_place_is_in_doubt() {
    let (old, new) = (numbered(9), numbered(9).replace("line 5", "five"));
    assert_eq!(revert(&old, &new, &new.replace("line 4", "four")), None);
    assert_eq!(revert(&old, &new, &new.repeat(2)), None);
    // The changed place is gone, and a twin that was always there remains.
    assert_eq!(revert(&(old.clone() + &new), &new.repeat(2), &new), None);
    // The first line has grown at its start.
    assert_eq!(revert("a\nb\n", "A\nb\n", "xA\nb\n"), None);
}
