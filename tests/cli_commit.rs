//! `diff`, `commit`, `blame` and `status` as commands.

use fileward_tests::{Root, sh};
use serde_json::json;

fn two_agents_in_one_file() -> Root {
    let root = Root::with(&[("src/f", "a\nb\nc\n")]);
    sh(
        &root,
        "git init -q && git config user.name t && git config user.email t@t && git add -A && git commit -qm first",
    );
    for (name, old) in [("ann", "a"), ("bob", "b")] {
        root.run(&[
            "--session",
            name,
            "--no-read-check",
            "edit",
            "src/f",
            "--old",
            old,
            "--new",
            name,
        ])
        .exits(0);
    }
    root
}

#[test]
fn each_session_diffs_and_commits_its_own_lines() {
    let root = two_agents_in_one_file();
    root.write("notes", "mine\n");
    assert_eq!(root.run(&["status"]).exits(0).stdout, "src/f\tbob\nsrc/f\tann\nnotes\t-\n");
    let blame = root.run(&["blame", "src/f", "--json"]).json();
    let authors = blame["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["line"], it["by"], it["change"].is_u64()]));
    assert_eq!(
        json!(Vec::from_iter(authors)),
        json!([[1, "ann", true], [2, "bob", true], [3, null, false]])
    );
    assert!(root.run(&["blame", "src/f"]).stdout.ends_with("\tbob\n3\t-\t-\tc\n"));

    let patch = root.run(&["--session=ann", "diff"]).exits(0).stdout;
    assert_eq!(patch, "--- a/src/f\n+++ b/src/f\n@@ -1,3 +1,3 @@\n-a\n+ann\n b\n c\n");
    root.run(&["diff"]).exits(1).says("--session");
    root.run(&["--session=ann", "commit"]).exits(2);
    root.run(&["--session=ann", "commit", "-m", "x", "notes"]).exits(1).says("no uncommitted work");
    let mut inside =
        root.command(&["--session=ann", "commit", "-m", "-first", "-m", "second", "."]);
    let made =
        fileward_tests::Run::from(inside.current_dir(root.path().join("src")).output().unwrap())
            .exits(0);
    assert_eq!(made.stdout.replace("  src/f", ""), sh(&root, "git rev-parse HEAD"));
    assert_eq!(
        sh(&root, "git log -1 --format=%B; git show HEAD:src/f"),
        "-first\n\nsecond\n\nann\nb\nc\n"
    );

    root.run(&[
        "--session=ann",
        "--no-read-check",
        "--on-stale=merge",
        "edit",
        "src/f",
        "--old=bob",
        "--new=x",
    ])
    .exits(0);
    root.run(&["--session=ann", "commit", "-m", "x"]).exits(3).says("by bob in change");
}

#[test]
fn the_next_commit_finishes_one_that_was_killed() {
    let root = two_agents_in_one_file();
    // The hook's grandparent is fileward, which has not updated the index yet.
    root.write(
        ".git/hooks/post-commit",
        "#!/bin/sh\nrm \"$0\"; kill -9 $(cut -d' ' -f4 /proc/$PPID/stat)\n",
    );
    sh(&root, "chmod +x .git/hooks/post-commit");
    assert_eq!(root.run(&["--session=ann", "commit", "-m", "ann"]).status, None);
    // Until then, a plain commit cannot take Ann's back.
    sh(&root, "! git commit -qm revert");
    root.run(&["--session=bob", "commit", "-m", "bob"]).exits(0);
    assert_eq!(sh(&root, "git log --format=%s; git status --porcelain"), "bob\nann\nfirst\n");
}
