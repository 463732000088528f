//! The rules of merging.

mod text_support;

use fileward_core::text::merge::{Cause, Change, Conflict, Unmerged};
use fileward_core::text::patch::{self, Action};
use fileward_core::text::{Against, Edit, Options};
use proptest::prelude::*;
use text_support::{Form, seeded};

fn merge_bytes(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Conflict> {
    fileward_core::text::merge::merge(base, ours, &[], theirs, None).map(|merged| merged.bytes)
}

/// Merges texts written as one character a line.
fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let file = |text: &str| text.bytes().flat_map(|line| [line, b'\n']).collect::<Vec<_>>();
    let merged = merge_bytes(&file(base), &file(ours), &file(theirs)).ok();
    merged.map(|bytes| String::from_utf8(bytes).unwrap().replace('\n', ""))
}

#[test]
fn changes_to_different_lines_survive_even_when_adjacent() {
    assert_eq!(merge("abc", "Abc", "aBc").unwrap(), "ABc");
    assert_eq!(merge("abc", "axbc", "aBc").unwrap(), "axBc");
    assert_eq!(merge("abc", "abxc", "ac").unwrap(), "axc");
    assert_eq!(merge("abc", "aXYc", "abzc").unwrap(), "aXYzc");
    assert_eq!(merge("ab", "b", "a").unwrap(), "");
    assert_eq!(merge("xxxxx", "Axxxx", "xxxxB").unwrap(), "AxxxB");
}

#[test]
fn changes_to_the_same_line_conflict_even_when_equal() {
    assert_eq!(merge("abc", "aXc", "aYc"), None);
    assert_eq!(merge("abc", "aXc", "aXc"), None);
    assert_eq!(merge("abc", "ac", "aBc"), None);
    assert_eq!(merge("abcd", "ad", "abxcd"), None);
}

#[test]
fn a_change_whose_place_is_uncertain_conflicts() {
    assert_eq!(merge("axxxb", "axxb", "aYxxb"), None);
    assert_eq!(merge("axyxyb", "axyb", "aXyxyb"), None);
    assert_eq!(merge("axxb", "Axb", "axYb"), None);
    assert_eq!(merge("axxxb", "axxb", "AxxxB").unwrap(), "AxxB");
}

#[test]
fn a_conflict_names_the_line_in_their_text() {
    let conflict = merge_bytes(b"a\nb\n", b"a\nX\n", b"1\n2\na\nY\n").unwrap_err();
    assert_eq!(conflict.collisions[0].lines, 4..5);
}

#[test]
fn the_final_newline_is_merged_apart_from_the_last_line() {
    assert_eq!(merge_bytes(b"a\nb", b"a\nb\nc", b"a\nB").unwrap(), b"a\nB\nc");
    assert_eq!(merge_bytes(b"a\nb\n", b"a\nb", b"a\nb\nc\n").unwrap(), b"a\nb\nc");
    assert_eq!(merge_bytes(b"a\nb", b"a\nb\n", b"A\r\nb").unwrap(), b"A\r\nb\r\n");
}

#[test]
fn mixed_line_endings_stay_mixed() {
    let merged = merge_bytes(b"a\r\nb\nc\r\n", b"A\r\nB\nc\r\n", b"a\r\nb\nC\r\n");
    assert_eq!(merged.unwrap(), b"A\r\nB\nC\r\n");
}

#[test]
fn what_cannot_be_kept_conflicts() {
    assert!(merge_bytes(b"a\nb\n\0", b"A\nb\n\0", b"a\nB\n\0").is_err());
    assert!(merge_bytes(b"a\nb\n", b"a\r\nb\r\n", b"a\rB\r").is_err());
    assert!(merge_bytes(b"a\nb\n", "é\nb\n".as_bytes(), b"a\n\xE9\n").is_err());
    assert_eq!(merge_bytes(b"a\nb\n", b"\xE9\nb\n", b"a\nB\n").unwrap(), b"\xE9\nB\n");
}

