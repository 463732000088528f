//! Another process that holds a file's lock for as long as a test needs.

use std::io::{BufRead, BufReader};
use std::process::{Child, ExitStatus, Stdio};

use crate::Root;

/// A running `fileward lock`. Its command ends when this is dropped.
pub struct Holder(Child);

impl Holder {
    /// Returns once the lock of `path` is held.
    pub fn of(root: &Root, path: &str) -> Self {
        Self::running(root, path, "echo held; cat")
    }

    /// Runs a shell script in the lock of `path`, and returns once it has printed `held`.
    pub fn running(root: &Root, path: &str, script: &str) -> Self {
        let mut command = root.command(&["lock", path, "--", "sh", "-c", script]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "held\n");
        Self(child)
    }

    /// The process id of `fileward lock`.
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Waits for it to exit by itself, with the command's input still open.
    pub fn wait(mut self) -> ExitStatus {
        let _input = self.0.stdin.take();
        self.0.wait().unwrap()
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // This closes the command's input first.
        let _ = self.0.wait();
    }
}
