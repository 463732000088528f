//! The synchronous core of fileward, with no actors and no async.
//! Depend on `fileward` instead: only what that crate re-exports is stable.
//!
//! Each module uses only those below it:
//!
//! | module | job |
//! | --- | --- |
//! | [`batch`] | runs the calls that waited for the same files: acquire, evaluate, commit, record |
//! | [`ops`] | one file for each operation |
//! | `engine`, `caller`, `told`, `terms`, `cache`, `blobs`, `feed` | the state of one instance, one session and one handle |
//! | `rules` | freshness, applying a change, undo and authorship, as pure functions |
//! | `git` | running git, for commits and for what HEAD has |
//! | `store` | the history and lasting stamps, in SQLite |
//! | `commit` | locks between processes, commits, the journal and recovery |
//! | `fs` | resolving paths and reading files |
//! | [`api`] | requests, results, errors and limits |
//! | [`text`] | matching, editing, diffs, merges and patches. Bytes in, bytes out |
//! | `sys` | system calls, and all that differs between systems |

pub mod api;
pub mod batch;
mod blobs;
mod cache;
mod caller;
mod commit;
mod engine;
mod feed;
mod fs;
mod git;
mod hash;
mod mode;
pub mod ops;
mod rules;
mod stamp;
mod store;
mod sys;
mod terms;
pub mod text;
mod told;
mod version;

pub use caller::{Caller, NamedSessions, Run};
pub use commit::LockToken;
pub use engine::{Engine, Options, Store, Transform};
pub use fs::{Key, Reason};
pub use rules::verdict::follow_verdict;
pub use stamp::Stamp;
pub use terms::{Terms, checked_note};

/// What the project's own fault tests and fuzzers need.
#[cfg(feature = "test-hooks")]
pub mod test_hooks {
    pub use crate::commit::parse_journal;
    pub use crate::sys::{Probe, Step};
    pub use crate::version::parse_for_fuzzing as parse_version;
}
