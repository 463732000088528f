//! Applies a change to a file that has changed since its author read it, so that it lands in the
//! same code that it was written for.
//!
//! A merge has three texts. The *base* is what the author read, *ours* is the base with the
//! author's change, and *theirs* is the file as it is now. A *run* is a group of adjacent lines
//! that our change replaces.
//!
//! A line diff of the base and theirs cannot say where some code went, because it pairs up the
//! similar lines of moved and copied functions. So each run is searched for on its own, and any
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
