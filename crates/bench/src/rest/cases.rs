//! The operations that `rest` times, and the files that each needs.

use crate::client::Face;
use crate::output::count;
use crate::work::{KB, MB, Shape};

/// How an edit's old text differs from the file, and so which tier has to match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Exact,
    TrailingSpace,
    Typography,
    Indentation,
}

/// What a history is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Newest,
    /// The file whose only change is the oldest.
    OldestPath,
    /// The session whose only change is the oldest.
    OldestSession,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Read,
    Page,
    Write,
    Edit(Tier),
    NoMatch,
    /// One call that edits every lane.
    ManyEdits,
    Patch,
    UnifiedDiff,
    Merge,
    /// A merge after another session has swapped the edited function with a second one.
    MergeMoved,
    Undo,
    /// Takes back one change for each lane, chosen by their note.
    UndoTask,
    /// An edit under a policy with this many globs.
    Policy(usize),
    /// An edit that is proposed and then committed.
    Proposal,
    /// An edit, timed until a watcher has its event.
    Event,
    /// An edit after another session has changed all the other files, which the reply reports.
    News,
    /// An edit that calls a function which another session has just renamed.
    Names,
    Status,
    History(Query),
    Lock,
    /// Eight programs edit one file at once, and merge.
    Processes,
    /// Edits of an 8 KB file, while the case's own files are edited without a pause.
    Quiet,
}

/// Operations that share one set of files.
pub struct Case {
    pub operations: Vec<(&'static str, Operation)>,
    pub size: String,
    pub shape: Shape,
    /// How many changes the history has beforehand.
    pub changes: usize,
}

impl Case {
    pub fn runs_on(&self, operation: Operation, face: Face) -> bool {
        match (operation, face) {
            (Operation::Lock | Operation::Event | Operation::Proposal, Face::Mcp) => false,
            (Operation::Proposal, Face::Cli) => false,
            // Hundreds of processes at once would measure only the scheduler.
            (Operation::Quiet, Face::Cli) => self.shape.lanes_per_file <= 32,
            _ => true,
        }
    }
}

/// Every case, at `scale` times its usual size.
pub fn at_scale(scale: usize) -> Vec<Case> {
    use Operation::*;
    let case = |operations: &[_], size, shape| Case {
        operations: operations.into(),
        size,
        shape,
        changes: 0,
    };
    let counted = |number: usize, unit: &str| format!("{} {unit}", count(number as f64));
    let sized = |operations: &[_], shape: Shape| match shape.bytes {
        ..MB => case(operations, counted(shape.bytes / KB, "KB"), shape),
        _ => case(operations, counted(shape.bytes / MB, "MB"), shape),
    };
    let on_files = |operation, files| {
        let unit = if files == 1 { "file" } else { "files" };
        case(&[operation], counted(files, unit), Shape::files(files, KB))
    };
    let (usual, changes, in_flight) = (32 * KB * scale, 10_000 * scale, 32 * scale);
    let on_one_file = [
        ("read", Read),
        ("write", Write),
        ("edit, exact", Edit(Tier::Exact)),
        ("edit, trailing whitespace", Edit(Tier::TrailingSpace)),
        ("edit, typographic quotes", Edit(Tier::Typography)),
        ("edit, other indentation", Edit(Tier::Indentation)),
        ("edit, no match", NoMatch),
        ("undo", Undo),
        ("edit, proposed and committed", Proposal),
        ("edit, until its event arrives", Event),
    ];
    let queries = [
        ("history, newest", History(Query::Newest)),
        ("history of one file", History(Query::OldestPath)),
        ("history of one session", History(Query::OldestSession)),
    ];
    vec![
        sized(&on_one_file, Shape::single(usual)),
        sized(&[("read a page of 100 lines", Page)], Shape::single(MB * scale)),
        sized(&[("merge", Merge), ("merge into moved code", MergeMoved)], Shape::busy(2, usual)),
        sized(&[("one call with 1,000 edits", ManyEdits)], Shape::busy(1000, 10 * MB * scale)),
        case(
            &[("edit under a policy", Policy(10 * scale))],
            counted(10 * scale, "globs"),
            Shape::single(32 * KB),
        ),
        on_files(("edit with news of other files", News), 20 * scale),
        sized(&[("edit with a notice about a name", Names)], Shape::busy(2, usual)),
        case(
            &[("undo of a task in one file", UndoTask)],
            counted(10 * scale, "changes"),
            Shape::busy(10 * scale, 32 * KB),
        ),
        on_files(("undo of a task, one change in each file", UndoTask), 10 * scale),
        case(
            &[("unified diff of one file", UnifiedDiff)],
            counted(20 * scale, "hunks"),
            Shape::busy(20 * scale, usual),
        ),
        on_files(("unified diff", UnifiedDiff), 20 * scale),
        on_files(("patch", Patch), 200 * scale),
        on_files(("status", Status), 1000 * scale),
        Case { changes, ..case(&queries, counted(changes, "changes"), Shape::single(KB)) },
        on_files(("empty with_lock", Lock), scale),
        sized(&[("eight processes on one file", Processes)], Shape::busy(8, usual)),
        sized(&[("quiet file's edit, alone", Edit(Tier::Exact))], Shape::single(8 * KB * scale)),
        case(
            &[("quiet file's edit, beside a busy file", Quiet)],
            counted(in_flight, "in flight"),
            Shape::busy(in_flight, usual),
        ),
        sized(&[("quiet file's edit, beside a huge file", Quiet)], Shape::single(10 * MB * scale)),
    ]
}
