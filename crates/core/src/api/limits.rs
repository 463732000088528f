//! The limits on the size of requests, on waiting, and on the memory and disk that fileward uses.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The limits of one fileward instance. Start from [`Limits::default`] and set the fields that you
/// need. Each field's description ends with its default.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest file that is read or written: 256 MiB.
    pub file_bytes: usize,
    /// The most text in one request: 64 MiB.
    pub request_bytes: usize,
    /// The largest serialised reply of the JSON tools: 30,000 bytes. A reply may exceed a limit
    /// that is set below 1,000 bytes.
    pub reply_bytes: usize,
    /// The most edits, hunks or files in one call: 10,000.
    pub edits_per_call: usize,
    /// The most calls accepted and not yet answered: 16,384.
    pub pending_calls: usize,
    /// The most text in all pending calls together: 256 MiB.
    pub pending_bytes: usize,
    /// The most named sessions open at once: 10,000.
    pub sessions: usize,
    /// How long a call waits in its queue and for its lock: 30 seconds.
    pub wait: Duration,
    /// How long the hooks may take over one change: 30 seconds.
    pub hook_time: Duration,
    /// The memory for earlier texts of files, which diffs and merges need: 16 MiB.
    pub cache_bytes: usize,
    /// The size at which the history drops its oldest entries: 256 MiB.
    pub store_bytes: usize,
    /// The age at which the history drops an entry: 7 days.
    pub store_age: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 256 * MIB,
            request_bytes: 64 * MIB,
            reply_bytes: 30_000,
            edits_per_call: 10_000,
            pending_calls: 16_384,
            pending_bytes: 256 * MIB,
            sessions: 10_000,
            wait: Duration::from_secs(30),
            hook_time: Duration::from_secs(30),
            cache_bytes: 16 * MIB,
            store_bytes: 256 * MIB,
            store_age: Duration::from_secs(7 * 24 * 60 * 60),
        }
    }
}
