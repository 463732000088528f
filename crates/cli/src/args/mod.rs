//! The definition of the command line. The parser, `--help`, the man page and the completions are
//! all made from it.
//!
//! - `options` has the global options and the limits.
//! - `operations` has the arguments of the commands that read and change files.
//! - `commands` has the arguments of the other commands.
//! - `generated` renders the completions and the man page.

mod commands;
mod generated;
mod operations;
mod options;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{
    Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser,
};
use clap_complete::Shell;
use fileward::Policy;

pub use commands::{Authorship, Demo, Lock, Run, Watch};
pub use generated::{completions, man_page};
pub use operations::{Edit, Operation};
pub use options::{LimitOptions, NO_HISTORY_VARIABLE, Options, SESSION_VARIABLE};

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

/// Lets coding agents read and edit the same files at the same time, without losing an edit
#[derive(Parser)]
#[command(name = "fileward", bin_name = "fileward", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Set up this project's coding agents so that fileward guards their file and shell tools
    #[command(after_help = crate::init::EXAMPLES)]
    Init(crate::init::Init),
    /// Show what racing agents lose with plain writes, and what they keep through fileward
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
    /// Run the MCP server on standard input and output
    Mcp {
        /// Give each reply as `structuredContent` too, and list the tools' output schemas
        #[arg(long)]
        structured: bool,
    },
    /// Answer one event of a coding agent; the hooks that `init` installs call this
    Hook(crate::hook::Hook),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page
    Man,
}

impl Cli {
    pub fn from_process() -> clap::error::Result<Self> {
        // The help and the errors have to list all commands.
        let matches =
            named_commands().try_get_matches().or_else(|_| definition().try_get_matches())?;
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

/// An option that adds a rule to the policy: its name, its help, and the method that adds the rule.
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

/// The full command line.
fn definition() -> clap::Command {
    with_repeated_options(Cli::command())
}

/// The command line with only the commands that the arguments mention. clap copies every global
/// option into every command, which is a tenth of the time of a short command.
fn named_commands() -> clap::Command {
    let (all, words) = (
        Command::augment_subcommands(clap::Command::default()),
        Vec::from_iter(std::env::args_os()),
    );
    let named = all.get_subcommands().filter(|it| words.iter().any(|word| word == it.get_name()));
    let top = Options::augment_args(clap::Command::default()).subcommand_required(true);
    with_repeated_options(top.subcommands(named.cloned()))
}

/// Adds the options that may be repeated. They go on each command instead of being global, because
/// clap would let their uses after the command replace those before it.
fn with_repeated_options(top: clap::Command) -> clap::Command {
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
    top.arg(&root).args(&rules).mut_subcommands(|command| command.arg(&root).args(&rules))
}

/// Whether a command line that could not be parsed has `--json` among its own options.
pub fn asks_for_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}

/// A parser for one of the library's enums. They cannot derive `ValueEnum`, because the library
/// does not depend on clap.
fn choice<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let value = move |given: String| {
        choices.into_iter().find(|(name, _)| *name == given).unwrap_or(choices[0]).1
    };
    PossibleValuesParser::new(choices.map(|(name, _)| name)).map(value)
}
