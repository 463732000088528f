//! What a person's terminal is sent.

use std::fs::File;
use std::io::Read;

use fileward_tests::Root;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

const GREEN: &str = "\x1b[32m";

/// Runs a command with both outputs on a pseudo-terminal, and returns what arrived there.
fn on_terminal(root: &Root, arguments: &[&str], no_color: &str) -> String {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, []).unwrap(), flags, Mode::empty()).unwrap();
    let mut command = root.command(arguments);
    command.env("TERM", "xterm").env("NO_COLOR", no_color);
    let mut child = command.stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux reports the end as an error.
    let _ = File::from(ours).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

#[test]
fn content_and_names_send_no_control_characters() {
    let name = "\x1b]0;title\x07";
    let root = Root::with(&[(name, "a\x1b[2J\u{9b}2J\rb\tc\n")]);
    assert_eq!(on_terminal(&root, &["read", name], ""), "a\\u001b[2J\\u009b2J\\rb\tc\n");
    for arguments in [
        &["edit", name, "--old=c", "--new=d"][..],
        &["edit", name, "--old=a\x1b[2K", "--new=d"],
        &["history", "--diff"],
        &["read", "missing\x1b[2J"],
        &["read", name, "extra\u{9b}2J"],
    ] {
        let shown = on_terminal(&root, arguments, "1");
        let is_plain = shown.chars().all(|c| !c.is_control() || c == '\n' || c == '\t');
        assert!(is_plain && shown.contains('\\'), "{arguments:?} showed {shown:?}");
    }
    let json = on_terminal(&root, &["read", name, "--json"], "");
    assert!(!json.contains('\u{9b}'));
    let piped = root.run(&["read", name, "--json"]).json();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), piped);
}

#[test]
fn a_name_cannot_forge_a_line_of_the_history() {
    let root = Root::with(&[]);
    root.pipe("x", &["write", "f\n9  today  bob  g"]).exits(0);
    assert_eq!(on_terminal(&root, &["history"], "").lines().count(), 1);
}

#[test]
fn diffs_have_colour_only_on_a_terminal_that_wants_it() {
    let root = Root::with(&[("f", "a\n")]);
    assert!(!root.run(&["edit", "f", "--old=a", "--new=b"]).exits(0).stdout.contains('\x1b'));
    assert!(on_terminal(&root, &["history", "--diff"], "").contains(&format!("{GREEN}+b")));
    assert!(on_terminal(&root, &["history", "--diff"], "1").ends_with("\n-a\n+b\n"));
}

#[test]
fn a_supervisor_sees_colour_and_relative_times() {
    let root = Root::with(&[("f", "a\nb\n")]);
    for (name, old) in [("ann\x1b[2J", "a"), ("bob", "b")] {
        root.run(&[
            "edit",
            "f",
            "--no-read-check",
            "--session",
            name,
            "--old",
            old,
            "--new=x\x07",
            "--note=tidy",
        ])
        .exits(0);
    }
    for arguments in [&["blame", "f"][..], &["status"], &["history"]] {
        let shown = on_terminal(&root, arguments, "1");
        assert!(
            shown.contains("ann\\u001b")
                && shown.contains("bob")
                && !shown.contains(['\x1b', '\x07']),
            "{shown}"
        );
        assert!(shown.contains("just now") || shown.contains(" ago"), "{shown}");
        assert!(on_terminal(&root, arguments, "").contains("\x1b[2m"));
    }
}