#[test]
fn a_change_of_line_endings_or_encoding_is_merged_with_the_lines() {
    assert_eq!(merge_bytes(b"a\nb\n", b"A\r\nb\r\n", b"a\nB\n").unwrap(), b"A\r\nB\r\n");
    assert_eq!(merge_bytes(b"a\nb\nc\n", b"a\r\nb\nc\n", b"a\nb\nC\n").unwrap(), b"a\r\nb\nC\n");
    assert_eq!(merge_bytes(b"a\rb\r", b"A\rb\r", b"a\rB\r").unwrap(), b"A\rB\r");
    assert_eq!(
        merge_bytes(b"a\nb", b"\xFF\xFEa\0\n\0b\0", b"a\nB").unwrap(),
        b"\xFF\xFEa\0\n\0B\0"
    );
    assert_eq!(merge_bytes(b"\xEF\xBB\xBFa\nb", b"A\nb", b"\xEF\xBB\xBFa\nB").unwrap(), b"A\nB");
}

fn merge_text(base: &str, ours: &str, theirs: &str) -> Result<String, Cause> {
    match merge_bytes(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()) {
        Ok(merged) => Ok(String::from_utf8(merged).unwrap()),
        Err(conflict) => Err(conflict.collisions[0].cause),
    }
}

#[test]
fn two_insertions_at_one_place_survive_unless_they_clash() {
    let both = |ours: &str, theirs: &str| {
        let [ours, theirs] = [ours, theirs].map(|it| format!("def f():\n  a\n{it}def g():\n  b\n"));
        merge_text("def f():\n  a\ndef g():\n  b\n", &ours, &theirs)
    };
    assert_eq!(both("  x\n", "  y\n").unwrap(), "def f():\n  a\n  y\n  x\ndef g():\n  b\n");
    for (ours, theirs) in [
        ("  x\n  y\n", "  x\n  z\n"),
        ("  y\n", "  x\n  y\n"),
        ("  x\n", "def h():\n  y\n"),
        ("def h():\n  y\n", "@checked(\n  1,\n)\n"),
        ("else:\n  y\n", "x\n"),
    ] {
        assert_eq!(both(ours, theirs), Err(Cause::Inserted), "{ours:?} {theirs:?}");
    }
    assert_eq!(merge("", "x", "y").unwrap(), "yx");
    assert!(merge_text("[a]\nx\n", "[a]\nx\ny\n", "[a]\nx\n[b]\nz\n").is_err());
}

#[test]
fn their_change_stays_in_its_function_when_our_write_moves_or_removes_that() {
    let [f, g] = ["def f():\n  return 0\n", "def g():\n  return 0\n"];
    let (base, changed) = (format!("{f}{g}"), format!("def f():\n  return 1\n{g}"));
    assert!(merge_text(&base, &format!("{g}{f}"), &changed).is_err());
    assert!(merge_text(&base, g, &format!("{f}  more()\n{g}")).is_err());
    assert!(merge_text(&base, f, &format!("{f}@checked\n{g}")).is_err());
    assert_eq!(
        merge_text(&base, &base.replace("def f", "def e"), &changed).unwrap(),
        changed.replace("def f", "def e")
    );
}

#[test]
fn a_value_does_not_land_in_another_section() {
    let flipped = "[a]\non = false\n[b]\non = true\n";
    assert!(
        merge_text("[a]\non = true\n[b]\non = false\n", "[a]\non = 1\n[b]\non = false\n", flipped)
            .is_err()
    );
}

fn rebase(change: Change, seen: &str, now: &str) -> Result<String, Option<Vec<Cause>>> {
    match change.rebase(seen.as_bytes(), now.as_bytes(), Options::default()) {
        Ok(rebased) => Ok(String::from_utf8(rebased.edited.bytes).unwrap()),
        Err(Unmerged::Conflict(it)) => Err(Some(it.collisions.iter().map(|it| it.cause).collect())),
        Err(Unmerged::Unseen) => Err(None),
        Err(Unmerged::Refused(refusal)) => panic!("{refusal}"),
    }
}

