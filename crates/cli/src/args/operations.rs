//! The arguments of `read`, `edit`, `write`, `patch`, `status`, `history` and `undo`.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use fileward::Against;

use super::choice;

const EDIT_EXAMPLES: &str = r#"Examples:
  fileward edit app.ts --old 'port = 80' --new 'port = 8080'
  fileward edit app.ts --old colour --new color --all --dry-run
  echo '{"path": "app.ts", "edits": [{"old_string": "a", "new_string": "b"}]}' |
    fileward edit --request -"#;

const WRITE_EXAMPLES: &str = "\
Examples:
  echo hello | fileward write notes/new.txt
  fileward write app.conf --force < app.conf.default";

const PATCH_EXAMPLES: &str = "\
Example:
  fileward patch <<'EOF'
  *** Begin Patch
  *** Update File: app.ts
  @@
  -port = 80
  +port = 8080
  *** Delete File: old.ts
  *** End Patch
  EOF";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Operation {
    /// Print a text file, or some of its lines
    Read {
        /// The file
        path: PathBuf,
        /// The first line to print, from 1
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        offset: Option<u64>,
        /// The character of that line to start at, from 1
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        column: Option<u64>,
        /// Start each line with its number and a tab
        #[arg(long)]
        line_numbers: bool,
        /// The most lines to print
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        limit: Option<u64>,
        #[command(flatten)]
        encoding: Encoding,
    },
    /// Replace text in a file; if any edit fails, none is applied
    #[command(after_help = EDIT_EXAMPLES)]
    Edit(Edit),
    /// Create or replace a file with the text on standard input
    #[command(after_help = WRITE_EXAMPLES)]
    Write {
        /// The file
        path: PathBuf,
        /// Replace the file even if it was not read, or has changed since
        #[arg(long, conflicts_with = "if_version")]
        force: bool,
        /// Store the input exactly, instead of keeping the file's BOM, encoding and line endings
        #[arg(long)]
        verbatim: bool,
        #[command(flatten)]
        change: FileChange,
    },
    /// Apply a unified diff or a "*** Begin Patch" patch; if any file fails, none is changed
    #[command(after_help = PATCH_EXAMPLES)]
    Patch {
        /// The file that holds the patch; - is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Change PATH only if it has this version; may be repeated
        #[arg(long, value_name = "PATH=VERSION", value_parser = path_and_version)]
        if_version: Vec<(String, String)>,
        /// Store the added lines exactly, even a NUL or a comment like "rest of code unchanged"
        #[arg(long)]
        verbatim: bool,
        #[command(flatten)]
        note: Note,
        #[command(flatten)]
        dry: DryRun,
    },
    /// List who has uncommitted work; with a session, the files that changed since it read them
    Status,
    /// List changes, newest first
    History {
        /// Only changes to this file
        path: Option<PathBuf>,
        /// Only changes by this session
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// Only changes since a change id, a duration ago such as 30m, or a time such as 14:30
        #[arg(long, value_name = "WHEN")]
        since: Option<fileward::When>,
        /// Only the change with this id
        #[arg(long, value_name = "ID")]
        change: Option<u64>,
        /// The most changes to list
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
        /// Show each change's diff; with a path, only that file's
        #[arg(long)]
        diff: bool,
    },
    /// Take back one or more changes, and keep later changes to other lines
    Undo {
        /// The ids of the changes, as `history` lists them [default: the session's newest change]
        #[arg(value_name = "CHANGE", conflicts_with_all = ["since", "note"])]
        changes: Vec<u64>,
        /// Take back the session's changes since a change id, a duration ago such as 30m, or a time
        #[arg(long, value_name = "WHEN")]
        since: Option<fileward::When>,
        /// Take back the session's changes that have this note
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Also take back this file or folder, if it changed during a `run` but nothing ties it to
        /// the session
        #[arg(long, value_name = "PATH")]
        include: Vec<PathBuf>,
        #[command(flatten)]
        dry: DryRun,
    },
}

#[derive(Args)]
pub struct Edit {
    /// The file
    #[arg(required_unless_present = "request")]
    pub path: Option<PathBuf>,
    /// The text to replace, which must occur once; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "request")]
    pub old: Vec<String>,
    /// The text to put in its place, one for each --old
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "request")]
    pub new: Vec<String>,
    /// Replace every occurrence
    #[arg(long)]
    pub all: bool,
    /// If the text occurs several times, the line number of the one to replace; one for each --old
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub line: Vec<usize>,
    /// Store the new text exactly, even a NUL or a comment like "rest of code unchanged"
    #[arg(long)]
    pub verbatim: bool,
    /// Match each edit in the outcome of the previous one, or all in the original text [default:
    /// previous]
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = choice([("previous", Against::Previous), ("original", Against::Original)]))]
    pub against: Option<Against>,
    /// Take the edit tool's JSON arguments from this file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["path", "old", "new", "all", "line"])]
    pub request: Option<PathBuf>,
    #[command(flatten)]
    pub change: FileChange,
}

#[derive(Args)]
pub struct FileChange {
    /// Change the file only if it has this version, which `read --json` gives
    #[arg(long, value_name = "VERSION")]
    pub if_version: Option<String>,
    #[command(flatten)]
    pub encoding: Encoding,
    #[command(flatten)]
    pub note: Note,
    #[command(flatten)]
    pub dry: DryRun,
}

#[derive(Args)]
pub struct Note {
    /// A few words on the change's purpose, which other agents and the history show
    #[arg(long = "note", id = "note", value_name = "TEXT")]
    pub text: Option<String>,
}

#[derive(Args)]
pub struct Encoding {
    /// The encoding of a file that is neither UTF-8 nor has a BOM, such as windows-1252
    #[arg(long = "encoding", id = "encoding", value_name = "NAME")]
    pub label: Option<String>,
}

#[derive(Args)]
pub struct DryRun {
    /// Print the diff and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn path_and_version(text: &str) -> Result<(String, String), &'static str> {
    let (path, version) = text.rsplit_once('=').ok_or("expected PATH=VERSION")?;
    Ok((path.into(), version.into()))
}
