//! Checks whether another process is running.

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// Whether a process has this id. It may be another user's.
pub(crate) fn is_running(id: u32) -> bool {
    let id = id.try_into().ok().and_then(Pid::from_raw);
    id.is_some_and(|id| matches!(test_kill_process(id), Ok(()) | Err(Errno::PERM)))
}
