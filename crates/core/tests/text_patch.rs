//! Reading and applying patches.

use fileward_core::text::patch::{self, Action, Section};
use fileward_core::text::{Edited, Options, Refusal};

fn try_apply(file: impl AsRef<[u8]>, hunks: &str) -> Result<Edited, Refusal> {
    let patch = format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch\n");
    match &patch::parse(&patch)?.sections[..] {
        [Section { action: Action::Update { hunks, .. }, .. }] => {
            patch::apply(file.as_ref(), hunks, Options::default())
        }
        other => panic!("not one update: {other:?}"),
    }
}

fn apply(file: &str, hunks: &str) -> String {
    String::from_utf8(try_apply(file, hunks).unwrap().bytes).unwrap()
}

const EVERY_KIND: &str = "*** Begin Patch\n*** Add File: d/a b\n+new\n+\n*** Add File: empty\n\
    *** Delete File: g\n\n*** Update File: m\n*** Move to: n\n*** Update File: f\n@@\n-a\n+A\n\
    *** End Patch\n";

#[test]
fn every_kind_of_section_is_read() {
    let sections = patch::parse(EVERY_KIND).unwrap().sections;
    let section = |path: &str, action| Section { path: path.into(), action, executable: None };
    let expected = [
        section("d/a b", Action::Add("new\n\n".into())),
        section("empty", Action::Add(String::new())),
        section("g", Action::Delete(None)),
        section("m", Action::Update { hunks: vec![], move_to: Some("n".into()) }),
    ];
    assert_eq!(sections[..4], expected);
    assert!(matches!(&sections[4].action, Action::Update { hunks, .. } if hunks.len() == 1));
}

#[test]
fn crlf_a_bom_and_a_heredoc_change_nothing() {
    for wrapped in [
        format!("\u{FEFF}{}", EVERY_KIND.replace('\n', "\r\n")),
        format!("<<EOF\n{EVERY_KIND}EOF\n"),
        format!("\napply_patch <<'PATCH'\n{EVERY_KIND}PATCH"),
    ] {
        assert_eq!(patch::parse(&wrapped).unwrap(), patch::parse(EVERY_KIND).unwrap());
    }
}

#[test]
fn a_malformed_patch_names_its_line() {
    for (patch, line) in [
        ("", 1),
        ("--- a/f\n+++ b/f", 2),
        ("*** Begin Patch\n*** End Patch", 2),
        ("*** Begin Patch\n*** Add File:\n*** End Patch", 2),
        ("*** Begin Patch\n*** Add File: f\n+a\nb\n*** End Patch", 4),
        ("*** Begin Patch\n*** Add File: f\n+a\n\n+b\n*** End Patch", 4),
        ("*** Begin Patch\n*** Update File: f\n*** End Patch", 3),
        ("*** Begin Patch\n*** Update File: f\n@@\n*** End Patch", 4),
        ("*** Begin Patch\n*** Update File: f\n@@\né\n*** End Patch", 4),
        ("*** Begin Patch\n*** Update File: f\n@@\n-a", 5),
        ("*** Begin Patch\n*** Delete File: f\n*** End Patch\nmore", 4),
    ] {
        let message = patch::parse(patch).unwrap_err().to_string();
        assert!(message.starts_with(&format!("Line {line} ")), "{patch:?}: {message}");
    }
}

#[test]
fn a_context_line_that_looks_like_a_marker_is_context() {
    assert_eq!(apply("*** End Patch\na\n", " *** End Patch\n-a\n+b"), "*** End Patch\nb\n");
}

#[test]
fn hunks_match_whole_lines_in_order() {
    assert_eq!(apply("ab\na\n", "-a\n+A"), "ab\nA\n");
    assert_eq!(apply("x\nm\nx\n", "@@\n-m\n+M\n@@\n-x\n+X"), "x\nM\nX\n");
    let refusal = try_apply("a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A").unwrap_err();
    assert!(matches!(&refusal, Refusal::NoMatch { edit: 2, lines, .. } if *lines == [1]));
    assert!(refusal.to_string().contains("after line 2"));
}

#[test]
fn a_hunk_that_fits_twice_needs_an_anchor() {
    let file = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n";
    let refusal = try_apply(file, "@@\n-    x\n+    y");
    assert!(matches!(refusal, Err(Refusal::Ambiguous { lines, .. }) if lines == [3, 6]));
    assert_eq!(apply(file, "@@ class A:\n-    x\n+    y"), file.replacen('x', "y", 1));
    let stacked = apply(file, "@@ class B:\n@@ def f():\n-    x\n+    y");
    assert_eq!(stacked, file[..file.len() - 2].to_owned() + "y\n");
    assert!(matches!(try_apply(file, "@@ class C:\n+z"), Err(Refusal::NoMatch { .. })));
}

