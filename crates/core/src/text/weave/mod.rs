//! A weave: every line that a file has had, in one list, each with who added it and who removed it.
//!
//! Any combination of changes is then just a choice of lines. That is how one session's changes are
//! applied to HEAD without those of the others, even where they are on neighbouring lines.
//!
//! A *step* is one change of the file, and a *hunk* is one run of lines that a step changed. A
//! *revision* is the file at one moment, such as in a commit.
//!
//! | module | job |
//! | --- | --- |
//! | `tokens` | a file as lines, with its path and mode as lines of their own |
//! | `align` | finding a revision, such as HEAD's, in the weave |
//! | `replay` | entering a change |
//! | `settle` | the lines whose author depends on earlier commits |
//! | `uncommitted` | which lines are not in HEAD, whose they are, and what a session would commit |

mod align;
mod lines;
mod replay;
mod settle;
mod tokens;
mod uncommitted;

pub use lines::{Step, Weave};
pub use tokens::{Difference, Revision};
pub use uncommitted::{Share, Uncommitted};
