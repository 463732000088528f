//! Starts git in one work tree, and turns its failures into errors.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use crate::api::{Detail, Error, Result};
use crate::fs::{Disk, WorkTree, join_relative};
use crate::sys::path_bytes;

/// git sets these for its hooks. If fileward runs inside a hook, they could point its own git commands
/// at the wrong repository or index, so they are removed.
const LOCAL_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// A pipe can buffer this much on every system.
const PIPE_BYTES: usize = 16 << 10;

/// Runs git commands in one work tree.
pub(crate) struct Git {
    pub top: PathBuf,
    pub folder: PathBuf,
}

/// A git command that has not run yet.
pub(crate) struct Invocation {
    pub command: Command,
    name: String,
}

impl Git {
    /// Finds the work tree of the first root. Returns `None` if that root is not in one.
    pub fn of(disk: &Disk) -> Option<Self> {
        disk.work_tree().map(|WorkTree { top, git_folder }| Self { top, folder: git_folder })
    }

    /// Makes an absolute path relative to the top. Returns `None` if it is outside this work tree, or
    /// inside a nested one.
    pub fn name_of(&self, path: &Path) -> Option<Vec<u8>> {
        let name = path.strip_prefix(&self.top).ok()?;
        let mut folders = path.ancestors().skip(1).take_while(|folder| **folder != self.top);
        (!folders.any(|folder| folder.join(".git").exists())).then(|| path_bytes(name).into())
    }

    pub fn absolute(&self, name: &[u8]) -> PathBuf {
        join_relative(&self.top, name)
    }

    /// Prepares a git command that treats paths literally and takes no optional locks.
    pub fn command(&self, arguments: &[&str]) -> Invocation {
        let mut invocation = self.command_for_hooks(&[]);
        invocation.command.args(["--literal-pathspecs", "--no-optional-locks"]).args(arguments);
        Invocation { name: arguments[0].into(), ..invocation }
    }

    /// Prepares a git command without those two options, because the user's hooks would inherit them.
    pub fn command_for_hooks(&self, arguments: &[&str]) -> Invocation {
        let mut command = Command::new("git");
        command.current_dir(&self.top).args(arguments);
        for name in LOCAL_VARIABLES {
            command.env_remove(name);
        }
        Invocation { command, name: arguments.first().unwrap_or(&"").to_string() }
    }
}

impl Invocation {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn on_index(mut self, index: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", index);
        self
    }

    /// Starts the command. The input is written before any output is read, so a command that answers as it
    /// reads must get no more than [`PIPE_BYTES`].
    pub fn start(mut self, input: &[u8]) -> Result<Running> {
        let started = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = started.map_err(|cause| {
            Error::Io(
                Detail::new(format!(
                    "Cannot run git: {cause}. Install it, and put it on the PATH."
                ))
                .caused_by(cause),
            )
        })?;
        // The write fails if git has ended early, and then its exit status gives the reason.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        Ok(Running { child, name: self.name })
    }

    /// Runs the command and returns its output. A nonzero exit status is an error.
    pub fn run(self, input: &[u8]) -> Result<Vec<u8>> {
        self.start(input)?.output()
    }

    /// Runs a command that answers each line of its input. Long input is split over several
    /// processes, so that the pipes never fill up.
    pub fn run_on_lines(
        command: impl Fn() -> Self,
        lines: impl Iterator<Item = Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let (mut output, mut input, mut lines) = (Vec::new(), Vec::new(), lines.peekable());
        while let Some(line) = lines.next() {
            input.extend(line.into_iter().chain([b'\n']));
            if lines.peek().is_none_or(|next| input.len() + next.len() >= PIPE_BYTES) {
                output.extend(command().run(&std::mem::take(&mut input))?);
            }
        }
        Ok(output)
    }
}

/// A git command that has started.
pub(crate) struct Running {
    child: Child,
    name: String,
}

impl Running {
    /// Waits for the command to end, and leaves its exit status for the caller to judge.
    pub fn finish(self) -> Result<Output> {
        Ok(self.child.wait_with_output()?)
    }

    /// Waits for the command and returns its output. A nonzero exit status is an error.
    pub fn output(self) -> Result<Vec<u8>> {
        let output = self.child.wait_with_output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(output.stderr.trim_ascii());
        Err(Error::Io(Detail::new(format!("`git {}` failed: {said}", self.name))))
    }
}

/// Splits the output of a command that was run with `-z`.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
