//! Text logic: bytes in, bytes out, no I/O.
//!
//! Every `&[u8]` in the public functions is a file's bytes as they are on disk, with its BOM, line
//! endings and encoding. Two words are used throughout. A *tier* is one level of looseness in
//! matching old text: exact first, then ignoring trailing spaces, and so on. A *span* is a range of
//! the old bytes together with the range of the new bytes that replaced it.
//!
//! | module | job |
//! | --- | --- |
//! | `encoding`, `document` | a file's bytes as text, and a changed text as bytes again |
//! | `lines`, `endings` | finding lines; the endings that new lines take |
//! | `fold`, `search`, `indent`, `unicode` | the matching tiers |
//! | `candidates`, `condensed` | searching a large file for many old texts in one pass |
//! | `keep` | the file's own bytes where a loosely matched text is only repeated |
//! | `closest`, `invisible`, `placeholder`, `refusal` | saying why a change cannot be made |
//! | `span`, [`extent`], `splice` | where two texts differ; building one from the other |
//! | `outline` | the blocks of a text, by indentation |
//! | `edit`, `write`, [`patch`] | the ways to change a file |
//! | [`merge`] | making a change in a file that has changed since |
//! | `compare`, `diff`, `summary`, [`delta`] | finding, showing and storing differences |
//! | [`layout`] | the parts of a change that are formatting only |
//! | [`weave`] | who added and who removed each line that a file has had |
//! | `page` | reading part of a file as a stream |
//! | [`names`] | the names that a text defines and uses |

mod candidates;
mod closest;
mod compare;
mod condensed;
pub mod delta;
mod diff;
mod document;
mod edit;
mod encoding;
mod endings;
#[cfg(test)]
mod equivalence;
pub mod extent;
mod fold;
mod indent;
mod invisible;
mod keep;
pub mod layout;
mod lines;
pub mod merge;
pub mod names;
mod outline;
mod page;
pub mod patch;
mod placeholder;
mod refusal;
mod search;
mod span;
mod splice;
mod summary;
mod unicode;
pub mod weave;
mod write;

pub use compare::spans;
pub use diff::{DiffSide, diff};
pub use document::{Edited, Options, changed_lines, decode};
pub use edit::{Against, Edit, edit};
pub use encoding::{Encoding, encode};
pub use endings::{has_crlf, with_line_ends};
pub use extent::Extent;
pub use fold::loosely;
pub use page::{Page, PageRequest, Pager, json_len, json_prefix};
pub use placeholder::refuse as refuse_placeholder;
pub use refusal::Refusal;
pub use span::Span;
pub use summary::{changed_sides, hunks, touched_lines};
pub use write::write;
