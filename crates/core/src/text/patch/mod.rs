//! Patches: unified diffs, and the `*** Begin Patch` format that OpenAI's models write.
//!
//! ```text
//! *** Begin Patch
//! *** Add File: notes.txt
//! +first line
//! *** Delete File: old.txt
//! *** Update File: app.py
//! *** Move to: main.py
//! @@ class App:
//! @@     def run(self):
//!          start()
//! -        wait()
//! +        serve()
//! *** End of File
//! *** End Patch
//! ```
//!
//! `reader` strips what surrounds a patch, such as a heredoc. `parse` and `unified` read the two
//! formats, and both use `hunk` to read the hunks. `apply` places those in a file. The text after
//! `@@` is called an *anchor*: it names a line above the hunk, such as the start of its function.

mod apply;
mod hunk;
mod parse;
mod reader;
mod section;
mod unified;

pub use apply::apply;
pub(super) use apply::apply_numbered;
#[cfg(test)]
pub(super) use apply::apply_with;
pub use hunk::Hunk;
pub use parse::parse;
pub use section::{Action, Patch, Section};
