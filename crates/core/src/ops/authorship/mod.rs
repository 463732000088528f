//! Works out which session made which uncommitted change. These operations only read the history,
//! the files and git, so they do not wait in any file's queue.
//!
//! | module | job |
//! | --- | --- |
//! | `lineage` | collects a file's recorded changes, and follows it through its moves |
//! | `trace` | replays those changes into a [weave](crate::text::weave), which gives each line an author |
//! | `survey` | compares the weaves of some files with HEAD |
//! | `ancestors` | looks at earlier commits where HEAD alone leaves a line's author in doubt |
//! | `dependencies` | finds names that a session uses and only another's uncommitted work defines |
//! | `hit` | finds whose uncommitted lines a shell command has removed |
//! | `blobs` | stores the files of a commit in git |
//! | `diff`, `commit`, `blame`, `overview` | are the operations |

mod ancestors;
mod blame;
mod blobs;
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