#[test]
fn a_hunk_that_only_adds_goes_after_its_anchor_or_at_the_end() {
    assert_eq!(apply("a\nb\n", "@@ a\n+x"), "a\nx\nb\n");
    assert_eq!(apply("a\nb\n\nc\n", "@@ a\n+x\n"), "a\nx\nb\n\nc\n");
    assert_eq!(apply("a\nb\n", "@@\n+x"), "a\nb\nx\n");
    assert_eq!(apply("", "@@\n+x"), "x\n");
}

#[test]
fn end_of_file_means_the_last_lines() {
    assert_eq!(apply("x\ny\nx\n", "@@\n-x\n+z\n*** End of File"), "x\ny\nz\n");
    let refusal = try_apply("x\ny\n", "@@\n-x\n+z\n*** End of File");
    assert!(matches!(refusal, Err(Refusal::NoMatch { .. })));
}

#[test]
fn line_endings_and_a_missing_final_newline_stay() {
    assert_eq!(apply("a\r\nb", "@@\n a\n+x"), "a\r\nx\r\nb");
    assert_eq!(apply("a\r\nb", "@@\n b\n+x"), "a\r\nb\r\nx");
    assert_eq!(apply("a\r\nb", "@@\n-b\n+B"), "a\r\nB");
    assert_eq!(apply("a\r\nb", "@@\n-b"), "a");
    assert_eq!(apply("a\r\nb", "@@\n-b\n@@\n+c"), "a\r\nc");
    assert_eq!(apply("\u{FEFF}a\nb\r\n", "@@\n-a\n+A\n b\n+c"), "\u{FEFF}A\nb\r\nc\r\n");
}

#[test]
fn context_keeps_the_files_bytes_in_every_tier() {
    let edited = try_apply("\t“a” \n\tb\n", "@@\n \"a\"\n-b\n+c").unwrap();
    assert_eq!(edited.bytes, "\t“a” \n\tc\n".as_bytes());
    assert!(edited.notices[0].contains("hunk 1"));
}

#[test]
fn habits_of_models_are_understood() {
    assert_eq!(apply("f\na\n", "@@ f\n f\n-a\n+b"), "f\nb\n");
    assert_eq!(apply("a\nb\n", "@@\n-a\n+A\n\n@@\n-b\n+B\n"), "A\nB\n");
    assert_eq!(apply("a\nb\n", "@@ -1 +1 @@\n-a\n+A\n   "), "A\nb\n");
    assert_eq!(apply("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+B"), "a\n\nB\n");
}

#[test]
fn encodings_are_not_mixed() {
    assert_eq!(try_apply(b"\xFC\na\n", "-a\n+b").unwrap().bytes, b"\xFC\nb\n");
    assert!(matches!(try_apply(b"\xFC\na\n", "-a\n+é"), Err(Refusal::Encoding(_))));
    assert_eq!(try_apply(b"\xFF\xFEa\0", "-a\n+é").unwrap().bytes, b"\xFF\xFE\xE9\0");
}

#[test]
fn a_refusal_names_every_hunk_that_fails() {
    let refusal =
        try_apply("a\nb\nb\n", "@@\n-x\n+X\n@@\n-a\n+A\n@@\n-b\n+B").unwrap_err().to_string();
    assert!(
        refusal.contains("hunk 1") && !refusal.contains("hunk 2") && refusal.contains("hunk 3")
    );
}

#[test]
fn line_numbers_settle_ties_and_nothing_else() {
    let file = format!("x\n{}x\n", "-\n".repeat(30));
    let second = format!("x\n{}y\n", "-\n".repeat(30));
    assert_eq!(apply(&file, "@@ -32 +32 @@\n-x\n+y"), second);
    assert_eq!(apply(&file, "@@ -30,7 +30,9 @@\n-x\n+y"), second);
    assert!(matches!(try_apply(&file, "@@ -16 +16 @@\n-x\n+y"), Err(Refusal::Ambiguous { .. })));
    assert_eq!(apply("a\nb\n", "@@ -90 +90 @@ def gone():\n-a\n+A"), "A\nb\n");
    assert_eq!(apply("a\nb\n", "@@ -1,0 +2 @@\n+x\n@@ -2,0 +4 @@\n+y"), "a\nx\nb\ny\n");
    assert!(matches!(try_apply("a\n", "@@ -5,0 +6 @@\n+x"), Err(Refusal::NoMatch { .. })));
}

