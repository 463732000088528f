//! `fileward run`.

use fileward_tests::{Root, Run, binary, sh};

fn repository() -> Root {
    let root = Root::with(&[("f", "a\n"), ("g", "g\n")]);
    sh(&root, "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm first");
    root
}

/// Runs a script as ann. In it, `$0` is fileward.
fn run(root: &Root, script: &str) -> Run {
    root.run(&["--session=ann", "run", "--", "sh", "-c", script, binary().to_str().unwrap()])
}

fn authors(root: &Root) -> String {
    let history = root.run(&["history", "--json"]).json();
    let changes = history["changes"].as_array().unwrap().iter();
    changes.map(|it| it["by"].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_commands_output_and_status_are_passed_on() {
    let root = repository();
    let failed = run(&root, "echo out; echo err >&2; echo b > f; exit 42").exits(42);
    assert_eq!([failed.stdout, failed.stderr], ["out\n", "err\n"]);
    run(&root, "echo h > g; kill -KILL $$").exits(137);
    root.run(&["run", "--", "./missing"]).exits(127).says("./missing");
    root.run(&["run"]).exits(2);
    let json = root.run(&["run", "--json", "--", "cat", "f"]).exits(0).says("\"files\":[]");
    assert_eq!(json.stdout, "b\n");
    assert_eq!(authors(&root), "ann ann");
}

#[test]
fn a_signal_goes_to_the_command_which_is_still_recorded() {
    let root = repository();
    run(&root, "echo b > f; kill -TERM $PPID; exec sleep 60").exits(143);
    assert_eq!(authors(&root), "ann");
}

#[test]
fn it_says_whose_work_git_wiped_and_undo_brings_that_back() {
    let root = repository();
    root.run(&["--session=bob", "run", "--", "sed", "-i", "s/a/bob/", "f"]).exits(0);
    run(&root, "git checkout -q .").exits(0).says("work of bob in f");
    root.run(&["--session=ann", "undo"]).exits(0);
    assert_eq!(root.read("f"), "bob\n");
}

#[test]
fn a_fileward_inside_records_itself_and_stamps_move_along() {
    let root = repository();
    root.run(&["--session=ann", "read", "f"]).exits(0);
    run(&root, "$0 --session=bob --no-read-check edit g --old=g --new=h; echo b > f").exits(0);
    run(&root, "$0 edit f --old=b --new=c").exits(0);
    assert_eq!(authors(&root), "ann ann bob");
    assert_eq!(root.read("f"), "c\n");
    root.pipe("x", &["--session=ann", "write", "f"]).exits(1).says("partial_read");
}

#[test]
fn the_halves_work_from_separate_processes() {
    let root = repository();
    let id = root.run(&["--session=ann", "run", "--before", "rm f"]).exits(0).stdout;
    sh(&root, "rm f");
    let after = ["--session=ann", "run", "--after", id.trim(), "--note=gone", "--json"];
    assert_eq!(root.run(&after).exits(0).json()["files"][0]["attribution"], "own");
    root.run(&after).exits(1);
    assert!(root.run(&["history"]).stdout.contains("gone"));
    root.run(&["--session=ann", "undo"]).exits(0);
    assert_eq!(root.read("f"), "a\n");
}

#[test]
fn a_killed_run_is_recorded_by_the_next_with_no_author() {
    let root = repository();
    run(&root, "echo h > g").exits(0);
    assert_eq!(run(&root, "echo b > f; kill -KILL $PPID").status, None);
    root.run(&["--session=ann", "undo"]).exits(1).says("may be missing");
    run(&root, "true").exits(0);
    assert_eq!(authors(&root), "- ann");
}

#[test]
fn a_failure_to_record_is_said_and_stops_only_a_command_that_has_not_run() {
    let root = repository();
    run(&root, "echo '[' >> .git/config; exit 7").exits(7).says("is not recorded");
    run(&root, "touch ran").exits(1).says("was not run");
    assert!(!root.path().join("ran").exists());
    root.run(&["--no-history", "run", "--", "touch", "ran"]).exits(0).says("not recorded");
    assert!(root.path().join("ran").exists());
}
