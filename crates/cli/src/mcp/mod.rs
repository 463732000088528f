//! `fileward mcp`: the JSON tools on standard input and output.
//!
//! rmcp runs the protocol and calls `server`. Below it, `transport` keeps calls in order and sees
//! that each is answered, `replies` sends the answers, and `lines` and `message` turn bytes into
//! requests.

mod lines;
mod message;
mod replies;
mod server;
mod transport;

use std::{env, io};

use clap::error::ErrorKind;
use fileward::{Fileward, NamedSessions, OnStale, Result};
use rmcp::service::ServerInitializeError;

use crate::args::Options;
use crate::setup;
use crate::sys::signals::Signals;
use crate::sys::stdio;
use server::Server;

/// Refuses `/` or the home folder as the default root. Clients start servers there when no project
/// is open, and nobody means to hand all of that to a model.
pub fn check_root(options: &Options) -> clap::error::Result<()> {
    let home = || env::home_dir().and_then(|home| home.canonicalize().ok());
    if options.roots.is_empty()
        && let Ok(root) = setup::default_root()
        && (root.parent().is_none() || Some(&root) == home().as_ref())
    {
        let message = format!(
            "the server would have all of {} as its root: name the project with --root DIR\n",
            root.display()
        );
        return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message));
    }
    Ok(())
}

/// Serves until the input ends or a signal comes. Accepted calls are finished in both cases.
pub async fn serve(options: &Options, structured: bool) -> Result<()> {
    let mut builder = setup::builder(options)?.on_stale(options.on_stale.unwrap_or(OnStale::Merge));
    if options.roots.is_empty() {
        builder =
            builder.working_dir(setup::current_dir()?).guard_worktrees(true).usable_paths(true);
    }
    let ward =
        builder.named_sessions(NamedSessions::Exclusive).build()?.with_policy(&options.policy)?;
    let mut signals = Signals::catch()?;
    let outcome = tokio::select! {
        outcome = converse(&ward, options.session(), structured) => outcome,
        _ = signals.next() => Ok(()),
    };
    tokio::select! {
        () = ward.shutdown() => Ok(outcome?),
        _ = signals.next() => Err(io::Error::other("Stopped with calls still pending.").into()),
    }
}

async fn converse(ward: &Fileward, label: Option<&str>, structured: bool) -> io::Result<()> {
    let (input, output, _modes) = stdio::open()?;
    let (replies, writing) = replies::new(output, structured);
    let transport = transport::Transport::new(input, replies, ward.limits());
    let serving = async {
        match rmcp::serve_server(Server::new(ward.clone(), label, structured), transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(io::Error::other(format!("Cannot start the MCP session: {cause}."))),
        }
    };
    match tokio::try_join!(serving, writing) {
        // The client has left.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map(drop),
    }
}
