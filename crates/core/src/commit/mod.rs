//! Changing files safely: locks between processes, commits, the journal and recovery.
//!
//! While a file is being changed, it has hidden files beside it, called siblings (see
//! `fs::Sibling`). The locks are `flock`s on those siblings, and no thread ever blocks on one. So a
//! dead owner holds up nobody, and a live one causes a `Failure::Retry`.
//!
//! | module | job |
//! | --- | --- |
//! | `single` | locks one file and replaces it by a rename |
//! | `locks`, `transaction` | locks several files, and changes all of them or none |
//! | `journal`, `recovery` | the record of a transaction, and taking an interrupted one back |
//! | `replace`, `late_writes` | the rename itself, which keeps the writes of programs that take no lock |
//! | `marker`, `lockfile` | what a call does about another's lock |
//! | `lease` | a lock that no process holds, and that ends by itself |
//! | `held` | tells an onlooker that a file is in the middle of a change |
//! | `name_locks` | keeps a lock in force when its markers are removed |
//! | `token` | lets a call in under the lock that it was made in |
//! | `waiters` | serves waiting processes in order |
//! | `claims`, `unrecorded` | a server's session names; changes that the history may lack |

mod attempt;
mod claims;
mod held;
mod journal;
mod late_writes;
mod lease;
mod lockfile;
mod locks;
mod marker;
mod name_locks;
mod outcome;
mod parallel;
mod recovery;
mod replace;
mod single;
mod token;
mod transaction;
mod unrecorded;
mod waiters;

pub(crate) use attempt::Attempt;
pub(crate) use claims::{Claim, Claims};
#[cfg(feature = "test-hooks")]
pub use journal::parse_for_fuzzing as parse_journal;
pub(crate) use lease::LEASE_MICROS;
pub(crate) use locks::FileLocks;
pub(crate) use outcome::{Committed, Identity, Rewrite, Wanted};
pub(crate) use single::{Locked, SingleLock};
pub use token::LockToken;
pub(crate) use unrecorded::Unrecorded;