fn edit(edits: &[Edit], seen: &str, now: &str) -> Result<String, Option<Vec<Cause>>> {
    rebase(Change::Edits(edits, Against::Previous), seen, now)
}

fn hunk(hunks: &str, seen: &str, now: &str) -> Result<String, Option<Vec<Cause>>> {
    match &patch::parse(&format!("--- a/f\n+++ b/f\n{hunks}")).unwrap().sections[0].action {
        Action::Update { hunks, .. } => rebase(Change::Hunks(hunks), seen, now),
        other => panic!("not an update: {other:?}"),
    }
}

#[test]
fn a_line_number_has_to_mean_the_same_place_in_both_texts() {
    let (seen, renumbered) = ("a\nx\nb\nx\nc\n", Err(Some(vec![Cause::Renumbered])));
    let fourth = [Edit::new("x", "y").line(4)];
    assert_eq!(edit(&fourth, seen, "A\nx\nb\nx\nc\n").unwrap(), "A\nx\nb\ny\nc\n");
    assert_eq!(edit(&fourth, seen, &format!("1\n2\n{seen}")), renumbered);
    assert_eq!(hunk("@@ -4 +4 @@\n-x\n+y\n", seen, &format!("1\n2\n{seen}")), renumbered);
    assert_eq!(hunk("@@ -3,0 +4 @@\n+y\n", seen, &format!("1\n{seen}")), renumbered);
    // The number is of no account until it names another match.
    assert_eq!(
        hunk("@@ -3 +3 @@\n-b\n+B\n", seen, &format!("1\n{seen}")).unwrap(),
        "1\na\nx\nB\nx\nc\n"
    );
    assert_eq!(edit(&[Edit::new("a", "A").line(6)], seen, &format!("{seen}a\n")), renumbered);
}

#[test]
fn a_value_does_not_land_in_another_entry_of_a_list() {
    let json = |a: &str, b: &str| {
        let entry = |name, value| format!("  {{\n    \"name\": \"{name}\",\n    {value}\n  }}");
        format!("[\n{},\n{}\n]\n", entry("a", a), entry("b", b))
    };
    let markdown = |a: &str, b: &str| format!("## \"a\",\n    {a}\n\n## b\n    {b}\n");
    for file in [&json as &dyn Fn(&str, &str) -> String, &markdown] {
        let (seen, flipped) = (file("on", "off"), file("off", "on"));
        let edits = [Edit::new("\"a\",\n    on", "\"a\",\n    auto")];
        assert_eq!(edit(&edits, &seen, &flipped), Err(Some(vec![Cause::Unclear])));
        assert_eq!(merge_text(&seen, &file("auto", "off"), &flipped), Err(Cause::Unclear));
        let insertion = [Edit::new("\"a\",\n    on\n", "\"a\",\n    on\n    more\n")];
        assert_eq!(edit(&insertion, &seen, &flipped), Err(Some(vec![Cause::Unclear])));
        let grown = file("new\n    on", "off");
        assert_eq!(edit(&edits, &seen, &grown).unwrap(), file("new\n    auto", "off"));
    }
}

#[test]
fn changes_all_through_a_deep_nest_are_merged() {
    let base: String = (0..1000).map(|depth| format!("{:depth$}k{depth}\n", "")).collect();
    let ours = base.replace("0\n", "0 z\n");
    assert_eq!(merge_text(&base, &ours, &format!("a\n{base}")).unwrap(), format!("a\n{ours}"));
}

#[test]
fn text_from_a_notice_applies_only_where_it_is_exact_and_alone() {
    let edits = [Edit::new("a", "A"), Edit::new("new", "newer"), Edit::new("newer", "newest")];
    assert_eq!(edit(&edits, "a\nb\n", "a\nb\nnew\n").unwrap(), "A\nb\nnewest\n");
    assert_eq!(
        hunk("@@\n-a\n+A\n@@\n new\n+x\n", "a\nb\n", "a\nb\nnew\n").unwrap(),
        "A\nb\nnew\nx\n"
    );
    assert_eq!(edit(&[Edit::new("\"new\"", "x")], "a\n", "a\n“new”\n"), Err(None));
}

