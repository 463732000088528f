//! Tunes this process's open-file limit and allocator, and finds its ancestors.

use rustix::process::{Resource, getrlimit, setrlimit};

/// This is enough for the largest patch. A much higher limit would slow down a child process that
/// closes every possible descriptor.
const OPEN_FILES: u64 = 1 << 16;

/// Raises the soft limit on open files. It is usually 1,024, and every file in use holds a few
/// descriptors.
pub fn allow_many_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(OPEN_FILES);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        // A failure can be ignored: a call that then runs out of descriptors reports that itself.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Makes all threads share one heap. glibc would give each thread its own, and as cached texts move
/// between the I/O threads, each heap would grow to hold a good part of the cache.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "glibc has no safe way to set this")]
    // SAFETY: `mallopt` takes two integers, and no other thread has started yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// The ids of this process's parent, of that one's parent, and so on.
pub fn ancestors() -> Vec<u32> {
    let parent = std::os::unix::process::parent_id();
    std::iter::successors(Some(parent), |id| parent_of(*id).filter(|it| *it > 1)).collect()
}

#[cfg(target_os = "linux")]
fn parent_of(id: u32) -> Option<u32> {
    let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[cfg(not(target_os = "linux"))]
fn parent_of(id: u32) -> Option<u32> {
    let mut ps = std::process::Command::new("ps");
    let output = ps.args(["-o", "ppid=", "-p", &id.to_string()]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}
