//! What a scenario is made of.

use std::fmt;

use fileward::{NamedSessions, OnStale};

use crate::text::{Line, Splice, Text};

/// Few, so that calls collide.
pub const FILES: [&str; 4] = ["a", "b", "c", "folder/d"];
/// Ways to reach the root. `link` is a symbolic link to it.
pub const PREFIXES: [&str; 6] = ["", "", "", "./", "link/", "link/link/./"];

/// One of [`FILES`].
pub type File = &'static str;

/// How the instances of a scenario are built.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub on_stale: OnStale,
    pub named_sessions: NamedSessions,
    pub reap_at_once: bool,
    pub own_thread: bool,
    pub io_threads: usize,
    /// Some callers use a second instance on the same root, as another process would.
    pub two_instances: bool,
    /// Each change passes an async hook that accepts it.
    pub with_hook: bool,
    /// Calls go as actix messages.
    pub by_message: bool,
}

impl Setup {
    /// Whether `who` calls the second instance.
    pub fn is_second(self, who: Who) -> bool {
        self.two_instances
            && matches!(who, Who::Named("bob") | Who::Connection("shell") | Who::Stateless)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Named(&'static str),
    Connection(&'static str),
    Anonymous,
    Stateless,
}

impl Who {
    /// The name of the session. Only a caller that has one keeps stamps.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Named(label) | Self::Connection(label) => Some(label),
            Self::Anonymous | Self::Stateless => None,
        }
    }

    pub fn is_named(self) -> bool {
        matches!(self, Self::Named(_))
    }
}

/// One way to spell a file.
#[derive(Clone, Copy)]
pub struct Path {
    pub prefix: &'static str,
    pub file: File,
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix, self.file)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// What a version stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    pub text: Text,
    pub whole: bool,
    /// The content of the write whose refusal offered it.
    pub refused: Option<Text>,
    /// If a dry run gave it, what the file held then.
    pub shown_on: Option<Option<Text>>,
}

impl Meaning {
    pub fn new(text: Text, whole: bool) -> Self {
        Self { text, whole, refused: None, shown_on: None }
    }

    /// Whether it says that there was no file.
    pub fn is_missing(&self) -> bool {
        self.shown_on == Some(None)
    }
}

/// A version that a reply gave out.
#[derive(Clone, Debug)]
pub struct Version {
    pub token: String,
    pub meaning: Meaning,
    pub given_to: Who,
    /// A dry run gives a moved file's version under its new path, and it is passed back there.
    pub is_under_destination: bool,
}

#[derive(Clone, Debug)]
pub enum Deed {
    Edit(Vec<Splice>),
    /// An edit with empty old text.
    Fill(Text),
    Write(Text),
    Append(Line),
    /// An update that puts this line first.
    Update(Line),
    /// An update that panics.
    Panic,
    Section(Section),
}

/// A file's section of a patch.
#[derive(Clone, Debug)]
pub enum Section {
    Add(Text),
    Delete,
    Update { hunk: Option<Splice>, to: Option<Path> },
}

/// What a change does to one file.
#[derive(Clone, Debug)]
pub struct Part {
    pub path: Path,
    pub deed: Deed,
    pub version: Option<Version>,
}

impl Part {
    /// Where the file is afterwards.
    pub fn destination(&self) -> Path {
        match self.deed {
            Deed::Section(Section::Update { to: Some(to), .. }) => to,
            _ => self.path,
        }
    }
}

/// A change that was shown, with the versions that the dry run gave.
#[derive(Clone, Debug)]
pub struct DryRun {
    pub who: Who,
    pub parts: Vec<Part>,
    pub diff: String,
}

impl DryRun {
    pub fn for_real(&self) -> Request {
        Request::Change { parts: self.parts.clone(), dry_run: false }
    }
}

#[derive(Clone, Debug)]
pub enum Request {
    Read(Path),
    ReadPage {
        path: Path,
        offset: usize,
        limit: usize,
    },
    /// The parts share no file, and sections come first.
    Change {
        parts: Vec<Part>,
        dry_run: bool,
    },
    Status,
    Undo {
        change: Option<u64>,
        dry_run: bool,
    },
}

/// What the holder of a turn does.
#[derive(Clone, Debug)]
pub enum Inner {
    Call(Request),
    /// With its own I/O.
    Append(File, Line),
    /// With its own I/O.
    Remove(File),
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Return,
    Fail,
    Panic,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub paths: Vec<Path>,
    pub inner: Vec<Inner>,
    pub ending: Ending,
}

pub type ProposalId = u32;

#[derive(Clone, Debug)]
pub enum Work {
    Call(Request),
    /// Makes the change that a dry run showed.
    Apply(DryRun),
    Propose(ProposalId, Request),
    Commit {
        id: ProposalId,
        is_undo: bool,
    },
    /// Forks the caller's session to this one.
    Fork(Who),
    Turn(Turn),
}

impl Work {
    /// Whether a later call could come first. A call that waits for its session joins the queues
    /// late, and an undo looks at what is undone before it joins them.
    pub fn may_be_overtaken(&self) -> bool {
        matches!(
            self,
            Self::Call(Request::Status | Request::Undo { .. })
                | Self::Propose(_, Request::Undo { .. })
                | Self::Commit { is_undo: true, .. }
        )
    }
}

/// When a call's token is cancelled, or how long its timeout is.
#[derive(Clone, Copy, Debug)]
pub enum Stopping {
    Before,
    RightAfter,
    /// At the next [`Step::Cancel`].
    Later,
    Timeout {
        micros: u64,
    },
}

/// Closes `child`, and forks `parent` to it between calls of its own that are still in flight.
#[derive(Clone, Debug)]
pub struct Fork {
    pub parent: Who,
    pub child: Who,
    pub earlier: Vec<Request>,
    pub stopping: Option<Stopping>,
    pub later: Vec<Request>,
    /// Calls of the child that show its stamps.
    pub probes: Vec<Request>,
}

/// Makes calls while `holder` has all files locked, and stops some of them before it lets go.
#[derive(Clone, Debug)]
pub struct Blockade {
    pub holder: Who,
    pub who: Who,
    /// The first may be a default undo, which holds back the others.
    pub calls: Vec<(Request, Option<Stopping>)>,
}

/// A change by a program that takes no lock.
#[derive(Clone, Debug)]
pub struct Outside {
    pub file: File,
    pub text: Option<Text>,
    /// It comes between the load and the commit of an update that puts this line first.
    pub during_update: Option<Line>,
    /// The call with that update also appends this line to another file.
    pub beside: Option<(File, Line)>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Start {
        who: Who,
        work: Work,
        stopping: Option<Stopping>,
        dropped: bool,
    },
    /// Cancels the tokens that were left for later.
    Cancel,
    /// Drops a proposal.
    TurnDown(ProposalId),
    Fork(Fork),
    Blockade(Blockade),
    /// Waits for one answer, and leaves the other calls in flight.
    AwaitOldest,
    /// Waits for all calls, and compares the replies, the files and the history with the model.
    Settle,
    Outside(Outside),
    /// Until the next `Settle`, fails `count` system calls in a row after `after` good ones.
    Faults {
        after: u64,
        count: u64,
    },
    CloseSession(Who),
    /// Shuts down with calls in flight, and starts a new instance.
    Restart,
}
