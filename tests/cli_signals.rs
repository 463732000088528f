//! The first signal lets a command finish or give up, and leaves nothing behind.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use fileward_tests::{Holder, Root, sh};
use rustix::process::{Pid, Signal, kill_process};

const SIGNALS: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

fn start(root: &Root, arguments: &[&str]) -> Child {
    root.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Sends the signal once `is_time`, and gives what the command said if that ended it.
fn interrupt(mut command: Child, signal: Signal, is_time: impl Fn() -> bool) -> Option<String> {
    while !is_time() {
        if command.try_wait().unwrap().is_some() {
            return None;
        }
    }
    kill_process(Pid::from_child(&command), signal).unwrap();
    let output = command.wait_with_output().unwrap();
    (output.status.signal() == Some(signal.as_raw()))
        .then(|| String::from_utf8(output.stderr).unwrap())
}

fn hidden_files(root: &Root) -> String {
    sh(root, "find . -name '.fileward-*'")
}

#[test]
fn a_patch_that_has_begun_is_finished() {
    for signal in SIGNALS {
        let root = Root::with(&[]);
        let names: Vec<_> = (0..300).map(|n| format!("f{n:03}")).collect();
        names.iter().for_each(|name| root.write(name, "old\n"));
        let sections: String =
            names.iter().map(|name| format!("*** Update File: {name}\n-old\n+new\n")).collect();
        root.write("../patch", format!("*** Begin Patch\n{sections}*** End Patch\n"));
        interrupt(start(&root, &["patch", "../patch"]), signal, || root.read("f000") == "new\n");
        assert!(names.iter().all(|name| root.read(name) == "new\n"));
        assert_eq!(hidden_files(&root), "");
    }
}

#[test]
fn a_command_that_waits_gives_up_and_takes_its_markers_away() {
    let root = Root::with(&[("a", "old\n"), ("z", "old\n")]);
    root.write("../patch", "*** Begin Patch\n*** Update File: a\n-old\n+new\n*** Update File: z\n-old\n+new\n*** End Patch\n");
    let _holder = Holder::of(&root, "z");
    let before = hidden_files(&root);
    for signal in SIGNALS {
        let patch = start(&root, &["--wait=1day", "patch", "../patch"]);
        let said = interrupt(patch, signal, || hidden_files(&root) != before);
        assert_eq!(said.unwrap(), "Interrupted. Nothing was changed.\n");
        let lock = start(&root, &["--wait=1day", "lock", "a", "z", "--", "rm", "a"]);
        assert!(interrupt(lock, signal, || hidden_files(&root) != before).is_some());
        assert_eq!([hidden_files(&root), root.read("a")], [&*before, "old\n"]);
    }
}
