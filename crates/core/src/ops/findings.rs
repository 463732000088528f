//! What a running call collects for the notices in its reply. The `news` module fills it in and
//! turns it into words.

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
    /// The files whose changes the call's refusal shows already, so that no notice repeats them.
    pub explained: Vec<Vec<u8>>,
    pub is_dry_run: bool,
    /// What a dry run would leave in each file, by path. The value is `None` if it would leave no
    /// file.
    pub previews: HashMap<Vec<u8>, Option<Arc<Vec<u8>>>>,
}

/// A change that was merged into a file.
pub(crate) struct Merge {
    pub path: Vec<u8>,
    /// The file's hash after the call, and the time from which it has that hash.
    pub left: (Hash, u64),
    /// A summary of everything that differs, for a caller that is not told of each change as it
    /// happens.
    pub summary: Option<String>,
    /// The changes that the history lacks. Each has a digest that identifies it, and its lines as
    /// they are numbered now.
    pub unrecorded: Vec<(u64, Vec<Range<usize>>)>,
    pub nearby: Vec<Nearby>,
}

/// Someone else's change close to the caller's own.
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
