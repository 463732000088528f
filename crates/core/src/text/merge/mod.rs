//! Makes a change in a file that has changed since, so that it lands in the code it was made in.
//!
//! A line diff of the two texts cannot say where that code went: it pairs up the look-alike lines
//! of moved and copied functions. So each run of changed lines is looked for on its own, and any
//! doubt about its place is a conflict.
//!
//! | module | job |
//! | --- | --- |
//! | `rebase` | an edit, a patch or a write on the text that was read, carried over to the file |
//! | `three_way` | merges a base, our text and theirs |
//! | `runs` | our change as runs of lines |
//! | `alignment` | which lines of the base are which lines of their text |
//! | `place` | where one run goes |
//! | `replace_all` | which matches of a `replace_all` are replaced now |
//! | `carry_over` | an undo, in the text that its session knows |
//! | `conflict` | what collided |

mod alignment;
mod carry_over;
mod conflict;
mod place;
mod rebase;
mod replace_all;
mod runs;
mod three_way;

pub use carry_over::carry_over;
pub use conflict::{Cause, Collision, Conflict};
pub use rebase::{Change, Rebased, Unmerged};
pub use three_way::merge;