#[test]
fn the_start_of_several_lines_is_no_anchor() {
    let refusal = try_apply("class A:\n  x\nclass AB:\n  x\n", "@@ class A\n-  x\n+  y");
    assert!(matches!(refusal, Err(Refusal::Ambiguous { lines, .. }) if lines == [1, 3]));
}

#[test]
fn wrappers_and_indented_markers_change_nothing() {
    let indented: String = EVERY_KIND.lines().map(|line| format!("    {line}\n")).collect();
    for wrapped in [
        format!("apply_patch \"$(cat <<'X'\n{EVERY_KIND}X\n)\"\n"),
        format!("apply_patch \"$(cat <<'X'\n{EVERY_KIND}X)\""),
        format!("bash -lc 'apply_patch <<X;\n{EVERY_KIND}X'"),
        format!("```diff\n{EVERY_KIND}```"),
        EVERY_KIND.replacen('\n', "\n*** Environment ID: remote\n", 1),
        EVERY_KIND.replace("*** ", "  *** "),
        indented,
    ] {
        assert_eq!(patch::parse(&wrapped).unwrap(), patch::parse(EVERY_KIND).unwrap(), "{wrapped}");
    }
    for (commands, path) in [
        ("cd 'a b' &&", "a b/empty"),
        ("cd a; cd b &&", "a/b/empty"),
        ("bash -c 'cd a && cd /b &&", "/b/empty"),
    ] {
        let entered = patch::parse(&format!("{commands} apply_patch <<EOF\n{EVERY_KIND}EOF"));
        assert_eq!(entered.unwrap().sections[1].path, path.as_bytes());
    }
}

#[test]
fn a_unified_diff_with_wrong_counts_loses_no_line() {
    let diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n a\n-b\n+B\n--- a/g\n+++ b/g\n@@ -1,9 +1,9 @@\n--- x\n+++ y\n";
    let changed = |section: &Section, file: &str| match &section.action {
        Action::Update { hunks, .. } => patch::apply(file.as_bytes(), hunks, Options::default()),
        other => panic!("not an update: {other:?}"),
    };
    let sections = patch::parse(diff).unwrap().sections;
    assert_eq!(changed(&sections[0], "a\nb\n").unwrap().bytes, b"a\nB\n");
    assert_eq!(changed(&sections[1], "-- x\n").unwrap().bytes, b"++ y\n");
}

#[test]
fn what_a_diff_cannot_carry_is_refused_by_name() {
    for (diff, says) in [
        ("diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n", "binary"),
        (
            "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n",
            "link",
        ),
        ("diff --git a/f b/g\ncopy from f\ncopy to g\n", "copy"),
        ("--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n a\nb\n-c\n+C\n", "Line 5"),
    ] {
        assert!(patch::parse(diff).unwrap_err().to_string().contains(says), "{diff}");
    }
}

fn apply_diff(file: &str, hunks: &str) -> String {
    match &patch::parse(&format!("--- a/f\n+++ b/f\n{hunks}")).unwrap().sections[0].action {
        Action::Update { hunks, .. } => {
            let edited = patch::apply(file.as_bytes(), hunks, Options::default()).unwrap();
            String::from_utf8(edited.bytes).unwrap()
        }
        other => panic!("not an update: {other:?}"),
    }
}

#[test]
fn a_stacked_anchor_is_looked_for_in_the_block_of_the_one_before() {
    let file = "class A:\n  def run():\n    x\ndef run():\n  x\n";
    let expected = file.replacen('x', "y", 1);
    assert_eq!(apply(file, "@@ class A:\n@@ def run():\n-    x\n+    y"), expected);
    assert_eq!(apply(file, "@@ class A\n@@ def ru\n-    x\n+    y"), expected);
}

#[test]
fn the_function_after_a_number_does_not_send_a_hunk_to_a_look_alike() {
    let file = |first: &str, second: &str, between: &str| {
        format!("def f():\n  a\n  {first}\n{}{between}  {second}\n", "  -\n".repeat(30))
    };
    let off_by_one = "@@ -33 +33 @@ def f():\n-  x\n+  y\n";
    assert_eq!(apply_diff(&file("x", "x", ""), off_by_one), file("x", "y", ""));

    let two_in_one = "@@ -2 +2 @@ def f():\n   a\n@@ -4 +4 @@ def f():\n-  x\n+  y\n";
    let namesake = "def f():\n";
    assert_eq!(apply_diff(&file("x", "x", namesake), two_in_one), file("y", "x", namesake));

    let wrong_number = "@@ -3 +3 @@ def g():\n-  x\n+  y\n";
    let other = "def g():\n";
    assert_eq!(apply_diff(&file("x", "x", other), wrong_number), file("x", "y", other));
}

