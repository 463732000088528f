//! The arguments of `diff`, `commit`, `blame`, `watch`, `lock`, `run` and `demo`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};

use super::operations::Note;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Authorship {
    /// Print only this session's uncommitted work, as a patch against HEAD
    Diff {
        /// Only these files and folders
        paths: Vec<PathBuf>,
    },
    /// Commit only this session's work, and leave everyone else's uncommitted
    #[command(after_help = "Example:\n  fileward --session ann commit -m 'Sort the imports' src/")]
    Commit {
        /// The commit message; if repeated, each one becomes a paragraph
        #[arg(short, long, required = true, value_name = "TEXT", allow_hyphen_values = true)]
        message: Vec<String>,
        /// Only these files and folders
        paths: Vec<PathBuf>,
    },
    /// Print who wrote each line of a file
    Blame {
        /// The file
        path: PathBuf,
    },
}

#[derive(Args)]
pub struct Watch {
    /// Print only the session's own changes, and changes to files that it has read
    #[arg(long)]
    pub only_read: bool,
    /// Also print what other programs write, except in files that git ignores
    #[arg(long)]
    pub outside: bool,
    /// First replay the history after this change id; 0 replays all of it
    #[arg(long, value_name = "CHANGE")]
    pub after: Option<u64>,
}

#[derive(Args)]
pub struct Lock {
    /// The files to lock
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub note: Note,
    /// The program and its arguments; no shell is involved
    #[arg(required = true, last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub note: Note,
    /// Run nothing: note the state of the files before you run this command line yourself, and
    /// print an id for --after
    #[arg(long, value_name = "LINE", conflicts_with_all = ["after", "command", "note"])]
    pub before: Option<String>,
    /// With --before: use this id instead of a generated one
    #[arg(long, value_name = "ID", conflicts_with_all = ["after", "command"])]
    pub id: Option<String>,
    /// With --before: how long to wait for the matching --after [default: 15min]
    #[arg(long, value_name = "TIME", conflicts_with_all = ["after", "command"])]
    #[arg(value_parser = humantime::parse_duration)]
    pub expires: Option<Duration>,
    /// Run nothing: record what has changed since the --before that printed this id
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    pub after: Option<String>,
    /// The program and its arguments; no shell is involved
    #[arg(required_unless_present_any = ["before", "after"], last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Demo {
    /// Race on a copy of this tree's text files instead of the built-in ones; DIR is not changed
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
    /// How many agents race
    #[arg(long, value_name = "N", default_value_t = 32)]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    pub agents: u32,
    /// How many edits they make in total
    #[arg(long, value_name = "N", default_value_t = 5_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub edits: u32,
    /// How long each agent pauses between reading a file and changing it, in both runs; this stands
    /// for the time that a model takes to write its edit
    #[arg(long, value_name = "TIME", default_value = "5ms")]
    #[arg(value_parser = humantime::parse_duration)]
    pub pause: Duration,
}
