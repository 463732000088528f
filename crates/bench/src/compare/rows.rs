//! The rows of the comparison.

use crate::client::Face;
use crate::work::{KB, MB, Shape};

/// One kind of work.
pub struct Row {
    pub face: Face,
    pub work: &'static str,
    /// `None` for the start of a server, which edits nothing.
    pub shape: Option<Shape>,
    /// The values of `sync` for which fileward is also compared with the floor.
    pub beside_floor: &'static [bool],
}

impl Row {
    pub fn name(&self) -> String {
        format!("{}, {}", self.face.name(), self.work)
    }

    /// Whether a time for one call says more than a rate.
    pub fn is_latency(&self) -> bool {
        self.shape.is_none() || self.face == Face::Cli
    }
}

pub fn all() -> Vec<Row> {
    use Face::{Cli, Library, Mcp};
    let row = |face, work, shape| Row { face, work, shape, beside_floor: &[] };

    let (small, large) = (Some(Shape::single(8 * KB)), Some(Shape::single(MB)));
    let busy = Some(Shape::busy(32, 8 * KB));
    let files = |count| Some(Shape::files(count, 8 * KB));
    vec![
        row(Library, "one 8 KB file, 32 in flight", busy),
        row(Library, "one 1 MB file", large),
        row(Library, "64 files at once", files(64)),
        Row { beside_floor: &[true], ..row(Library, "8 KB, one at a time", small) },
        row(Mcp, "8 KB, one at a time", small),
        row(Mcp, "32 files at once", files(32)),
        row(Mcp, "one 1 MB file", large),
        row(Mcp, "one 8 KB file, 32 in flight", busy),
        row(Mcp, "start to first reply", None),
        Row { beside_floor: &[true, false], ..row(Cli, "one edit in a new process", small) },
    ]
}
