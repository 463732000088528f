//! Turns the command line's options into a running instance.

use std::path::{Path, PathBuf};
use std::{env, io};

use bytesize::ByteSize;
use fileward::{Builder, Error, Fileward, Limits, NamedSessions, Result, Store, TURN_VARIABLE};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::args::{LimitOptions, Options};
use crate::hook::names;
use crate::sys::process;

const LOG_VARIABLE: &str = "FILEWARD_LOG";

/// Raises the limit on open files, and starts the log if it is asked for.
pub fn prepare_process() -> Result<()> {
    process::share_one_heap();
    process::allow_many_open_files();
    if let Some(filter) = env::var(LOG_VARIABLE).ok().filter(|filter| !filter.is_empty()) {
        let targets: Targets = filter
            .parse()
            .map_err(|cause| Error::invalid(format!("Cannot read {LOG_VARIABLE}: {cause}.")))?;
        let log = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_span_events(FmtSpan::CLOSE);
        tracing_subscriber::registry().with(log).with(targets).init();
    }
    Ok(())
}

/// Opens an instance, runs one command on it, and shuts it down. The session comes from
/// `--session`, or else from the agent in whose shell this runs, or else from the environment.
pub async fn with_ward<T>(
    options: &Options,
    command: impl AsyncFnOnce(&Fileward) -> Result<T>,
) -> Result<T> {
    let builder = builder(options)?.working_dir(current_dir()?);
    let ward =
        builder.named_sessions(NamedSessions::Shared).build()?.with_policy(&options.policy)?;
    let agent = if options.has_session_flag { None } else { names::of_this_shell(&ward)? };
    let outcome = match agent.as_deref().or(options.session()) {
        Some(name) => command(&ward.session(name)?).await,
        None => command(&ward).await,
    };
    ward.shutdown().await;
    outcome
}

/// A builder for the user's roots, inside the lock of a parent `fileward lock` if there is one.
pub fn builder(options: &Options) -> Result<Builder> {
    let mut builder = match options.roots.split_first() {
        Some((first, others)) => others.iter().fold(builder_at(first, options), Builder::root),
        None => builder_at(&default_root()?, options),
    };
    if let Some(token) = env::var(TURN_VARIABLE).ok().filter(|token| !token.is_empty()) {
        builder = builder.inside_turn(&token);
    }
    Ok(builder)
}

/// A builder for `root`, with every option that is not about where the files are.
pub fn builder_at(root: &Path, options: &Options) -> Builder {
    // The process lives only as long as its one actix `System`, so the actors need no thread of
    // their own. That saves wake-ups.
    Fileward::builder(root)
        .own_thread(false)
        .on_stale(options.on_stale.unwrap_or_default())
        .hard_links(options.hard_links)
        .read_check(!options.no_read_check)
        .sync(!options.no_sync)
        .store(if options.no_history { Store::SessionsOnly } else { Store::History })
        .limits(limits(&options.limits))
}

/// The root to use without `--root`: the nearest enclosing folder that is a git work tree or in
/// which hooks have run, or else the current folder.
pub fn default_root() -> Result<PathBuf> {
    let current = current_dir()?;
    let has_hooks = |it: &Path| it.join(".fileward/presence").is_dir() && work_tree(it).is_none();
    let top = current.ancestors().find(|it| it.join(".git").exists() || has_hooks(it));
    Ok(top.unwrap_or(&current).into())
}

/// The top of the git work tree that holds `folder`.
pub fn work_tree(folder: &Path) -> Option<&Path> {
    // Some sandboxes leave an empty `.git` behind, even in the folder for temporary files.
    folder.ancestors().find(|it| it.join(".git/HEAD").exists() || it.join(".git").is_file())
}

/// The current folder, or an error that says why there is none.
pub fn current_dir() -> Result<PathBuf> {
    env::current_dir().map_err(|cause| {
        io::Error::other(format!("Cannot find the current folder: {cause}.")).into()
    })
}

/// The limits that the options ask for.
pub fn limits(options: &LimitOptions) -> Limits {
    let bytes = |size: Option<ByteSize>| size.map(|size| size.0.try_into().unwrap_or(usize::MAX));
    let mut limits = Limits::default();
    limits.file_bytes = bytes(options.max_file_size).unwrap_or(limits.file_bytes);
    limits.request_bytes = bytes(options.max_request_size).unwrap_or(limits.request_bytes);
    limits.reply_bytes = bytes(options.max_reply_size).unwrap_or(limits.reply_bytes);
    limits.edits_per_call = options.max_edits.unwrap_or(limits.edits_per_call);
    limits.pending_calls = options.max_pending_calls.unwrap_or(limits.pending_calls);
    limits.pending_bytes = bytes(options.max_pending_size).unwrap_or(limits.pending_bytes);
    limits.sessions = options.max_sessions.unwrap_or(limits.sessions);
    limits.wait = options.wait.unwrap_or(limits.wait);
    limits.cache_bytes = bytes(options.cache_size).unwrap_or(limits.cache_bytes);
    limits.store_bytes = bytes(options.history_size).unwrap_or(limits.store_bytes);
    limits.store_age = options.history_age.unwrap_or(limits.store_age);
    limits
}
