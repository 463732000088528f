//! The options that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use fileward::{HardLinks, OnStale, Policy};

use super::choice;

pub const SESSION_VARIABLE: &str = "FILEWARD_SESSION";
pub const NO_HISTORY_VARIABLE: &str = "FILEWARD_NO_HISTORY";

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    #[arg(skip)]
    pub roots: Vec<PathBuf>,
    #[arg(skip)]
    pub policy: Policy,
    #[arg(skip)]
    pub has_session_flag: bool,
    /// The name of the agent that this command acts for; fileward remembers what it has read
    #[arg(long, global = true, value_name = "NAME", env = SESSION_VARIABLE, hide_env_values = true)]
    session: Option<String>,
    /// What to do with a change to a file that has changed since it was read [default: merge for
    /// `mcp`, otherwise reject]
    #[arg(long, global = true, value_name = "MODE")]
    #[arg(value_parser = choice([("reject", OnStale::Reject), ("merge", OnStale::Merge)]))]
    pub on_stale: Option<OnStale>,
    /// What to do with a change to a file that has a hard link outside the roots: refuse it, keep
    /// the link and so change every name, or split this name off as a copy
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
    /// Store no file content in the history; such changes cannot be undone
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
    /// An empty name counts as no session, so that `FILEWARD_SESSION= fileward ...` unsets it.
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
    /// The largest reply of the MCP server; at least 1KB [default: 30KB]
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
    /// The memory for earlier texts of files, which diffs and merges need [default: 16MiB]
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

fn reply_size(text: &str) -> Result<ByteSize, String> {
    let size: ByteSize = text.parse()?;
    if size < ByteSize::kb(1) { Err("a reply needs at least 1KB".into()) } else { Ok(size) }
}
