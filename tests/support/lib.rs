//! What the end-to-end tests share: a scratch root, the binary, and an MCP client.

mod holder;
mod mcp;
mod root;

use std::env;
use std::io::Write;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

pub use holder::Holder;
pub use mcp::{Client, body, error_code};
pub use root::{Root, Run, sh};

/// The `fileward` binary: `FILEWARD_BIN` if that is set, or else this package's own build of it.
///
/// Cargo builds a package's binaries before its tests, so that one is always there and current.
pub fn binary() -> PathBuf {
    env::var_os("FILEWARD_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let test = env::current_exe().expect("the path of this test");
        let mut candidates = test.ancestors().skip(1).map(|dir| dir.join("fileward-under-test"));
        candidates.find(|path| path.is_file()).expect("the binary in a folder above this test")
    })
}

/// Sends `SIGTERM` to a process that the test started.
pub fn terminate(pid: u32) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::TERM).unwrap();
}

/// Reports that the running test was skipped for lack of `need`. With `FILEWARD_TEST_ALL` set,
/// that fails the test.
pub fn skip(need: &str) {
    let report =
        format!("SKIPPED {}: it needs {need}\n", std::thread::current().name().unwrap_or("a test"));
    assert!(env::var_os("FILEWARD_TEST_ALL").is_none(), "{report}");
    // Past the test harness, which hides what a passing test prints.
    std::io::stderr().write_all(report.as_bytes()).unwrap();
}

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
