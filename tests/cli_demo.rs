//! `fileward demo`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use fileward_tests::{Root, Run};

fn demo(root: &Root, options: &[&str]) -> Run {
    let scratch = root.path().join("../scratch");
    fs::create_dir_all(&scratch).unwrap();
    let mut command = root.command(&["demo", "--agents=8", "--edits=203"]);
    let run = command.args(options).env("TMPDIR", &scratch).output().unwrap().into();
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0, "the scratch tree was left behind");
    run
}

#[test]
fn the_built_in_race_loses_nothing_and_the_story_is_told() {
    let shown = demo(&Root::with(&[]), &[]).exits(0).stdout;
    assert!(shown.contains("each agent pauses 5 ms"), "{shown}");
    let row = shown.lines().find(|line| line.starts_with("fileward")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>()[1..5], ["203", "203", "0", "0"]);
    let state_after = |event: &str| shown.lines().find(|line| line.contains(event)).unwrap();
    assert!(state_after("refused as stale: bob").ends_with("port=81 debug=off"));
    assert!(state_after("it is merged").ends_with("port=82 debug=on"));
    assert!(state_after("undoes").ends_with("port=82 debug=off"));
    let last: Vec<_> =
        shown.lines().rev().take(6).map(|line| line.rsplit("  ").next().unwrap()).collect();
    assert_eq!(
        last.join(" "),
        "+port=81 -port=80 bob: Move to port 81 +debug=on -debug=off ann: Turn on debugging"
    );
}

#[test]
fn a_real_tree_is_copied_and_never_changed() {
    let root = Root::with(&[("../outside", "a line outside of the tree\n")]);
    let files: [(&str, &[u8]); 6] = [
        ("src/crlf.c", b"int first_line;\r\nint second_line;\r\n"),
        ("latin1.txt", b"caf\xe9\nthe only plain line"),
        ("read-only.txt", b"a line that nobody may change\n"),
        ("binary", b"\0a line in a binary file\n"),
        ("repeats.txt", b"the very same line\nthe very same line\n"),
        ("empty", b""),
    ];
    files.iter().for_each(|(path, bytes)| root.write(path, bytes));
    fs::set_permissions(root.path().join("read-only.txt"), fs::Permissions::from_mode(0o444))
        .unwrap();
    for (link, target) in [("link", "../outside"), ("loop", "."), ("dangling", "nowhere")] {
        symlink(target, root.path().join(link)).unwrap();
    }

    let report = demo(&root, &["--from=.", "--json", "--no-sync", "--pause=0s"]).exits(0).json();
    assert_eq!(report["files"], 3);
    assert_eq!(report["pause_ms"], 0.0);
    assert_eq!(report["fileward"]["kept"], 203);
    assert!(report["fileward"]["actors_spawned"].as_u64() >= Some(3));
    for (path, bytes) in files {
        assert_eq!(fs::read(root.path().join(path)).unwrap(), bytes);
    }
    assert!(!root.path().join(".fileward").exists());
}

#[test]
fn a_tree_with_nothing_to_edit_is_refused() {
    let root = Root::with(&[]);
    demo(&root, &["--from=."]).exits(1).says("no text file");
    demo(&root, &["--from=missing"]).exits(1).says("missing");
}
