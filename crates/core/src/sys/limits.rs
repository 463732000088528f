//! The limits that the system sets for the process.

use rustix::process::{Resource, getrlimit};

/// How many descriptors may be open at once.
pub(crate) fn max_open_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
