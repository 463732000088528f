//! Tests that a call gives the same outcome with [`Candidates`] as with a search for each old text.

use fastrand::Rng;

use super::candidates::{Candidates, Prepare};
use super::edit::edit_with;
use super::patch::{self, Action};
use super::{Against, Edit, Edited, Options, Refusal, endings};

const PLAIN: Prepare = |_, _| Candidates::default();
const WORDS: &[&str] =
    &["let", "x", " ", "  ", "'", "’", "é", "e\u{301}", "K", "\u{212A}", ";", "—", "(", "日本"];

/// `FILEWARD_TEXT_SEEDS=5000` asks for a longer run.
fn seeds() -> impl Iterator<Item = Rng> {
    let count = std::env::var("FILEWARD_TEXT_SEEDS").map_or(24, |it| it.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

/// Most lines are unique, and some occur a few times or very often.
fn line(rng: &mut Rng) -> String {
    let indent = ["", "    ", "        ", "\t"][rng.usize(..4)];
    let words = |rng: &mut Rng| -> String {
        (0..rng.usize(..5)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect()
    };
    match rng.usize(..20) {
        0 | 1 => "\n".into(),
        2 | 3 => format!("{indent}end()\n"),
        4 => format!("twin{}()\n", rng.usize(..50)),
        _ => format!("{indent}{}name{}_{}\n", words(rng), rng.u32(..), words(rng)),
    }
}

/// A text with LF endings, and its bytes in one of the ways that a file may be stored.
fn file(rng: &mut Rng) -> (Vec<String>, Vec<u8>) {
    let lines: Vec<_> = (0..2500).map(|_| line(rng)).collect();
    let form = rng.usize(..8);
    let mut stored = |line: &String| match form {
        0 => line.replace('\n', "\r\n"),
        1 if rng.bool() => line.replace('\n', "\r\n"),
        2 => line.replace('\n', "\r"),
        _ => line.clone(),
    };
    let mut bytes = lines.iter().map(&mut stored).collect::<String>().into_bytes();
    bytes.truncate(bytes.len() - usize::from(form == 3));
    (lines, bytes)
}

/// `text` as a careless caller may give it, which takes one of the looser tiers to match.
fn loosened(rng: &mut Rng, text: &str) -> String {
    match rng.usize(..12) {
        0 => text.replace('\n', " \n"),
        1 => text.replace('’', "'").replace('—', "-"),
        2 if !text.is_ascii() => text.replace('é', "e\u{301}").replace('\u{212A}', "K"),
        3 => text.replace("e\u{301}", "é"),
        4 => text.split_inclusive('\n').map(|line| format!("  {line}")).collect(),
        _ => text.into(),
    }
}

/// An edit of `text`. It often overlaps or adjoins position `last`, where the one before was made.
fn edit_of(rng: &mut Rng, text: &str, last: &mut usize) -> Edit {
    *last = match rng.usize(..10) {
        0..3 => (*last + rng.usize(..200)).saturating_sub(100),
        3 => [0, text.len() - 60][rng.usize(..2)],
        _ => rng.usize(..text.len()),
    };
    let mut start = text.floor_char_boundary((*last).min(text.len() - 30));
    let len = if rng.usize(..15) == 0 { rng.usize(..1500) } else { rng.usize(..90) };
    let mut end = text.floor_char_boundary(start + 6 + len);
    if rng.bool() {
        start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        end = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    }
    let old = loosened(rng, &text[start..end]);
    let elsewhere = text.floor_char_boundary(rng.usize(..text.len()));
    let new = match rng.usize(..6) {
        0 => String::new(),
        1 => text[elsewhere..text.floor_char_boundary(elsewhere + 200)].into(),
        2 => line(rng),
        _ => old.clone() + &line(rng),
    };
    let line = (rng.usize(..5) == 0).then(|| text[..start].matches('\n').count() + 1);
    Edit { old_string: old, new_string: new, replace_all: rng.usize(..6) == 0, line }
}

/// Compares the two ways, and says whether they made the change.
fn agree(run: impl Fn(Prepare) -> Result<Edited, Refusal>) -> bool {
    match (run(PLAIN), run(Candidates::new)) {
        (Ok(plain), Ok(fast)) => {
            assert!(plain.bytes == fast.bytes, "the bytes differ");
            let rest = |edited| Edited { bytes: Vec::new(), ..edited };
            assert_eq!(rest(plain), rest(fast));
            true
        }
        (plain, fast) => {
            assert_eq!(format!("{:?}", plain.err()), format!("{:?}", fast.err()));
            false
        }
    }
}

fn run(
    file: &[u8],
    edits: &[Edit],
    (against, options): (Against, Options),
    prepare: Prepare,
) -> Result<Edited, Refusal> {
    edit_with(file, &Vec::from_iter((1..).zip(edits)), against, options, &|_, _| true, prepare)
}

fn readable(bytes: &[u8]) -> String {
    String::from_utf8(endings::to_lf(bytes).into()).unwrap().replace('\r', "\n")
}

#[test]
fn edits_give_the_same_outcome_or_refusal() {
    let (mut made, mut refused) = (0, 0);
    for mut rng in seeds() {
        let (_, file) = file(&mut rng);
        let against = if rng.usize(..3) == 0 { Against::Original } else { Against::Previous };
        let max_len = if rng.usize(..8) == 0 { file.len() + 200 } else { usize::MAX };
        let how = (against, Options { verbatim: rng.usize(..4) == 0, max_len, encoding: None });
        let (mut bytes, mut edits, mut last) = (file.clone(), Vec::new(), 0);
        let mut text = readable(&bytes);
        for _ in 0..if against == Against::Previous { 24 } else { 6 } {
            edits.push(edit_of(&mut rng, &text, &mut last));
            match run(&bytes, &edits[edits.len() - 1..], how, PLAIN) {
                Ok(edited) if against == Against::Previous => {
                    (text, bytes) = (readable(&edited.bytes), edited.bytes);
                }
                Ok(_) => {}
                // The call is compared with this edit, and then goes on without it.
                Err(_) => {
                    refused += usize::from(!agree(|prepare| run(&file, &edits, how, prepare)));
                    edits.pop();
                }
            }
        }
        made += usize::from(agree(|prepare| run(&file, &edits, how, prepare)));
    }
    assert!(made > 5 && refused > 5, "{made} calls were made, and {refused} refused");
}

#[test]
fn an_edit_sees_the_matches_that_earlier_edits_made_and_removed() {
    let file: String = (0..9000).map(|number| format!("entry {number} here\n")).collect();
    let how = (Against::Previous, Options::default());
    // The first edit gives the last one a second match, which lies partly in unchanged text.
    for between in [0, 1, 40] {
        let mut edits = vec![Edit::new("entry 10 ", "entry 8000 ")];
        edits.extend((1..=between).map(|it| Edit::new(format!("entry {it}07 here\n"), "")));
        edits.push(Edit::new("entry 8000 here", "last"));
        assert!(!agree(|prepare| run(file.as_bytes(), &edits, how, prepare)));
        edits.insert(1, Edit::new("entry 8000 here\nentry 8001", ""));
        assert!(agree(|prepare| run(file.as_bytes(), &edits, how, prepare)));
    }
}

#[test]
fn hunks_give_the_same_outcome_or_refusal() {
    let (mut made, mut refused) = (0, 0);
    for mut rng in seeds() {
        let (lines, file) = file(&mut rng);
        let mut text = String::from("*** Begin Patch\n*** Update File: f\n");
        for start in (0..5).map(|index| 5 + index * 490).collect::<Vec<_>>() {
            let start = start + rng.usize(..480);
            let anchor = lines[start - 3].trim();
            text += &match rng.usize(..5) {
                0 => format!("@@ {anchor}\n"),
                1 => format!("@@ {}\n", &anchor[..anchor.rfind('_').unwrap_or(anchor.len())]),
                2 => format!("@@ -{},3 +1,3 @@ {anchor}\n", start + rng.usize(..3)),
                _ => "@@\n".into(),
            };
            let old = lines[start..start + rng.usize(1..5)].concat();
            for line in loosened(&mut rng, &old).lines() {
                text += &format!("{}{line}\n", if rng.bool() { ' ' } else { '-' });
            }
            text += if rng.usize(..6) == 0 { "+        added\n \n" } else { "+        added\n" };
        }
        let parsed = patch::parse(&(text + "*** End Patch\n")).unwrap();
        let Action::Update { hunks, .. } = &parsed.sections[0].action else { unreachable!() };
        let hunks = Vec::from_iter((1..).zip(hunks));
        match agree(|prepare| patch::apply_with(&file, &hunks, Options::default(), prepare)) {
            true => made += 1,
            false => refused += 1,
        }
    }
    assert!(made > 5 && refused > 1, "{made} patches were made, and {refused} refused");
}