#[test]
fn an_exact_copy_does_not_take_an_edit_away_from_its_loose_match() {
    let (seen, unclear) = ("def f():\n  x = “a”\n", Err(Some(vec![Cause::Unclear])));
    let copied = format!("{seen}def g():\n  x = \"a\"\n");
    let edits = [Edit::new("x = \"a\"", "x = 1")];
    assert_eq!(edit(&edits, seen, &copied), unclear);
    assert_eq!(rebase(Change::Edits(&edits, Against::Original), seen, &copied), unclear);
    assert_eq!(hunk("@@\n-  x = \"a\"\n+  x = 1\n", seen, &copied), unclear);
    assert_eq!(edit(&edits, seen, "def f():\n  x = \"a\"\n").unwrap(), "def f():\n  x = 1\n");
}

#[test]
fn replace_all_takes_new_matches_only_as_whole_words() {
    let (seen, all) = ("x1 = x\nend\n", [Edit::all("x", "self.x")]);
    let now = "end\nx1 = x\nx + max + self.x\n";
    assert_eq!(edit(&all, seen, now).unwrap(), "end\nself.x1 = self.x\nself.x + max + self.x\n");
    assert_eq!(edit(&all, seen, "x1 = x + 1\nend\n"), Err(Some(vec![Cause::Changed])));
    let swap = [Edit::all("a", "b"), Edit::all("b", "a")];
    assert_eq!(
        rebase(Change::Edits(&swap, Against::Original), "a\nb\n", "a\nb\nb a\n").unwrap(),
        "b\na\na b\n"
    );
}

#[test]
fn a_conflict_lists_every_collision_of_the_call() {
    let edits =
        [Edit::new("a", "1"), Edit::all("c", "2"), Edit::new("e", "3"), Edit::new("g", "4")];
    let collisions = edit(&edits, "a\nb\nc\nd\ne\nf\ng\n", "A\nb\nC\nd\ne\nf\nG\n");
    assert_eq!(collisions, Err(Some(vec![Cause::Changed; 3])));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_merge_of_repetitive_texts_has_the_lines_that_both_sides_gained_and_lost(
        [base, ours, theirs] in prop::array::uniform3("[abc]{0,8}"),
    ) {
        if let Some(merged) = merge(&base, &ours, &theirs) {
            for line in ['a', 'b', 'c'] {
                let count = |text: &str| text.matches(line).count();
                prop_assert_eq!(count(&merged) + count(&base), count(&ours) + count(&theirs));
            }
        }
    }

    #[test]
    fn disjoint_changes_merge_either_way_into_the_form_of_theirs_and_undo_again(
        plan in prop::collection::vec((0..3usize, 0..3usize), 1..30),
        [base_form, their_form] in prop::array::uniform2(prop::sample::select(&Form::ALL[..])),
    ) {
        // Each line belongs to side 1, side 2 or neither, and its side makes it 0 to 2 new lines.
        let text = |sides: &[usize]| {
            let lines = plan.iter().enumerate().map(|(n, (side, count))| match sides.contains(side) {
                true => format!("né {n}\n").repeat(*count),
                false => format!("line {n}\n"),
            });
            format!("top\n{}", lines.collect::<String>())
        };
        let (base, both) = (base_form.store(&text(&[])), their_form.store(&text(&[1, 2])));
        for (we, they) in [(1, 2), (2, 1)] {
            let (ours, theirs) = (base_form.store(&text(&[we])), their_form.store(&text(&[they])));
            prop_assert_eq!(&merge_bytes(&base, &ours, &theirs).unwrap(), &both);
            // Next to a deletion, the other side's change no longer has a certain place.
            if plan.iter().all(|line| line.1 > 0) {
                prop_assert_eq!(merge_bytes(&ours, &base, &both).unwrap(), theirs);
            }
        }
    }
}
