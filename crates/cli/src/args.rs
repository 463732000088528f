//! The one definition of the command line.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{
    Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser,
};
use clap_complete::Shell;
use fileward::{Against, HardLinks, OnStale, Policy};

pub const SESSION_VARIABLE: &str = "FILEWARD_SESSION";
pub const NO_HISTORY_VARIABLE: &str = "FILEWARD_NO_HISTORY";

const EXAMPLES: &str = "\
Examples:
  fileward demo
  fileward --session ann read src/app.ts
  fileward --session ann edit src/app.ts --old 'debug: false' --new 'debug: true'
  fileward --session ann undo
  fileward --session ann commit -m 'Turn on debugging'
  fileward lock src/app.ts -- prettier --write src/app.ts
  fileward --root ~/project mcp

Exit status: 0 done, 1 refused or failed, 2 usage, 3 stale or conflict.";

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

/// Reads and edits files for coding agents that work at the same time, and loses nothing
#[derive(Parser)]
#[command(name = "fileward", bin_name = "fileward", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    #[arg(skip)]
    pub roots: Vec<PathBuf>,
    #[arg(skip)]
    pub policy: Policy,
    #[arg(skip)]
    pub has_session_flag: bool,
    /// The agent whose reads and changes these are
    #[arg(long, global = true, value_name = "NAME", env = SESSION_VARIABLE, hide_env_values = true)]
    session: Option<String>,
    /// What happens to a change when the file differs from what the session read [default: merge
    /// for `mcp`, else reject]
    #[arg(long, global = true, value_name = "MODE")]
    #[arg(value_parser = choice([("reject", OnStale::Reject), ("merge", OnStale::Merge)]))]
    pub on_stale: Option<OnStale>,
    /// What happens to a change of a file that has a hard link outside the roots
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        value_name = "MODE",
        default_value = "refuse"
    )]
    #[arg(value_parser = choice([("refuse", HardLinks::Refuse), ("keep", HardLinks::Keep), ("split", HardLinks::Split)]))]
    pub hard_links: HardLinks,
    /// Allow changes to files that were not read first
    #[arg(long, global = true)]
    pub no_read_check: bool,
    /// Do not wait for the disk: faster, but a power cut may lose recent changes
    #[arg(long, global = true)]
    pub no_sync: bool,
    /// Keep no file content in the store, and so no undo
    #[arg(long, global = true, env = NO_HISTORY_VARIABLE)]
    #[arg(value_parser = clap::builder::FalseyValueParser::new())]
    pub no_history: bool,
    /// Print the result or the error as a JSON object
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub limits: LimitOptions,
}

