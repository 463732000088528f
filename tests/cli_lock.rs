//! `fileward lock`.

use fileward_tests::{Holder, Root, Run, binary, terminate};

/// Runs a script in the lock of `f`, as ann. In it, `$0` is fileward.
fn in_lock(root: &Root, script: &str) -> Run {
    let fileward = binary();
    root.run(&["--session=ann", "lock", "f", "--", "sh", "-c", script, fileward.to_str().unwrap()])
}

#[test]
fn the_commands_status_is_passed_on() {
    let root = Root::with(&[("f", "a\n")]);
    assert_eq!(
        in_lock(&root, "echo out; echo err >&2; exit 42").exits(42).says("err").stdout,
        "out\n"
    );
    in_lock(&root, "kill -KILL $$").exits(137);
    root.run(&["lock", "f", "--", "./missing"]).exits(127).says("./missing");
    root.run(&["lock", "f", "--", "./f"]).exits(126).says("./f");
}

#[test]
fn arguments_reach_the_command_as_they_are() {
    let run = Root::with(&[]).run(&["lock", "f", "--", "printf", "%s|", "$HOME; *", "--json"]);
    assert_eq!(run.exits(0).stdout, "$HOME; *|--json|");
}

#[test]
fn others_wait_while_the_lock_is_held() {
    let root = Root::with(&[("f", "a\n")]);
    let edit = ["edit", "f", "--old=a", "--new=b", "--wait=20ms"];
    let holder = Holder::of(&root, "f");
    root.run(&edit).exits(1).says("(busy)");
    drop(holder);
    root.run(&edit).exits(0);
}

#[test]
fn a_child_fileward_works_inside_the_lock_and_only_there() {
    let root = Root::with(&[("f", "a\n"), ("g", "g\n")]);
    in_lock(&root, r#""$0" read f && "$0" edit f --old a --new b"#).exits(0);
    assert_eq!(root.read("f"), "b\n");
    assert_eq!(root.run(&["history", "--json"]).json()["changes"][0]["by"], "ann");
    in_lock(&root, r#"echo x | "$0" write g --force"#).exits(1).says("(invalid_request)");
}

#[test]
fn what_the_command_changed_can_be_undone() {
    let root = Root::with(&[("f", "a\n")]);
    in_lock(&root, "echo formatted > f").exits(0);
    root.run(&["--session=ann", "undo"]).exits(0);
    assert_eq!(root.read("f"), "a\n");
}

#[test]
fn a_signal_goes_to_the_command_and_the_lock_outlasts_it() {
    let root = Root::with(&[("f", "a\n")]);
    let script = "trap 'echo cleaned up > f; exit 7' TERM; echo held
        for tick in $(seq 600); do sleep 0.1; done";
    let holder = Holder::running(&root, "f", script);
    terminate(holder.pid());
    assert_eq!(holder.wait().code(), Some(7));
    assert!(root.run(&["history", "--diff"]).stdout.contains("+cleaned up"));
}

#[test]
fn the_token_of_an_ended_lock_passes_no_other_lock() {
    let root = Root::with(&[("a", "a\n"), ("sub/b", "old\n")]);
    let print = ["lock", "a", "sub/b", "--", "sh", "-c", r#"printf %s "$FILEWARD_TURN""#];
    let token = root.run(&print).exits(0).stdout;
    let edit = |served| -> Run {
        let mut edit = root.command(&[
            "--root",
            served,
            "--wait=20ms",
            "edit",
            "sub/b",
            "--old=old",
            "--new=new",
        ]);
        edit.env(fileward::TURN_VARIABLE, &token).output().unwrap().into()
    };
    let holder = Holder::of(&root, "sub/b");
    for served in [".", "sub"] {
        edit(served).exits(1).says("(busy)").says("another process held a lock on it");
    }
    drop(holder);
    edit("sub").exits(0);
}

#[test]
fn locks_inside_a_lock_exclude_each_other() {
    let root = Root::with(&[("f", "0\n")]);
    let script = r#"for n in $(seq 12); do
        "$0" lock f -- sh -c 'count=$(cat f); sleep 0.02; echo $((count + 1)) > f' &
    done; wait"#;
    in_lock(&root, script).exits(0);
    assert_eq!(root.read("f"), "12\n");
    assert_eq!(root.run(&["history"]).stdout.lines().count(), 1);
}

#[test]
fn an_undo_inside_a_lock_needs_an_id_and_is_recorded_as_an_undo() {
    let root = Root::with(&[]);
    root.pipe("old\n", &["write", "f"]).exits(0);
    root.run(&["--session=ann", "read", "f"]).exits(0);
    let edit = root.run(&["--session=ann", "--json", "edit", "f", "--old=old", "--new=new"]).json();
    in_lock(&root, r#""$0" undo"#).exits(1).says("Pass the id");
    assert_eq!(root.read("f"), "new\n");

    in_lock(&root, &format!(r#""$0" undo {}"#, edit["change"])).exits(0);
    root.run(&["--session=ann", "undo"]).exits(1).says("no change to undo");
    assert_eq!(root.read("f"), "old\n");
}

#[test]
fn the_token_does_not_grow_with_the_files() {
    let root = Root::with(&[]);
    let length = |files: usize| {
        let mut lock = root.command(&["lock"]);
        lock.args((0..files).map(|n| format!("f{n}"))).args([
            "--",
            "sh",
            "-c",
            r#"printf %s "$FILEWARD_TURN""#,
        ]);
        Run::from(lock.output().unwrap()).exits(0).stdout.len()
    };
    // Only the digits of its random numbers vary.
    assert!(length(500) < length(1) + 20);
}

#[test]
fn a_child_is_still_inside_after_it_has_removed_another_locked_files_folder() {
    let root = Root::with(&[("a/f", "a\n"), ("b/f", "b\n")]);
    let (script, fileward) = (r#"rm -r a; "$0" --wait=1s edit b/f --old=b --new=B"#, binary());
    root.run(&["lock", "a/f", "b/f", "--", "sh", "-c", script, fileward.to_str().unwrap()])
        .exits(0);
    assert_eq!(root.read("b/f"), "B\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_outlives_its_marker() {
    let root = Root::with(&[("f", "a\n")]);
    let script = r#"rm .fileward-*.turn
        outside() { env -u FILEWARD_TURN -u FILEWARD_SESSION "$0" --wait=20ms "$@" 2>&1 | grep -c '(busy)'; }
        outside edit f --old=a --new=lost; outside lock f -- true; outside read f
        echo x | outside write f --force
        "$0" --wait=5s --no-read-check edit f --old=a --new=b > /dev/null
        "$0" --wait=5s lock f -- sh -c 'echo c >> f'"#;
    assert_eq!(in_lock(&root, script).exits(0).stdout, "1\n".repeat(4));
    root.run(&["--wait=0s", "edit", "f", "--old=c", "--new=d"]).exits(0);
    assert_eq!(root.read("f"), "b\nd\n");
}