#[test]
fn hunks_that_say_where_they_are_may_come_in_any_order() {
    let swapped = "@@ -2 +2 @@\n-a\n+A\n@@ -1 +1 @@\n-x\n+y\n";
    assert_eq!(apply_diff("x\na\nb\nx\n", swapped), "y\nA\nb\nx\n");
    assert_eq!(apply_diff("a\nb\nx\n", swapped), "A\nb\ny\n");
    assert_eq!(apply("a\nb\n", "@@\n+d\n@@\n b\n+c\n*** End of File\n@@\n-a\n+A"), "A\nb\nc\nd\n");
}

#[test]
fn lines_after_a_last_line_with_no_ending_take_the_files_endings() {
    assert_eq!(apply_diff("a\r\nb", "@@ -2 +2,2 @@\n-b\n+B\n+c\n"), "a\r\nB\r\nc");
    assert_eq!(apply_diff("a\r\nb", "@@ -2 +2,2 @@\n b\n+c\n"), "a\r\nb\r\nc");
    assert_eq!(apply_diff("a\r\nb", "@@ -2,0 +3 @@\n+c\r\n"), "a\r\nb\r\nc");
}

#[test]
fn a_stray_cr_in_the_old_lines_does_not_cost_the_new_ones_theirs() {
    assert_eq!(apply_diff("a\r\r\n", "@@ -1 +1,2 @@\n a\r\r\n+b\r\n"), "a\r\r\nb\r\n");
    let from_cr = "@@ -1 +1,2 @@\n-a\rb\r\n\\ No newline at end of file\n+a\r\n+b\r\n";
    assert_eq!(apply_diff("a\rb\r", from_cr), "a\r\nb\r\n");
}

#[test]
fn a_hunk_that_only_repeats_a_loose_match_names_verbatim() {
    let edited = try_apply("“a”\n", "@@\n-\"a\"\n+\"a\"").unwrap();
    assert_eq!(edited.bytes, "“a”\n".as_bytes());
    assert!(edited.notices.concat().contains("`verbatim`"));
}

#[test]
fn an_odd_number_does_not_send_an_addition_to_the_end() {
    assert_eq!(apply("a\nb\n", "@@ -1,0 @@\n+x"), "a\nx\nb\n");
    let beyond = try_apply("a\n", "@@ -99999999999999999999999,0 +1 @@\n+x");
    assert!(matches!(beyond, Err(Refusal::NoMatch { .. })));
}

#[test]
fn no_part_of_a_diff_is_passed_over() {
    for line in ["commit = 1", "From here on", "diff = a - b"] {
        let diff = format!("--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-a\n+A\n{line}\n-c\n+C\n");
        assert!(patch::parse(&diff).unwrap_err().to_string().starts_with("Line 6 "), "{line}");
    }
    let diff = "diff --git a/f b/f\n--- a/g\n+++ b/g\n@@ -1 +1 @@\n-a\n+A\n";
    assert!(patch::parse(diff).unwrap_err().to_string().starts_with("Line 2 "));
    let commit = "commit 0123abc\n\n    - why\n\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+A\n\n";
    assert_eq!(patch::parse(&commit.repeat(2)).unwrap().sections.len(), 2);
}

#[test]
fn a_file_that_diff_dates_to_1970_is_missing_if_it_has_no_lines() {
    let action = |old: &str, new: &str, hunk: &str| {
        let time = "00:00:00.000000000 +0000";
        let diff = format!("--- x/f\t{old}-01-01 {time}\n+++ y/f\t{new}-01-01 {time}\n{hunk}");
        patch::parse(&diff).unwrap().sections.remove(0).action
    };
    assert_eq!(action("1970", "2020", "@@ -0,0 +1 @@\n+a\n"), Action::Add("a\n".into()));
    assert!(matches!(action("2020", "1970", "@@ -1 +0,0 @@\n-a\n"), Action::Delete(Some(_))));
    assert!(matches!(action("1970", "1970", "@@ -1 +1 @@\n-a\n+b\n"), Action::Update { .. }));
}