impl Options {
    /// An empty name is none, so that `FILEWARD_SESSION= fileward ...` works as in other tools.
    pub fn session(&self) -> Option<&str> {
        self.session.as_deref().filter(|name| !name.is_empty())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// The largest file to read or write [default: 256MiB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    pub max_file_size: Option<ByteSize>,
    /// The largest request, patch or standard input [default: 64MiB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    pub max_request_size: Option<ByteSize>,
    /// The largest reply of the MCP server, from 1KB [default: 30KB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    #[arg(value_parser = reply_size)]
    pub max_reply_size: Option<ByteSize>,
    /// The most edits, hunks or files in one call [default: 10000]
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    pub max_edits: Option<usize>,
    /// The most calls accepted and not yet answered [default: 16384]
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    pub max_pending_calls: Option<usize>,
    /// The most text in all pending calls [default: 256MiB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    pub max_pending_size: Option<ByteSize>,
    /// The most named sessions open at once [default: 10000]
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    pub max_sessions: Option<usize>,
    /// How long a call waits for its files [default: 30s]
    #[arg(long, global = true, hide_short_help = true, value_name = "TIME")]
    #[arg(value_parser = humantime::parse_duration)]
    pub wait: Option<Duration>,
    /// The memory for texts that diffs and merges need [default: 16MiB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    pub cache_size: Option<ByteSize>,
    /// The size at which the history drops its oldest entries [default: 256MiB]
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE")]
    pub history_size: Option<ByteSize>,
    /// The age at which the history drops an entry [default: 7days]
    #[arg(long, global = true, hide_short_help = true, value_name = "TIME")]
    #[arg(value_parser = humantime::parse_duration)]
    pub history_age: Option<Duration>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Put fileward under the file and shell tools of this project's coding agents
    #[command(after_help = crate::init::EXAMPLES)]
    Init(crate::init::Init),
    /// Race agents on a scratch tree, with plain writes and through fileward
    Demo(Demo),
    #[command(flatten)]
    Operation(Operation),
    #[command(flatten)]
    Authorship(Authorship),
    /// Run a formatter or a script while the files are locked
    #[command(after_help = "Example:\n  fileward lock src/main.rs -- rustfmt src/main.rs")]
    Lock(Lock),
    /// Run a command, and record what it changed as one change that can be undone
    #[command(after_help = "Example:\n  fileward --session ann run -- cargo fmt")]
    Run(Run),
    /// Print changes as they happen, one line or one JSON object each
    #[command(after_help = "Example:\n  fileward --session ann watch --only-read --outside")]
    Watch(Watch),
    /// Serve the operations over MCP on standard input and output
    Mcp {
        /// Give each reply as `structuredContent` too, and list the tools' output schemas
        #[arg(long)]
        structured: bool,
    },
    /// Answer one event of a host that `init` has set up, on standard input and output
    Hook(crate::hook::Hook),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page
    Man,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Authorship {
    /// Print the session's uncommitted work alone, as a patch against HEAD
    Diff {
        /// Only these files and folders
        paths: Vec<PathBuf>,
    },
    /// Commit exactly that patch, and leave everyone else's work as it is
    #[command(after_help = "Example:\n  fileward --session ann commit -m 'Sort the imports' src/")]
    Commit {
        /// The message; each further one is a paragraph of its own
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
    /// Only the files that the session has read, and its own changes
    #[arg(long)]
    pub only_read: bool,
    /// Also what other programs write, except in files that git ignores
    #[arg(long)]
    pub outside: bool,
    /// Start with the history's changes after this one; 0 for all of them
    #[arg(long, value_name = "CHANGE")]
    pub after: Option<u64>,
}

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
    /// Replace text in a file: all edits land, or none
    #[command(after_help = EDIT_EXAMPLES)]
    Edit(Edit),
    /// Create or replace a file with the text on standard input
    #[command(after_help = WRITE_EXAMPLES)]
    Write {
        /// The file
        path: PathBuf,
        /// Replace the file whatever it holds
        #[arg(long, conflicts_with = "if_version")]
        force: bool,
        /// Store the input exactly, instead of keeping the file's BOM, encoding and line endings
        #[arg(long)]
        verbatim: bool,
        #[command(flatten)]
        change: FileChange,
    },
    /// Apply a unified diff or a "*** Begin Patch" patch: all files change, or none
    #[command(after_help = PATCH_EXAMPLES)]
    Patch {
        /// The patch; - is standard input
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
        /// Only changes after a change id, in a duration such as 30m, or from a time such as 14:30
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
    /// Take back changes, all or none, keeping later changes to other lines
    Undo {
        /// Their ids in the history [default: the session's newest change]
        #[arg(value_name = "CHANGE", conflicts_with_all = ["since", "note"])]
        changes: Vec<u64>,
        /// The session's changes after a change id, in a duration such as 30m, or from a time
        #[arg(long, value_name = "WHEN")]
        since: Option<fileward::When>,
        /// The session's changes that have this note
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Also take back this file or folder, which only happened to change while a command ran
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
    /// If the text occurs several times, a line of the one that is meant; one for each --old
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub line: Vec<usize>,
    /// Store the new text exactly, even a NUL or a comment like "rest of code unchanged"
    #[arg(long)]
    pub verbatim: bool,
    /// Match each edit in the outcome of the one before, or all in the original text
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

#[derive(Args)]
pub struct Lock {
    /// The files to hold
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
    /// Only note the files before this shell command line, which you run yourself, and print an id
    #[arg(long, value_name = "LINE", conflicts_with_all = ["after", "command", "note"])]
    pub before: Option<String>,
    /// With --before: the id to use
    #[arg(long, value_name = "ID", conflicts_with_all = ["after", "command"])]
    pub id: Option<String>,
    /// With --before: how long the command's end is waited for [default: 15min]
    #[arg(long, value_name = "TIME", conflicts_with_all = ["after", "command"])]
    #[arg(value_parser = humantime::parse_duration)]
    pub expires: Option<Duration>,
    /// Only record what has changed since the --before with this id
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
    /// How many edits they make between them
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub edits: u32,
}

impl Cli {
    pub fn from_process() -> clap::error::Result<Self> {
        let matches = definition().try_get_matches()?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.options.has_session_flag =
            matches.value_source("session") == Some(ValueSource::CommandLine);
        let levels = [Some(&matches), matches.subcommand().map(|(_, matches)| matches)];
        for level in levels.into_iter().flatten() {
            cli.options.roots.extend(level.get_many("root").into_iter().flatten().cloned());
            for (name, _, add) in RULES {
                let globs = level.get_many(name).into_iter().flatten().cloned();
                cli.options.policy = globs.fold(cli.options.policy, add);
            }
        }

        if let Command::Operation(Operation::Edit(Edit { old, new, line, .. })) = &cli.command {
            let (old, lines) = (old.len(), (!line.is_empty()).then_some(("--line", line.len())));
            let mut paired = [("--new", new.len())].into_iter().chain(lines);
            if let Some((flag, count)) = paired.find(|(_, count)| *count != old) {
                let message = format!(
                    "each --old needs one {flag}, but got {old} --old and {count} {flag}\n"
                );
                return Err(clap::Error::raw(ErrorKind::WrongNumberOfValues, message));
            }
        }
        Ok(cli)
    }
}

/// An option that adds a rule to the policy, and its help.
type Rule = (&'static str, &'static str, fn(Policy, String) -> Policy);

const RULES: [Rule; 4] = [
    (
        "deny-read",
        "Forbid reading and changing these files, written as in .gitignore",
        Policy::deny_read,
    ),
    ("deny-change", "Forbid changing these files", Policy::deny_change),
    ("allow-read", "Forbid reading and changing all other files", Policy::allow_read),
    ("allow-change", "Forbid changing all other files", Policy::allow_change),
];

/// The options that may be repeated are not global, because then their uses after the command
/// would replace those before.
fn definition() -> clap::Command {
    let root = Arg::new("root")
        .long("root")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help_heading("Global options")
        .display_order(0)
        .help(
            "A folder that paths may lead into; may be repeated [default: the git work tree, or .]",
        );
    let rules = RULES.map(|(name, help, _)| {
        let rule = Arg::new(name).long(name).value_name("GLOB").action(ArgAction::Append);
        rule.help(help).help_heading("Policy (each may be repeated)").hide_short_help(true)
    });
    Cli::command()
        .arg(&root)
        .args(&rules)
        .mut_subcommands(|command| command.arg(&root).args(&rules))
}

/// Whether a command line that could not be parsed has `--json` among its own options.
pub fn asks_for_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "fileward", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// One page for everything: the global options, then a section for each command.
pub fn man_page() -> io::Result<String> {
    let mut page = Vec::new();
    let definition = definition();
    clap_mangen::Man::new(definition.clone()).render(&mut page)?;
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let man = clap_mangen::Man::new(command.clone().bin_name(format!("fileward {name}")));
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section)
            .replace(".SH SYNOPSIS", &format!(".SH \"FILEWARD {}\"", name.to_uppercase()))
            .replace(".SH OPTIONS\n", "");
        page.extend(section.into_bytes());
    }
    Ok(String::from_utf8_lossy(&page).into_owned())
}

/// A parser for an enum of the library, which knows nothing of clap.
fn choice<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let value = move |given: String| {
        choices.into_iter().find(|(name, _)| *name == given).unwrap_or(choices[0]).1
    };
    PossibleValuesParser::new(choices.map(|(name, _)| name)).map(value)
}

fn reply_size(text: &str) -> Result<ByteSize, String> {
    let size: ByteSize = text.parse()?;
    if size < ByteSize::kb(1) { Err("a reply needs at least 1KB".into()) } else { Ok(size) }
}

fn path_and_version(text: &str) -> Result<(String, String), &'static str> {
    let (path, version) = text.rsplit_once('=').ok_or("expected PATH=VERSION")?;
    Ok((path.into(), version.into()))
}
