//! `fileward watch`.

use std::io::{BufRead, BufReader, Lines, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Stdio};

use fileward_tests::{Root, terminate};
use serde_json::Value;

/// Starts a watch that has subscribed, as the replay of a first change shows.
fn watch(root: &Root, arguments: &[&str]) -> (Child, Lines<BufReader<ChildStdout>>) {
    root.pipe("x", &["--session=ann", "write", "first"]).exits(0);
    let mut command = root.command(&[&["watch", "--after=0"], arguments].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("first"));
    (child, lines)
}

#[test]
fn it_prints_a_line_for_each_change_until_its_reader_leaves() {
    let root = Root::with(&[]);
    let (child, mut lines) = watch(&root, &["--outside", "--deny-read=.env"]);
    root.pipe("x", &["write", ".env"]).exits(0);
    root.pipe("x", &["--session=bob", "write", "a", "--note=say x"]).exits(0);
    let listed = root.run(&["history", "a"]).stdout;
    assert_eq!(lines.next().unwrap().unwrap(), listed.trim_end());
    root.write("two\nlines", "");
    let line = lines.next().unwrap().unwrap();
    assert!(line.starts_with("outside  ") && line.ends_with("  two\\nlines"), "{line}");
    drop(lines);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn it_prints_json_for_what_a_session_has_read_until_a_signal() {
    let root = Root::with(&[("a", ""), ("b", "")]);
    root.run(&["watch", "--only-read"]).exits(1).says("session");
    let (mut child, mut lines) = watch(&root, &["--json", "--session=ann", "--only-read"]);
    root.run(&["--session=ann", "read", "b"]).exits(0);
    root.pipe("x", &["write", "--force", "a"]).exits(0);
    let written = root.pipe("x", &["--json", "write", "--force", "b"]).json();
    let event: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!((&event["id"], &event["paths"][0]), (&written["change"], &"b".into()));
    terminate(child.id());
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(child.stderr.unwrap().read(&mut [0]).unwrap(), 0);
}
