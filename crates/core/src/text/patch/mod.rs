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
//! `reader` takes off what wraps a patch, and `parse` and `unified` read the two formats. Both get
//! their hunks from `hunk`, and `apply` places those in a file.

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
