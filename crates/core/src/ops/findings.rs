//! What a running call notes for its reply. `news` makes and words all of it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::hash::Hash;
use crate::text::names::Name;

/// What a call has found that its session may have to be told.
#[derive(Default)]
pub(crate) struct Findings {
    pub merges: Vec<Merge>,
    pub texts: Vec<ChangedText>,
    /// The files whose changes its refusal shows anyway.
    pub explained: Vec<Vec<u8>>,
    pub is_dry_run: bool,
    /// By path, what a dry run would leave in its files. `None` where it would leave no file.
    pub previews: HashMap<Vec<u8>, Option<Arc<Vec<u8>>>>,
}

/// A change that was merged into a file.
pub(crate) struct Merge {
    pub path: Vec<u8>,
    /// What the file holds after the call, and since when.
    pub left: (Hash, u64),
    /// Where the caller was not told of each change as it came: all that is different.
    pub summary: Option<String>,
    /// Each with a digest that tells it from others, and with its lines as they are now.
    pub unrecorded: Vec<(u64, Vec<Range<usize>>)>,
    pub nearby: Vec<Nearby>,
}

/// Another's change close to the caller's own.
pub(crate) struct Nearby {
    pub digest: u64,
    pub by: String,
    pub lines: Vec<Range<usize>>,
    pub hunk: String,
}

/// What a call has done to the text of one file.
pub(crate) struct ChangedText {
    pub path: Vec<u8>,
    /// The changed lines, before and after.
    pub sides: [Vec<u8>; 2],
    pub removed: Vec<Name>,
}
