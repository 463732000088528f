//! A scratch folder to run the binary in.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A work tree that is removed when dropped. Its parent is scratch too, for tests that leave it.
pub struct Root {
    path: PathBuf,
    _parent: TempDir,
}

impl Root {
    /// A root with these files, by path and content.
    pub fn with(files: &[(&str, &str)]) -> Self {
        Self::inside(&std::env::temp_dir(), files)
    }

    /// The same, somewhere below `folder`.
    pub fn inside(folder: &Path, files: &[(&str, &str)]) -> Self {
        let parent = TempDir::new_in(folder).unwrap();
        let path = parent.path().canonicalize().unwrap().join("root");
        // The default root is the enclosing work tree, which must not be one above the scratch.
        fs::create_dir_all(path.join(".git")).unwrap();
        let root = Self { path, _parent: parent };
        files.iter().for_each(|(path, content)| root.write(path, content));
        root
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file behind fileward's back.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The text of a file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    /// The binary with these arguments, in this folder, free of the caller's settings.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(crate::binary());
        command.args(arguments).current_dir(&self.path);
        let ours =
            ["FILEWARD_SESSION", "FILEWARD_LOG", "FILEWARD_NO_HISTORY", fileward::TURN_VARIABLE];
        let colours = ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"];
        for variable in ours.into_iter().chain(colours).chain(["CLAUDE_PROJECT_DIR"]) {
            command.env_remove(variable);
        }
        command
    }

    /// Runs the binary to its end, with no input.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs the binary to its end, with `input` on its standard input.
    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command that refuses its input may close it early.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap().into()
        })
    }
}

/// Runs a shell script in the root, asserts that it succeeds, and gives what it printed.
#[track_caller]
pub fn sh(root: &Root, script: &str) -> String {
    let output = Command::new("sh").args(["-c", script]).current_dir(root.path()).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// How a command ended.
#[derive(Debug)]
pub struct Run {
    /// The exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it printed on standard error.
    pub stderr: String,
}

impl Run {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Asserts that standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:#?}"))
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
