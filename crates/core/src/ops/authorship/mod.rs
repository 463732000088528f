//! Whose work is in the tree. These read the history and git, and wait in no file's queue.
//!
//! | module | job |
//! | --- | --- |
//! | `lineage` | a file's recorded changes, followed through its moves |
//! | `trace` | those changes as a [weave](crate::text::weave), back from the file as it is |
//! | `survey` | the weaves of some files, each beside what HEAD has of it |
//! | `ancestors` | what earlier commits had of those files, where HEAD leaves a doubt |
//! | `dependencies` | the names that a session's work uses and only another's defines |
//! | `hit` | whose uncommitted lines a shell command has removed |
//! | `diff`, `commit`, `blame`, `overview` | the operations |

mod ancestors;
mod blame;
mod commit;
mod dependencies;
mod diff;
mod hit;
mod lineage;
mod overview;
mod survey;
mod trace;

pub use blame::blame;
pub use commit::commit;
pub use diff::diff;
pub(super) use hit::{Overwritten, hit_authors};
pub use overview::overview;
